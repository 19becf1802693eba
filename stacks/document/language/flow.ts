import { childShape, type Shape, shapeOf } from '../../../core/input/shape.ts'
import { memoize } from '../../../core/util/memoize.ts'
import { ANY, formatPath, type Path, type Pattern } from '../../../core/util/paths.ts'
import { type Expression, partsOf } from './expression.ts'
import type { DeclaredNode, GroupNode, Node } from './nodes.ts'
import type { Program } from './program.ts'
import { namesObject } from './resolve.ts'

/** A place where text is more than text: in the server's own language, or in what picks an object. */
export interface Sink {
  kind: 'code' | 'name'
  path: Path
}

/**
 * The places in a value that may hold the text being followed. In one, a number stands for any item of a list and `ANY`
 * for any value of a map. A place covers all that is under it, keys included.
 */
type Taint = Pattern[]

/** The taint of each loop's item, by its name. */
type Items = Map<string, Taint>

const WHOLE: Taint = [[]]
/** Beyond this many places, a value counts as tainted throughout, so that variables cannot double them for ever. */
const MAX_PLACES = 64

/**
 * Where the text at `source`, such as `['parameters', 'image']`, can end up as more than text. It follows variables,
 * loops, resources' inputs and data sources' arguments, and errs towards finding a way.
 */
export function sinksOf({ levels }: Program, [sourceName, ...sourcePlace]: Pattern): Sink[] {
  const nodes = new Map<string, DeclaredNode>()
  const groupOf = new Map<DeclaredNode, GroupNode>()
  for (const node of levels.flat()) {
    for (const inner of node.kind === 'group' ? node.prototype : [node]) {
      nodes.set(inner.key, inner)
      if (node.kind === 'group') groupOf.set(inner, node)
    }
  }

  function itemsIn(node: DeclaredNode): Items {
    const forEach = groupOf.get(node)?.selector.forEach
    return new Map(forEach && [['each', itemOf(taintOf(forEach, new Map()))]])
  }

  const taintOfNode: (node: DeclaredNode) => Taint = memoize((node) => {
    if (node.kind === 'variable') return taintOf(node.value, new Map())
    if (node.kind === 'invoke') return whole(taintOf(node.arguments, itemsIn(node)))
    if (node.kind !== 'resource') return []
    const inputs = taintOf(node.properties, itemsIn(node))
    const derived = inputs.length > 0 ? (node.resource.fields.secretOutputs ?? []) : []
    return bounded([...inputs.map((place) => place.slice(0, 1)), ...derived.map((field) => [field])])
  })

  function taintOf(expression: Expression, items: Items): Taint {
    const inner = (part: Expression): Taint => taintOf(part, items)
    switch (expression.kind) {
      case 'list':
        return under(0, expression.items.flatMap(inner))
      case 'map':
        return bounded(
          expression.entries.flatMap(([key, value]) =>
            inner(key).length > 0 ? WHOLE : under(key.kind === 'literal' ? String(key.value) : ANY, inner(value)),
          ),
        )
      case 'loop': {
        const { key, value } = expression
        const inside = within(expression, items)
        return key && taintOf(key, inside).length > 0 ? WHOLE : under(key ? ANY : 0, taintOf(value, inside))
      }
      case 'item':
        return descend(items.get(expression.name) ?? [], expression.access)
      case 'reference': {
        const { name, access, isLoop } = expression
        const node = nodes.get(name)
        const taint = name === sourceName ? [sourcePlace] : node ? taintOfNode(node) : []
        const forEach = node && isLoop ? groupOf.get(node)?.selector.forEach : undefined
        if (!forEach) return descend(taint, access)
        // The map of all instances has the keys of what the loop runs over.
        const hasTaintedKeys = access.length === 0 && descend(itemOf(inner(forEach)), ['key']).length > 0
        return hasTaintedKeys ? WHOLE : descend(under(ANY, taint), access)
      }
      case 'call':
        return taintOfResult(expression.name, inner(expression.argument))
      default:
        return whole(partsOf(expression).flatMap(inner))
    }
  }

  function within({ as, collection }: Extract<Expression, { kind: 'loop' }>, items: Items): Items {
    return new Map(items).set(as, itemOf(taintOf(collection, items)))
  }

  function visit(expression: Expression, shape: Shape | undefined, items: Items): Sink[] {
    const { path } = expression
    const entry = (key: Expression, value: Expression, inside: Items): Sink[] =>
      taintOf(key, inside).length > 0
        ? [{ kind: 'name', path }]
        : visit(value, shapeAt(shape, [key.kind === 'literal' ? String(key.value) : ANY]), inside)
    if (isSecretCall(expression)) return partsOf(expression).flatMap((part) => visit(part, shape, items))
    if (expression.kind === 'list') return expression.items.flatMap((item) => visit(item, shape?.items, items))
    if (expression.kind === 'map') return expression.entries.flatMap(([key, value]) => entry(key, value, items))
    if (expression.kind === 'loop') {
      const inside = within(expression, items)
      return expression.key
        ? entry(expression.key, expression.value, inside)
        : visit(expression.value, shape?.items, inside)
    }
    const reached = taintOf(expression, items).map((place) => shapeAt(shape, place))
    if (reached.some(holdsCode)) return [{ kind: 'code', path }]
    return reached.some(namesObject) ? [{ kind: 'name', path }] : []
  }

  function sinksIn(node: Node): Sink[] {
    if (node.kind === 'variable') return []
    const items = itemsIn(node)
    if (node.kind === 'invoke') return visit(node.arguments, shapeOf(node.source.inputs), items)
    const inOptions: Sink[] = taintOf(node.options, items).length > 0 ? [{ kind: 'name', path: node.options.path }] : []
    return [...inOptions, ...visit(node.properties, shapeOf(node.resource.inputs), items)]
  }

  // In order, so that a long chain of variables needs no deep recursion.
  for (const node of nodes.values()) taintOfNode(node)
  return [...nodes.values()].flatMap((node) => (node.kind === 'selector' || node.kind === 'group' ? [] : sinksIn(node)))
}

function taintOfResult(call: string, argument: Taint): Taint {
  if (call === 'fn::secret') return argument
  // It gives true or false, whatever text it compares.
  if (call === 'fn::equals') return []
  // These take a list, and keep the places within its items.
  return ['fn::if', 'fn::merge', 'fn::concat'].includes(call) ? descend(argument, [0]) : whole(argument)
}

function isSecretCall(expression: Expression): boolean {
  return expression.kind === 'call' && expression.name === 'fn::secret'
}

function whole(taint: Taint): Taint {
  return taint.length > 0 ? WHOLE : []
}

function bounded(taint: Taint): Taint {
  const distinct = new Map(taint.map((place) => [formatPath(place), place]))
  return distinct.size > MAX_PLACES ? WHOLE : [...distinct.values()]
}

function under(step: Pattern[number], taint: Taint): Taint {
  return bounded(taint.map((place) => [step, ...place]))
}

function descend(taint: Taint, access: Pattern): Taint {
  const meets = (one: Pattern[number], other: Pattern[number] | undefined): boolean =>
    other === undefined || one === other || one === ANY || other === ANY || typeof one === 'number'
  return taint
    .filter((place) => place.every((step, at) => meets(step, access[at])))
    .map((place) => place.slice(access.length))
}

/** A text in a list is its own key. */
function itemOf(collection: Taint): Taint {
  const isKeyTainted = collection.some(
    ([step, ...rest]) => step === undefined || (typeof step === 'number' && rest.length === 0),
  )
  return [...under('value', descend(collection, [ANY])), ...(isKeyTainted ? [['key']] : [])]
}

/** The shape at a place, or the nearest above it where the place could be several. */
function shapeAt(shape: Shape | undefined, [step, ...rest]: Pattern): Shape | undefined {
  if (step === undefined || shape?.hcl || shape?.code || shape?.naming || (step === ANY && shape?.properties))
    return shape
  return shapeAt(childShape(shape, step === ANY ? '' : step), rest)
}

function holdsCode(shape: Shape | undefined): boolean {
  if (!shape) return false
  return (
    shape.hcl === true || shape.code === true || [shape.items, ...Object.values(shape.properties ?? {})].some(holdsCode)
  )
}
