import { childShape, type Shape, shapeOf } from '../../../core/input/shape.ts'
import { memoize } from '../../../core/util/memoize.ts'
import type { Path } from '../../../core/util/paths.ts'
import { type Expression, partsOf } from './expression.ts'
import type { Node, Program } from './program.ts'
import { namesObject } from './resolve.ts'

/** A place where text is more than text: in the server's own language, or in what picks an object. */
export interface Sink {
  kind: 'code' | 'name'
  path: Path
}

/**
 * Where the value at `source`, such as `['parameters', 'image']`, can end up as more than text. It follows variables,
 * resources' inputs and data sources' arguments, and errs towards finding a way.
 */
export function sinksOf({ levels }: Program, source: Path): Sink[] {
  const nodes = new Map(levels.flat().map((node) => [node.key, node]))

  const carries: (expression: Expression) => boolean = memoize((expression) => {
    if (expression.kind !== 'reference') return partsOf(expression).some(carries)
    const { name, access } = expression
    if (name === source[0]) return source.length === 1 || access.length === 0 || access[0] === source[1]
    const node = nodes.get(name)
    return node !== undefined && nodeCarries(node, access[0])
  })

  function nodeCarries(node: Node, field: string | number | undefined): boolean {
    if (node.kind === 'variable') return carries(node.value)
    if (node.kind === 'invoke') return carries(node.arguments)
    const { properties, resource } = node
    if (properties.kind !== 'map' || field === undefined || resource.fields.secretOutputs?.includes(String(field)))
      return carries(properties)
    return properties.entries.some(([key, value]) => (key.kind !== 'literal' || key.value === field) && carries(value))
  }

  function visit(expression: Expression, shape: Shape | undefined): Sink[] {
    const { path } = expression
    if (!carries(expression)) return []
    if (expression.kind === 'call' && expression.name === 'fn::secret') return visit(expression.argument, shape)
    if (expression.kind === 'list') return expression.items.flatMap((item) => visit(item, shape?.items))
    if (expression.kind === 'map') {
      return expression.entries.flatMap(([key, value]): Sink[] => {
        if (carries(key)) return [{ kind: 'name', path }]
        return visit(value, childShape(shape, key.kind === 'literal' ? String(key.value) : ''))
      })
    }
    if (holdsCode(shape)) return [{ kind: 'code', path }]
    return namesObject(shape) ? [{ kind: 'name', path }] : []
  }

  return [...nodes.values()].flatMap((node): Sink[] => {
    if (node.kind === 'variable') return []
    if (node.kind === 'invoke') return visit(node.arguments, shapeOf(node.source.inputs))
    const inOptions: Sink[] = carries(node.options) ? [{ kind: 'name', path: node.options.path }] : []
    return [...inOptions, ...visit(node.properties, shapeOf(node.resource.inputs))]
  })
}

function holdsCode(shape: Shape | undefined): boolean {
  if (!shape) return false
  return (
    shape.hcl === true || shape.code === true || [shape.items, ...Object.values(shape.properties ?? {})].some(holdsCode)
  )
}
