import type { Member } from '../model/rollout.ts'

/** By name, with whatever each one reads moved ahead of it. A cycle is cut where it closes. */
export function upstreamsFirst<Item extends { stack: string; reads: string[] }>(items: Item[]): Item[] {
  const byName = new Map(items.map((item) => [item.stack, item]))
  const [seen, ordered] = [new Set<string>(), [] as Item[]]
  function visit(name: string): void {
    const item = byName.get(name)
    if (!item || seen.has(name)) return
    seen.add(name)
    for (const read of item.reads.toSorted()) visit(read)
    ordered.push(item)
  }
  for (const name of [...byName.keys()].sort()) visit(name)
  return ordered
}

/** Puts the members in order, and gives each its wave and the members that it has to wait for. */
export function inWaves(members: Omit<Member, 'wave' | 'upstreams'>[], sizes: number[]): Member[] {
  const earlier = new Set<string>()
  let [wave, taken] = [1, 0]
  return upstreamsFirst(members).map((member) => {
    if (taken === sizes[wave - 1]) [wave, taken] = [wave + 1, 0]
    taken++
    const upstreams = member.reads.filter((name) => earlier.has(name)).sort()
    earlier.add(member.stack)
    return { ...member, wave, upstreams }
  })
}
