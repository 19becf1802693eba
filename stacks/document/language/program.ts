import { Problems } from '../../../core/input/problems.ts'
import { shapeOf } from '../../../core/input/shape.ts'
import { suggest } from '../../../core/input/suggest.ts'
import { validate } from '../../../core/input/validate.ts'
import type { StackDocument } from '../../../core/model/request.ts'
import { filterValues } from '../../../core/util/json.ts'
import { formatPath, type Path } from '../../../core/util/paths.ts'
import type { Registry } from '../../provider/registry.ts'
import { getterOf } from '../get.ts'
import { stackReference } from '../stack-reference.ts'
import { checkKey, type Declaration, readDeclarations } from './declarations.ts'
import { type CompileContext, compileExpression, type Expression, type Instance } from './expression.ts'
import { instanceName, parseInstance } from './instances.ts'
import { baseNode, collectionKey, type DeclaredNode, type Node, type SelectorNode } from './nodes.ts'
import { inLevels } from './order.ts'
import { readOptionsSchema } from './syntax.ts'

export type { InvokeNode, Node, ResourceNode } from './nodes.ts'

/** A compiled document, whose loops an `Expansion` has yet to unfold. Each level needs only the ones before it. */
export interface Program {
  levels: DeclaredNode[][]
  outputs: Expression
}

/** What is the same for all expressions of a document, or of one instance in it. */
type Shared = Omit<CompileContext, 'needs' | 'hoist'> & { instanceKey?: string }

export function compileProgram(registry: Registry, document: StackDocument, problems: Problems): Program {
  const { config = {}, variables, resources } = document
  const declarations = readDeclarations(registry, document, problems)
  const loops = new Set([...declarations].flatMap(([key, { forEach }]) => (forEach === undefined ? [] : key)))
  const ownerOf = (key: string): string => {
    const loop = parseInstance(key)?.loop ?? ''
    return loops.has(loop) ? loop : key
  }
  const shared: Shared = {
    registry,
    problems,
    declared: new Set(['pulumi', ...Object.keys(config), ...Object.keys(variables), ...Object.keys(resources)]),
    loops,
    items: new Map(),
    describe(key) {
      const found = declarations.get(ownerOf(key))
      const name = found && found.name + key.slice(ownerOf(key).length)
      return name === undefined ? undefined : { name, type: (found?.resource ?? stackReference).type }
    },
  }

  const nodes: DeclaredNode[] = []
  for (const [key, { value, secret }] of Object.entries(config)) {
    const node = baseNode(key, ['config', key])
    checkKey(key, node.path, problems)
    if (Object.hasOwn(variables, key))
      problems.add(node.path, `"${key}" is a variable too; the two share one set of names`)
    const literal: Expression = { kind: 'literal', path: node.path, value }
    const wrapped: Expression = { kind: 'call', path: node.path, name: 'fn::secret', argument: literal }
    nodes.push({ ...node, kind: 'variable', value: secret ? wrapped : literal })
  }
  for (const [key, value] of Object.entries(variables)) {
    checkKey(key, ['variables', key], problems)
    compileVariable(key, ['variables', key], value, shared, nodes)
  }
  for (const [key, declaration] of declarations) {
    if (declaration.forEach !== undefined || declaration.when !== undefined)
      compileGroup(key, declaration, shared, nodes)
    else nodes.push(...compileResource(key, declaration, shared))
  }
  const outputs = compileExpression(document.outputs, ['outputs'], contextFor(shared, new Set(), nodes))
  return { levels: inLevels(nodes, problems, ownerOf), outputs }
}

/** The data source calls that it meets are added to `nodes`. */
function contextFor(shared: Shared, needs: Set<string>, nodes: Pick<Node[], 'push'>): CompileContext {
  return {
    ...shared,
    needs,
    hoist(source, path, call) {
      // A revision keeps each result under its place, so every instance needs a place of its own.
      const place = shared.instanceKey === undefined ? path : path.with(1, shared.instanceKey)
      // No declared name holds a line break.
      const node = baseNode(`\n${formatPath(place)}`, place)
      const context = contextFor(shared, node.needs, nodes)
      addDependsOn(call.dependsOn, [...path.slice(0, -1), 'options', 'dependsOn'], context)
      nodes.push({ ...node, kind: 'invoke', source, arguments: compileExpression(call.arguments, path, context) })
      return node.key
    },
  }
}

function compileVariable(key: string, path: Path, written: unknown, shared: Shared, nodes: DeclaredNode[]): void {
  const node = baseNode(key, path)
  const value = compileExpression(written, path, contextFor(shared, node.needs, nodes))
  nodes.push({ ...node, kind: 'variable', value })
}

/** Gives the data source calls in a resource, and then the resource. */
function compileResource(key: string, declaration: Declaration, shared: Shared): Node[] {
  const { name, resource, properties, get, options } = declaration
  const { instanceKey = key, problems } = shared
  const [path, calls]: [Path, Node[]] = [['resources', key], []]
  const node = baseNode(instanceKey, ['resources', instanceKey])
  const context = contextFor(shared, node.needs, calls)
  if (get !== undefined || !resource) {
    const { dependsOn } = validate(readOptionsSchema, options, problems, [...path, 'options'])
    addDependsOn(dependsOn, [...path, 'options', 'dependsOn'], context)
    const stack = shared.loops.has(key) ? '${each.key}' : name
    const [field, written] = resource ? ['get', get] : ['properties', { name: stack, ...(properties as object) }]
    const given = compileExpression(written, [...path, field], context)
    const source = resource ? getterOf(resource) : stackReference
    return [...calls, { ...node, kind: 'invoke', source, arguments: given, gets: name }]
  }
  const rest = filterValues(options, (value, option) => {
    if (option.toLowerCase() !== 'dependson') return true
    addDependsOn(value, [...path, 'options', option], context)
    return false
  })
  const compiled = {
    properties: compileExpression(properties ?? {}, [...path, 'properties'], context, shapeOf(resource.inputs)),
    options: compileExpression(rest, [...path, 'options'], context),
  }
  return [...calls, { ...node, kind: 'resource', name, resource, ...compiled }]
}

function compileGroup(key: string, declaration: Declaration, shared: Shared, nodes: DeclaredNode[]): void {
  const { name, forEach, when } = declaration
  const path = ['resources', key]
  const selector: SelectorNode = { ...baseNode(`${key}::selector`, path), kind: 'selector' }
  const inside: Shared = forEach === undefined ? shared : { ...shared, items: new Map([['each', undefined]]) }
  if (forEach !== undefined) {
    compileVariable(collectionKey(key), [...path, 'forEach'], forEach, shared, nodes)
    selector.needs.add(collectionKey(key))
    selector.forEach = { kind: 'reference', path: [...path, 'forEach'], name: collectionKey(key), access: [] }
  }
  if (when !== undefined) {
    const calls: Node[] = []
    selector.when = compileExpression(when, [...path, 'when'], contextFor(inside, selector.needs, calls))
    if (forEach !== undefined && calls.length > 0)
      shared.problems.add(selector.when.path, 'cannot call a data source beside forEach; call it in a variable')
    nodes.push(...calls)
  }
  const prototype = compileResource(key, declaration, inside)
  function instantiate(instance: Instance | undefined): Node[] {
    if (!instance) return prototype
    const [instanceKey, items] = [instanceName(key, instance.key), new Map([['each', instance]])]
    // The prototype has reported every mistake.
    const own = { ...shared, problems: new Problems(), items, instanceKey }
    return compileResource(key, { ...declaration, name: instanceName(name, instance.key) }, own)
  }
  const needs = new Set([selector.key, ...prototype.flatMap((node) => [...node.needs])])
  nodes.push(selector, { ...baseNode(key, path), kind: 'group', needs, name, selector, prototype, instantiate })
}

function addDependsOn(written: unknown, path: Path, context: CompileContext): void {
  for (const [index, item] of [written ?? []].flat().entries()) {
    const here = Array.isArray(written) ? [...path, index] : path
    if (typeof item === 'string' && item.includes('${')) compileExpression(item, here, context)
    else if (typeof item === 'string' && context.describe(item)) context.needs.add(item)
    else {
      const hint = (): string => (typeof item === 'string' ? suggest(item, context.declared) : '')
      context.problems.add(here, () => `must be a resource, written as \${name}${hint()}`)
    }
  }
}
