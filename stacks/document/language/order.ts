import type { Problems } from '../../../core/input/problems.ts'
import type { Path } from '../../../core/util/paths.ts'

interface GraphNode {
  key: string
  path: Path
  needs: Set<string>
}

/**
 * Groups nodes so that each needs only earlier groups. A cycle is reported, and what hangs on it is left out.
 * `ownerOf` gives the node that stands for a key which has none of its own.
 */
export function inLevels<Node extends GraphNode>(
  nodes: Node[],
  problems: Problems,
  ownerOf = (key: string) => key,
): Node[][] {
  if (nodes.length > 0 && nodes.every(({ needs }) => needs.size === 0)) return [nodes]
  const position = new Map(nodes.map((node, index) => [node, index]))
  const byKey = new Map(nodes.map((node) => [node.key, node]))
  const waiting = new Map<Node, Set<Node>>()
  const dependents = new Map(nodes.map((node) => [node, [] as Node[]]))
  for (const node of nodes) {
    const needed = [...node.needs].flatMap((key) => byKey.get(key) ?? byKey.get(ownerOf(key)) ?? [])
    waiting.set(node, new Set(needed))
    for (const other of needed) dependents.get(other)?.push(node)
  }

  const levels: Node[][] = []
  for (let level = nodes.filter((node) => waiting.get(node)?.size === 0); level.length > 0; ) {
    levels.push(level)
    const next: Node[] = []
    for (const node of level) {
      waiting.delete(node)
      for (const dependent of dependents.get(node) ?? []) {
        const needs = waiting.get(dependent)
        if (needs?.delete(node) && needs.size === 0) next.push(dependent)
      }
    }
    level = next.sort((a, b) => (position.get(a) ?? 0) - (position.get(b) ?? 0))
  }
  reportCycles(waiting, problems)
  return levels
}

function reportCycles<Node extends GraphNode>(waiting: Map<Node, Set<Node>>, problems: Problems): void {
  const seen = new Set<Node>()
  for (const start of waiting.keys()) {
    const trail: Node[] = []
    let node: Node | undefined = start
    for (; node && !seen.has(node); node = waiting.get(node)?.values().next().value) {
      seen.add(node)
      trail.push(node)
    }
    if (!node || !trail.includes(node)) continue
    const names = trail.slice(trail.indexOf(node)).flatMap(({ key }) => (/^\n|::/.test(key) ? [] : key))
    problems.add(node.path, `a cycle: ${[...names, names[0]].join(' -> ')}; remove one of these references`)
  }
}
