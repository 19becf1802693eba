/**
 * The blocking queries that a worker process may have open on one server, which allows an address only so many
 * connections. Each target that the process watches brings its share, so all workers together keep to the same bound.
 */
export class QuerySlots {
  private readonly shares = new Map<object, number>()
  private used = 0

  /** Gives the call that takes the share away again. */
  addShare(size: number): () => void {
    const holder = {}
    this.shares.set(holder, size)
    return () => this.shares.delete(holder)
  }

  /** Says whether the caller has a slot from now on. */
  takeOrKeep(hasOne: boolean): boolean {
    if (hasOne) this.used--
    const isFree = this.used < Math.round([...this.shares.values()].reduce((sum, size) => sum + size, 0))
    if (isFree) this.used++
    return isFree
  }

  /** A server counts an abandoned query until its wait is over, although the connection is closed. */
  free(afterMs: number): void {
    if (afterMs > 0) setTimeout(() => this.used--, afterMs).unref()
    else this.used--
  }
}
