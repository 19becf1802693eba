import { EXACT } from '../core/store/claims.ts'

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

export function claimUnder(title: string, ...place: string[]): Claim {
  return { key: place.join(SEPARATOR), title }
}

/** A claim's key in Redis, where the claims on all clusters meet. */
export function clusterKey(cluster: string, { key }: Claim): string {
  return cluster + SEPARATOR + key
}

/** Claims with a value each, quick to search for the ones that cover or overlap another. */
export class ClaimIndex<Value> {
  private readonly all = new Map<string, Value[]>()
  private readonly prefixes = new Set<string>()

  add({ key }: Claim, value: Value): void {
    this.all.set(key, [...(this.all.get(key) ?? []), value])
    if (!key.endsWith(EXACT)) this.prefixes.add(key)
  }

  covering({ key }: Claim): Value[] {
    const above = [...this.prefixes].filter((prefix) => prefix !== key && key.startsWith(prefix))
    return [key, ...above].flatMap((found) => this.all.get(found) ?? [])
  }

  overlapping(claim: Claim): Value[] {
    const { key } = claim
    const below = key.endsWith(EXACT) ? [] : [...this.all].filter(([other]) => other !== key && other.startsWith(key))
    return [...this.covering(claim), ...below.flatMap(([, values]) => values)]
  }
}
