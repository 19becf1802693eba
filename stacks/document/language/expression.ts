import { isAsTyped } from '../../../core/input/as-typed.ts'
import type { Problems } from '../../../core/input/problems.ts'
import { childShape, type Shape } from '../../../core/input/shape.ts'
import { didYouMean, suggest } from '../../../core/input/suggest.ts'
import { validate } from '../../../core/input/validate.ts'
import { isPlainObject } from '../../../core/util/json.ts'
import { ANY, type Path } from '../../../core/util/paths.ts'
import type { Registry } from '../../provider/registry.ts'
import type { DataSource } from '../../provider/resource.ts'
import { ExpressionError, UNKNOWN } from '../../provider/values.ts'
import { BUILTINS } from './builtins.ts'
import { CHOICES } from './choices.ts'
import { instanceName } from './instances.ts'
import { type Reference, splitText } from './interpolation.ts'
import { invokeSchema, loopSchema } from './syntax.ts'

export type Expression = { path: Path } & (
  | { kind: 'literal'; value: unknown }
  | { kind: 'list'; items: Expression[] }
  | { kind: 'map'; entries: [Expression, Expression][] }
  | { kind: 'text'; parts: Expression[] }
  | { kind: 'call'; name: string; argument: Expression }
  | { kind: 'loop'; as: string; collection: Expression; key?: Expression; value: Expression }
  /** With `isLoop`, the name is a resource's that has `forEach`, and the first step picks an instance. */
  | ({ kind: 'reference'; isLoop?: boolean } & Reference)
  /** Reads a loop's item. Without `instance`, that is whichever item the scope is at. */
  | ({ kind: 'item'; instance?: Instance } & Reference)
)

export type ReferenceExpression = Extract<Expression, { kind: 'reference' }>

/** One key of a resource's `forEach`. Its value is at `step` in the variable `collection`. */
export interface Instance {
  key: string
  collection: string
  step: string | number
}

/** The expressions directly inside one. */
export function partsOf(expression: Expression): Expression[] {
  if (expression.kind === 'list') return expression.items
  if (expression.kind === 'map') return expression.entries.flat()
  if (expression.kind === 'text') return expression.parts
  if (expression.kind === 'loop') return [expression.collection, expression.key ?? [], expression.value].flat()
  return expression.kind === 'call' ? [expression.argument] : []
}

/** The key of the node that a reference reads. */
export function targetOf({ name, access: [step], isLoop }: ReferenceExpression): string {
  return isLoop && typeof step === 'string' ? instanceName(name, step) : name
}

/** Every expression of this kind in one, at any depth. */
export function findAll<Kind extends Expression['kind']>(
  kind: Kind,
  expression: Expression,
): Extract<Expression, { kind: Kind }>[] {
  const inner = partsOf(expression).flatMap((part) => findAll(kind, part))
  return expression.kind === kind ? [expression as Extract<Expression, { kind: Kind }>, ...inner] : inner
}

/** What compiling one variable, resource or output needs from the rest of the document. */
export interface CompileContext {
  registry: Registry
  problems: Problems
  declared: Set<string>
  /** The keys of the resources that have `forEach`. */
  loops: Set<string>
  /** The names of the items of the loops around it, with the instance where that is fixed. */
  items: Map<string, Instance | undefined>
  /** Collects the names that the expression refers to. */
  needs: Set<string>
  /** Makes a data source call a node of its own, and gives that node's name. */
  hoist(source: DataSource, path: Path, call: { arguments: unknown; dependsOn?: unknown }): string
  /** The name in the state and the type of a declared resource. */
  describe(key: string): { name: string; type: string } | undefined
}

const OUTSIDE_LOOP = '"each" exists only in a resource with forEach, and in the key and value of fn::forEach'
const ON_SENDER = 'is resolved by the sender, as the stackhand CLI does; the server reads no files. Send the content'
const ASSETS = ['stringAsset', 'fileAsset', 'fileArchive', 'remoteAsset', 'remoteArchive', 'assetArchive']
const NO_ASSETS = 'is not supported: no resource here takes an asset or archive'

const REFUSED: Record<string, string> = {
  'fn::readFile': ON_SENDER,
  'fn::filebase64': ON_SENDER,
  'fn::filebase64sha256': ON_SENDER,
  'fn::hidden': 'stands for a secret that an export has left out; put the value back, or export with --reveal',
  'fn::unsecret': 'is refused: a secret stays secret',
  'fn::stackReference': 'is not supported; declare a resource of the type pulumi:pulumi:StackReference',
  ...Object.fromEntries(ASSETS.map((name) => [`fn::${name}`, NO_ASSETS])),
}

const ABOUT_RESOURCES = ['fn::pulumiResourceName', 'fn::pulumiResourceType']
const SPECIAL = ['fn::invoke', 'fn::secret', 'fn::namedSecret', 'fn::forEach', ...ABOUT_RESOURCES]
const FUNCTIONS = [...SPECIAL, ...Object.keys(CHOICES), ...Object.keys(BUILTINS)]

/** Compiles what a user wrote at `path`. `shape` says which parts of it are HCL. */
export function compileExpression(value: unknown, path: Path, context: CompileContext, shape?: Shape): Expression {
  try {
    return compile(value, path, context, shape)
  } catch (error) {
    if (!(error instanceof ExpressionError)) throw error
    context.problems.add(error.path, error.message)
    return { kind: 'literal', path, value: UNKNOWN }
  }
}

function compile(value: unknown, path: Path, context: CompileContext, shape?: Shape): Expression {
  const below = (item: unknown, step: string | number): Expression =>
    compileExpression(item, [...path, step], context, shape?.hcl ? shape : childShape(shape, step))
  if (typeof value === 'string') return compileText(value, path, context, shape?.hcl)
  if (Array.isArray(value)) return { kind: 'list', path, items: value.map(below) }
  if (!isPlainObject(value) || isAsTyped(value)) return { kind: 'literal', path, value }
  const keys = Object.keys(value)
  const call = keys.find((key) => /^fn::/i.test(key))
  if (call === undefined) {
    return { kind: 'map', path, entries: keys.map((key) => [compileText(key, path, context), below(value[key], key)]) }
  }
  if (keys.length > 1) throw new ExpressionError([...path, call], 'a function must be the only key of its map')
  return compileCall(call, value[call], [...path, call], context, shape)
}

function compileText(text: string, path: Path, context: CompileContext, hcl = false): Expression {
  if (text !== '' && !text.includes('$')) return { kind: 'literal', path, value: text }
  const isDeclared = (name: string): boolean => context.items.has(name) || context.declared.has(name)
  const parts = splitText(text, path, hcl ? isDeclared : undefined).map((part): Expression => {
    if (typeof part === 'string') return { kind: 'literal', path, value: part }
    if (isDeclared(part.name)) return compileReference(part, path, context)
    context.problems.add(path, () => undeclared(part.name, context, path))
    return { kind: 'literal', path, value: UNKNOWN }
  })
  return parts.length === 1 && parts[0] ? parts[0] : { kind: 'text', path, parts }
}

function compileReference({ name, access: written }: Reference, path: Path, context: CompileContext): Expression {
  const { items, loops, needs } = context
  if (written.includes(ANY) && !items.has('each')) throw new ExpressionError(path, OUTSIDE_LOOP)
  const access = written.map((step) => (step === ANY ? (items.get('each')?.key ?? ANY) : step))
  if (items.has(name)) return { kind: 'item', path, name, access, instance: items.get(name) }
  const reference: Expression = { kind: 'reference', path, name, access, ...(loops.has(name) && { isLoop: true }) }
  needs.add(targetOf(reference))
  return reference
}

function undeclared(name: string, { declared }: CompileContext, path: Path): string {
  if (name === 'each') return OUTSIDE_LOOP
  // Inside a secret, what looks like a name is probably part of a password.
  const secret = path.some((step) => /^fn::secret$/i.test(String(step)))
  const known = secret ? [] : [...declared].filter((other) => other !== 'pulumi')
  const advice = didYouMean(name, known) || `${suggest(name, known)}; write "$\${" for the text`
  return `${secret ? 'the name in "${…}"' : `"${name}"`} is not a declared variable or resource${advice}`
}

function compileCall(
  written: string,
  argument: unknown,
  path: Path,
  context: CompileContext,
  shape?: Shape,
): Expression {
  const name = [...FUNCTIONS, ...Object.keys(REFUSED)].find((known) => known.toLowerCase() === written.toLowerCase())
  if (name === undefined) {
    const token = written.slice('fn::'.length)
    if (token.includes(':')) return compileInvoke({ function: token, arguments: argument }, path, path, context)
    throw new ExpressionError(path, `unknown function "${written}"${suggest(written, FUNCTIONS)}`)
  }
  if (REFUSED[name]) throw new ExpressionError(path, `${name} ${REFUSED[name]}`)
  if (name === 'fn::invoke') {
    const before = context.problems.count
    const call = validate(invokeSchema, argument, context.problems, path)
    if (context.problems.count > before) return { kind: 'literal', path, value: UNKNOWN }
    return compileInvoke(call, path, [...path, 'arguments'], context)
  }
  if (name === 'fn::forEach') return compileLoop(argument, path, context, shape)
  if (ABOUT_RESOURCES.includes(name)) {
    const target = compile(argument, path, { ...context, needs: new Set() })
    const isWhole = target.kind === 'reference' && target.access.length === (target.isLoop ? 1 : 0)
    const resource = isWhole && context.describe(targetOf(target))
    if (!resource) throw new ExpressionError(path, `${name} takes a resource, written as \${name}`)
    return { kind: 'literal', path, value: name.endsWith('Name') ? resource.name : resource.type }
  }
  if (name === 'fn::namedSecret' && (typeof argument !== 'string' || argument.includes('${'))) {
    throw new ExpressionError(path, `${name} takes the name of a secret, as plain text`)
  }
  const inner = shape?.hcl || name === 'fn::secret' ? shape : undefined
  return { kind: 'call', path, name, argument: compileExpression(argument, path, context, inner) }
}

function compileLoop(argument: unknown, path: Path, context: CompileContext, shape?: Shape): Expression {
  const before = context.problems.count
  const { as, key, value, ...loop } = validate(loopSchema, argument, context.problems, path)
  if (context.problems.count > before) return { kind: 'literal', path, value: UNKNOWN }
  const inside: CompileContext = {
    ...context,
    items: new Map(context.items).set(as, undefined),
    hoist(_source, at) {
      throw new ExpressionError(
        at,
        'fn::forEach cannot call a data source; call it in a variable, or give a resource with "get" a forEach',
      )
    },
  }
  return {
    kind: 'loop',
    path,
    as,
    collection: compileExpression(loop.in, [...path, 'in'], context),
    key: key === undefined ? undefined : compileExpression(key, [...path, 'key'], inside),
    value: compileExpression(
      value,
      [...path, 'value'],
      inside,
      shape?.hcl ? shape : childShape(shape, key === undefined ? 0 : ''),
    ),
  }
}

function compileInvoke(
  call: { function: string; arguments?: unknown; options?: { dependsOn?: unknown }; return?: string },
  path: Path,
  argumentsPath: Path,
  context: CompileContext,
): Expression {
  const source = context.registry.dataSource(call.function)
  if (!source) {
    const message = context.registry.whyNot(call.function, 'dataSource')
    throw new ExpressionError(path === argumentsPath ? path : [...path, 'function'], message)
  }
  const name = context.hoist(source, argumentsPath, { arguments: call.arguments ?? {}, ...call.options })
  context.needs.add(name)
  return { kind: 'reference', path, name, access: call.return === undefined ? [] : [call.return] }
}
