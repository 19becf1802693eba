import { unique } from '../../../core/util/json.ts'

/**
 * Gives each top folder a group of its own. Beyond `most` groups, the folders whose names begin most alike share one.
 * Names with nothing in common never do, since only a read of the whole store would cover them.
 */
export function groupByTopFolder(paths: string[], most: number): (path: string) => string {
  const folders = unique(paths.map(topFolder)).sort()
  const gaps = folders
    .slice(1)
    .map((folder, at) => ({ folder, shared: commonStart([folders[at] ?? '', folder]).length }))
  const closest = gaps.filter(({ shared }) => shared > 0).sort((a, b) => b.shared - a.shared)
  const joinsPrevious = new Set(closest.slice(0, Math.max(0, folders.length - most)).map(({ folder }) => folder))
  const groups = new Map<string, string>()
  let first = ''
  for (const folder of folders) {
    if (!joinsPrevious.has(folder)) first = folder
    groups.set(folder, first)
  }
  return (path) => groups.get(topFolder(path)) ?? ''
}

/**
 * Divides each group of more than `largest` paths by the first character in which they differ, the largest first, as
 * long as there are at most `most` groups. A new group is named by what its paths begin with.
 */
export function divideLarge<Item>(
  groups: Map<string, Item[]>,
  pathOf: (item: Item) => string,
  { largest, most, present }: { largest: number; most: number; present: string[] },
): Map<string, Item[]> {
  // What is divided now counts double, so that a stack which comes and goes does not move the others each time.
  const weigh = ([start, items]: [string, Item[]]) => {
    const isDivided = !present.includes(start) && present.some((part) => part.startsWith(start))
    return { start, items, weight: items.length * (isDivided ? 2 : 1) }
  }
  const [open, done] = [[...groups].map(weigh), new Map<string, Item[]>()]
  for (;;) {
    const group = open.sort((a, b) => a.weight - b.weight).pop()
    if (!group) return done
    const pieces = group.weight > largest ? byNextCharacter(group.items, pathOf) : new Map()
    if (pieces.size > 1 && done.size + open.length + pieces.size <= most) open.push(...[...pieces].map(weigh))
    else done.set(group.start, done.get(group.start)?.concat(group.items) ?? group.items)
  }
}

/** The longest folder that holds all these paths, or else what their names begin with. Never less than `start`. */
export function commonFolder(paths: string[], start = ''): string {
  const shared = commonStart(paths)
  const folder = shared.includes('/') ? shared.slice(0, shared.lastIndexOf('/') + 1) : shared.trimEnd()
  return start.length > folder.length && shared.startsWith(start) ? start : folder
}

/** No group's name ends in a dot or a space that more follows, since Consul would rewrite or refuse such a path. */
function byNextCharacter<Item>(items: Item[], pathOf: (item: Item) => string): Map<string, Item[]> {
  const { length } = commonStart(items.map(pathOf))
  const next = /[.\s]*.?/suy
  return Map.groupBy(items, (item) => {
    next.lastIndex = length
    next.test(pathOf(item))
    return pathOf(item).slice(0, next.lastIndex)
  })
}

function topFolder(path: string): string {
  return path.slice(0, path.indexOf('/') + 1) || path
}

/** Never what a URL cannot hold: half a character, or only dots. */
function commonStart(paths: string[]): string {
  let [start = ''] = paths
  for (const path of paths) while (!path.startsWith(start)) start = start.slice(0, -1)
  return start.replace(/^\.+$|\p{Cs}$/u, '')
}
