import { Graph, layout } from '@dagrejs/dagre'

export const BOX = { width: 156, height: 66 }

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

/** Resources that are tied together go in layers, and the rest in a grid below, which would otherwise be one endless layer. */
export function layOut(nodes: { name: string; dependsOn?: string[] }[], isNarrow: boolean): Layout {
  // By number, since a name may be anything.
  const ids = new Map(nodes.map(({ name }, at) => [name, String(at)]))
  const graph = new Graph()
  const spacing = { nodesep: GAP, ranksep: isNarrow ? 32 : 48, marginx: MARGIN, marginy: MARGIN }
  graph.setGraph({ rankdir: isNarrow ? 'TB' : 'LR', ...spacing })
  for (const [at, { dependsOn = [] }] of nodes.entries()) {
    for (const from of dependsOn.flatMap((name) => ids.get(name) ?? [])) {
      for (const id of [from, String(at)]) graph.setNode(id, { ...BOX })
      graph.setEdge(from, String(at), {})
    }
  }
  if (graph.edgeCount() > 0) layout(graph)

  const { width = 0, height = 0 } = graph.graph()
  const perRow = isNarrow ? 2 : 4
  let loose = 0
  const places = nodes.map((_, at): Point => {
    const placed = graph.node(String(at))
    if (placed) return { x: placed.x - BOX.width / 2, y: placed.y - BOX.height / 2 }
    const [row, column] = [Math.floor(loose / perRow), loose++ % perRow]
    return { x: MARGIN + column * (BOX.width + GAP), y: (height ? height + GAP : MARGIN) + row * (BOX.height + GAP) }
  })
  return {
    width: Math.max(width, ...places.map(({ x }) => x + BOX.width + MARGIN)),
    height: Math.max(height, ...places.map(({ y }) => y + BOX.height + MARGIN)),
    places,
    edges: graph.edges().map((edge) => curveThrough(graph.edge(edge).points)),
  }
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
