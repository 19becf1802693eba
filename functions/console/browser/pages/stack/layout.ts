import { Graph, graphlib, layout } from '@dagrejs/dagre'

export const BOX_HEIGHT = 66

/** The width of a row of boxes that have no arrows. */
const ROW = { narrow: 330, wide: 780 }
const GAP = 12
const MARGIN = 2

interface Point {
  x: number
  y: number
}

interface Layout {
  width: number
  height: number
  /** Each box's top left corner, in the order given. */
  places: Point[]
  /** As SVG paths. */
  edges: string[]
}

/**
 * Each group of resources that are tied together goes in layers, below the last, since side by side they would not fit a
 * phone. The rest go in a grid, as they would otherwise be one endless layer.
 */
export function layOut(nodes: { name: string; dependsOn?: string[] }[], boxWidth: number, isNarrow: boolean): Layout {
  const placed = new Map<string, Point>()
  const edges: string[] = []
  let [width, top] = [0, 0]
  for (const group of groupsOf(nodes, boxWidth)) {
    const spacing = { nodesep: GAP, ranksep: isNarrow ? 32 : 48, marginx: MARGIN, marginy: top + MARGIN }
    layout(group.setGraph({ rankdir: isNarrow ? 'TB' : 'LR', ...spacing }))
    for (const id of group.nodes()) {
      const { x, y } = group.node(id)
      placed.set(id, { x: x - boxWidth / 2, y: y - BOX_HEIGHT / 2 })
    }
    edges.push(...group.edges().map((edge) => curveThrough(group.edge(edge).points)))
    width = Math.max(width, group.graph().width)
    // Its height has the margin in it twice.
    top = group.graph().height - top + GAP
  }

  const perRow = Math.max(1, Math.floor(((isNarrow ? ROW.narrow : ROW.wide) + GAP) / (boxWidth + GAP)))
  let loose = 0
  function nextInGrid(): Point {
    const [row, column] = [Math.floor(loose / perRow), loose++ % perRow]
    return { x: MARGIN + column * (boxWidth + GAP), y: top + MARGIN + row * (BOX_HEIGHT + GAP) }
  }
  const places = nodes.map((_, at) => placed.get(String(at)) ?? nextInGrid())
  return {
    width: Math.max(width, ...places.map(({ x }) => x + boxWidth + MARGIN)),
    height: Math.max(top - GAP, ...places.map(({ y }) => y + BOX_HEIGHT + MARGIN)),
    places,
    edges,
  }
}

/** A node goes by its number, since a name may be anything. */
function groupsOf(nodes: { name: string; dependsOn?: string[] }[], width: number): Graph[] {
  const ids = new Map(nodes.map(({ name }, at) => [name, String(at)]))
  const graph = new Graph()
  for (const [at, { dependsOn = [] }] of nodes.entries()) {
    for (const from of dependsOn.flatMap((name) => ids.get(name) ?? [])) {
      for (const id of [from, String(at)]) graph.setNode(id, { width, height: BOX_HEIGHT })
      graph.setEdge(from, String(at), {})
    }
  }
  return graphlib.alg.components(graph).map((group) => graph.filterNodes((id) => group.includes(id)))
}

function curveThrough(points: Point[]): string {
  return points
    .map(({ x, y }, at) => {
      const next = points[at + 1]
      if (at === 0 || !next) return `${at === 0 ? 'M' : 'L'}${x} ${y}`
      return `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`
    })
    .join('')
}
