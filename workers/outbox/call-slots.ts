/** The most calls that a worker has open to one allow-list entry, to one path, and to one URL with its query. */
export const MOST_CALLS = { entry: 512, path: 16, url: 4 }

/** What a branch at the first step leaves to its siblings. Later steps leave less, so that a long path keeps a large share. */
const RESERVE = 64

/**
 * Shares out the open calls to an allow-list entry. Nothing says where in a URL one receiver ends and the next begins,
 * so at each step of the path, a branch has to leave some of the free slots to its siblings.
 */
export class CallSlots {
  private readonly open = new Map<string, number>()
  private readonly waiting = new Set<() => void>()

  /** Gives what frees the slot again, or nothing if this receiver has its share. */
  take(entry: string, url: string): (() => void) | undefined {
    const { pathname, search } = new URL(url)
    const steps = pathname.slice(new URL(entry).pathname.length).split('/').filter(Boolean)
    // The last two stand for the path without what is below it, and for the whole URL.
    const branches = [entry, ...steps, '?', search].map((_, depth, all) => all.slice(0, depth + 1).join(' '))
    let share = MOST_CALLS.entry
    for (const [depth, branch] of branches.entries()) {
      const own = this.count(branch)
      const room = share - (this.count(branches[depth - 1] ?? branch) - own)
      if (depth > steps.length) share = depth === steps.length + 1 ? MOST_CALLS.path : MOST_CALLS.url
      else if (depth > 0) share = Math.max(room - Math.min(room / 2, RESERVE / depth), MOST_CALLS.url)
      if (own >= share) return undefined
    }
    this.add(branches, 1)
    return () => {
      this.add(branches, -1)
      for (const tryAgain of this.waiting) tryAgain()
    }
  }

  /** The same, but it waits so long for a slot. */
  async takeWithin(entry: string, url: string, ms: number): Promise<(() => void) | undefined> {
    return (
      this.take(entry, url) ??
      new Promise((resolve) => {
        const end = (free?: () => void): void => {
          clearTimeout(timer)
          this.waiting.delete(tryAgain)
          resolve(free)
        }
        const tryAgain = (): void => {
          const free = this.take(entry, url)
          if (free) end(free)
        }
        const timer = setTimeout(end, ms)
        this.waiting.add(tryAgain)
      })
    )
  }

  private count(branch: string): number {
    return this.open.get(branch) ?? 0
  }

  private add(branches: string[], change: number): void {
    for (const branch of branches) {
      const now = this.count(branch) + change
      if (now > 0) this.open.set(branch, now)
      else this.open.delete(branch)
    }
  }
}
