import type { Problems } from '../../../core/input/problems.ts'
import { shapeOf } from '../../../core/input/shape.ts'
import { suggest } from '../../../core/input/suggest.ts'
import { validate } from '../../../core/input/validate.ts'
import type { StackDocument } from '../../../core/model/request.ts'
import { isPlainObject, unique } from '../../../core/util/json.ts'
import { formatPath, type Path } from '../../../core/util/paths.ts'
import { type Registry, suggestKind } from '../../provider/registry.ts'
import type { DataSource, Resource } from '../../provider/resource.ts'
import { getterOf } from '../get.ts'
import { stackReference } from '../stack-reference.ts'
import { type CompileContext, compileExpression, type Expression } from './expression.ts'
import { inLevels } from './order.ts'
import { declarationSchema, readOptionsSchema, resourceName } from './syntax.ts'

interface BaseNode {
  /** What references call it. */
  key: string
  path: Path
  needs: Set<string>
  /** The keys of the resources that it needs, directly or through variables and data sources. */
  after: string[]
}

export interface VariableNode extends BaseNode {
  kind: 'variable'
  value: Expression
}

export interface InvokeNode extends BaseNode {
  kind: 'invoke'
  source: DataSource
  arguments: Expression
  /** The name of the resource, where this is one with `get`. */
  gets?: string
}

export interface ResourceNode extends BaseNode {
  kind: 'resource'
  /** What the state and the plan call it. */
  name: string
  resource: Resource
  properties: Expression
  options: Expression
}

export type Node = VariableNode | InvokeNode | ResourceNode

/** A compiled document. Each level needs only the ones before it. */
export interface Program {
  levels: Node[][]
  outputs: Expression
}

export function compileProgram(registry: Registry, document: StackDocument, problems: Problems): Program {
  const nodes: Node[] = []
  const declarations = readDeclarations(registry, document, problems)
  const declared = new Set(['pulumi', ...Object.keys(document.variables), ...Object.keys(document.resources)])

  function contextFor(needs: Set<string>): CompileContext {
    return {
      registry,
      problems,
      declared,
      needs,
      describe(key) {
        const found = declarations.get(key)
        return found && { name: found.name, type: (found.resource ?? stackReference).type }
      },
      hoist(source, path, call) {
        // No declared name holds a line break.
        const node = base(`\n${formatPath(path)}`, path)
        const context = contextFor(node.needs)
        addDependsOn(call.dependsOn, [...path.slice(0, -1), 'options', 'dependsOn'], context)
        nodes.push({ ...node, kind: 'invoke', source, arguments: compileExpression(call.arguments, path, context) })
        return node.key
      },
    }
  }

  for (const [key, value] of Object.entries(document.variables)) {
    const node = base(key, ['variables', key])
    checkKey(key, node.path, problems)
    nodes.push({ ...node, kind: 'variable', value: compileExpression(value, node.path, contextFor(node.needs)) })
  }
  for (const [key, { name, resource, properties, get, options = {} }] of declarations) {
    const node = base(key, ['resources', key])
    const context = contextFor(node.needs)
    if (get !== undefined || !resource) {
      const { dependsOn } = validate(readOptionsSchema, options, problems, [...node.path, 'options'])
      addDependsOn(dependsOn, [...node.path, 'options', 'dependsOn'], context)
      const [field, written] = resource ? ['get', get] : ['properties', { name, ...(properties as object) }]
      const given = compileExpression(written, [...node.path, field], context)
      const source = resource ? getterOf(resource) : stackReference
      nodes.push({ ...node, kind: 'invoke', source, arguments: given, gets: name })
      continue
    }
    const rest = Object.entries(options).filter(([option, value]) => {
      if (option.toLowerCase() !== 'dependson') return true
      addDependsOn(value, [...node.path, 'options', option], context)
      return false
    })
    nodes.push({
      ...node,
      kind: 'resource',
      name,
      resource,
      properties: compileExpression(properties ?? {}, [...node.path, 'properties'], context, shapeOf(resource.inputs)),
      options: compileExpression(Object.fromEntries(rest), [...node.path, 'options'], context),
    })
  }
  const outputs = compileExpression(document.outputs, ['outputs'], contextFor(new Set()))
  const levels = inLevels(nodes, problems)
  const byKey = new Map(nodes.map((node) => [node.key, node]))
  for (const node of levels.flat()) {
    const needed = [...node.needs].flatMap((key) => byKey.get(key) ?? [])
    node.after = unique(needed.flatMap((other) => (other.kind === 'resource' ? other.key : other.after)))
  }
  return { levels, outputs }
}

function base(key: string, path: Path): BaseNode {
  return { key, path, needs: new Set(), after: [] }
}

interface Declaration {
  name: string
  /** Nothing for a reference to another stack. */
  resource: Resource | undefined
  properties?: unknown
  get?: unknown
  options?: Record<string, unknown>
}

function readDeclarations(
  registry: Registry,
  { resources, variables }: StackDocument,
  problems: Problems,
): Map<string, Declaration> {
  const declarations = new Map<string, Declaration>()
  const names = new Set<string>()
  for (const [key, written] of Object.entries(resources)) {
    const path = ['resources', key]
    checkKey(key, path, problems)
    if (Object.hasOwn(variables, key)) problems.add(path, `"${key}" is a variable too; the two share one set of names`)
    const declaration = validate(declarationSchema, written, problems, path)
    if (!isPlainObject(declaration) || typeof declaration.type !== 'string') continue
    const { type, name = key, properties, get, options } = declaration
    if (get !== undefined && properties !== undefined) {
      problems.add([...path, 'get'], 'only reads, so it goes without "properties"; to manage the object, use import')
    }
    const resource = registry.resource(type)
    if (/^pulumi:providers:/i.test(type)) {
      problems.add([...path, 'type'], "provider resources are refused; settings come from the target's config")
    } else if (!resource && type !== stackReference.type)
      problems.add([...path, 'type'], `unknown type "${type}"${suggestKind(registry.resources, type)}`)
    else if (names.has(name)) problems.add([...path, 'name'], `another resource is named "${name}" too`)
    else declarations.set(key, { name, resource, properties, get, options: isPlainObject(options) ? options : {} })
    names.add(name)
  }
  return declarations
}

function checkKey(key: string, path: Path, problems: Problems): void {
  if (key === 'pulumi') problems.add(path, '"pulumi" is built in; pick another name')
  else validate(resourceName, key, problems, path)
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
