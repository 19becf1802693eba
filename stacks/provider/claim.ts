import { EXACT } from '../../core/model/stack.ts'

/** The right to one object in a cluster, or to every object whose name starts a certain way. */
export interface Claim {
  key: string
  /** How messages name it. */
  title: string
}

const SEPARATOR = '\u001f'

export function claimOn(title: string, ...place: string[]): Claim {
  return { key: place.join(SEPARATOR) + EXACT, title }
}

/** For a kind of object that its ID alone tells apart. */
export function claimsById(kind: string, titleOf: (id: string) => string): (id: string) => Claim {
  return (id) => claimOn(titleOf(id), kind, id)
}

export function claimUnder(title: string, ...place: string[]): Claim {
  return { key: place.join(SEPARATOR), title }
}

/** The last step of a claim's place, such as a key's path or a job's ID. */
export function nameOf({ key }: Claim): string {
  return key.slice(key.lastIndexOf(SEPARATOR) + 1).replace(EXACT, '')
}

/** A claim's key in Redis, where the claims on all clusters meet. */
export function clusterKey(cluster: string, { key }: Claim): string {
  return cluster + SEPARATOR + key
}

/** The reverse of `clusterKey`: the steps of the object's name, and whether it means all that start so. */
export function splitKey(key: string): { cluster: string; place: string[]; isPrefix: boolean } {
  const isPrefix = !key.endsWith(EXACT)
  const [cluster = '', ...place] = (isPrefix ? key : key.slice(0, -EXACT.length)).split(SEPARATOR)
  return { cluster, place, isPrefix }
}

/** Claims with a value each, quick to search for the ones that cover or overlap another. */
export class ClaimIndex<Value> {
  private readonly all = new Map<string, Value[]>()
  private readonly sorted: string[] = []
  private readonly prefixLengths = new Set<number>()

  add({ key }: Claim, value: Value): void {
    if (!this.all.has(key)) this.sorted.splice(this.firstAfter(key), 0, key)
    this.all.set(key, [...(this.all.get(key) ?? []), value])
    if (!key.endsWith(EXACT)) this.prefixLengths.add(key.length)
  }

  covering({ key }: Claim): Value[] {
    const above = [...this.prefixLengths].flatMap((length) => (length < key.length ? key.slice(0, length) : []))
    return [key, ...above].flatMap((found) => this.all.get(found) ?? [])
  }

  overlapping(claim: Claim): Value[] {
    const start = this.firstAfter(claim.key)
    let end = start
    while (this.sorted[end]?.startsWith(claim.key)) end++
    return [...this.covering(claim), ...this.sorted.slice(start, end).flatMap((below) => this.all.get(below) ?? [])]
  }

  private firstAfter(key: string): number {
    let [low, high] = [0, this.sorted.length]
    while (low < high) {
      const middle = (low + high) >>> 1
      if ((this.sorted[middle] ?? '') <= key) low = middle + 1
      else high = middle
    }
    return low
  }
}
