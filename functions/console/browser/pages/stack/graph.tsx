import type { VNode } from 'preact'
import { useMemo } from 'preact/hooks'
import { shortType } from '../../../../../core/model/pulumi.ts'
import type { StackView } from '../../../../../core/model/record.ts'
import { printable } from '../../../../../core/render/text.ts'
import type { Tone } from '../../parts/badge.tsx'
import { BOX_HEIGHT, layOut } from './layout.ts'

export type Node = StackView['resources'][number] & { look: [Tone, string] }

const LONGEST = 64
const NARROWEST = 156
const PADDING = 12

/** Names that are alike tend to differ at the end. */
const clip = (text: string): string =>
  text.length > LONGEST ? `${text.slice(0, LONGEST / 2)}…${text.slice(1 - LONGEST / 2)}` : text

const nameText = (name: string): string => clip(printable(name))
const typeText = (type: string): string => clip(shortType(type).replace(/:.*:/, ':'))

/** All boxes are as wide as the longest text needs, in the fonts of graph.css. */
function boxWidthFor(nodes: Node[]): number {
  const pen = document.createElement('canvas').getContext('2d') as CanvasRenderingContext2D
  function widths(size: string, textOf: (node: Node) => string): number[] {
    pen.font = `${size} ${getComputedStyle(document.body).fontFamily}`
    return nodes.map((node) => Math.ceil(pen.measureText(textOf(node)).width) + 2 * PADDING)
  }
  return Math.max(
    NARROWEST,
    ...widths('600 13px', ({ name }) => nameText(name)),
    ...widths('11px', ({ type }) => typeText(type)),
  )
}

/** The resources, with an arrow from each to those that depend on it. The list beside it says the same in words. */
export function Graph({ nodes }: { nodes: Node[] }): VNode {
  const isNarrow = matchMedia('(max-width: 720px)').matches
  const shape = JSON.stringify(nodes.map(({ name, type, dependsOn }) => [name, type, dependsOn]))
  const boxWidth = useMemo(() => boxWidthFor(nodes), [shape])
  const { width, height, places, edges } = useMemo(() => layOut(nodes, boxWidth, isNarrow), [shape, isNarrow])
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which a keyboard has to be able to do
    <figure class="graph" tabIndex={0} aria-label="Resources and their dependencies">
      <svg width={width} height={height} viewBox={`0 0 ${width} ${height}`}>
        <title>An arrow leads from a resource to one that depends on it</title>
        <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
          <path d="M0 0 8 4 0 8z" />
        </marker>
        {edges.map((path) => (
          <path key={path} class="edge" d={path} marker-end="url(#arrow)" />
        ))}
        {nodes.map(({ name, type, look: [tone, state] }, at) => (
          <g key={name} class={`node ${tone}`} transform={`translate(${places[at]?.x} ${places[at]?.y})`}>
            <title>{printable(`${name} (${shortType(type)}): ${state}`)}</title>
            <rect width={boxWidth} height={BOX_HEIGHT} rx="8" />
            <text class="name" x="12" y="21">
              {nameText(name)}
            </text>
            <text class="type" x="12" y="38">
              {typeText(type)}
            </text>
            <circle cx="15" cy="52" r="3" />
            <text class="state" x="24" y="56">
              {state}
            </text>
          </g>
        ))}
      </svg>
    </figure>
  )
}
