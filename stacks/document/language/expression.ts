import { isAsTyped } from '../../../core/input/as-typed.ts'
import type { Problems } from '../../../core/input/problems.ts'
import { childShape, type Shape } from '../../../core/input/shape.ts'
import { didYouMean, suggest } from '../../../core/input/suggest.ts'
import { validate } from '../../../core/input/validate.ts'
import { isPlainObject } from '../../../core/util/json.ts'
import type { Path } from '../../../core/util/paths.ts'
import { type Registry, suggestKind } from '../../provider/registry.ts'
import type { DataSource } from '../../provider/resource.ts'
import { ExpressionError, UNKNOWN } from '../../provider/values.ts'
import { BUILTINS } from './builtins.ts'
import { type Reference, splitText } from './interpolation.ts'
import { invokeSchema } from './syntax.ts'

export type Expression = { path: Path } & (
  | { kind: 'literal'; value: unknown }
  | { kind: 'list'; items: Expression[] }
  | { kind: 'map'; entries: [Expression, Expression][] }
  | { kind: 'text'; parts: Expression[] }
  | { kind: 'call'; name: string; argument: Expression }
  | ({ kind: 'reference' } & Reference)
)

/** The expressions directly inside one. */
export function partsOf(expression: Expression): Expression[] {
  if (expression.kind === 'list') return expression.items
  if (expression.kind === 'map') return expression.entries.flat()
  if (expression.kind === 'text') return expression.parts
  return expression.kind === 'call' ? [expression.argument] : []
}

/** What compiling one variable, resource or output needs from the rest of the document. */
export interface CompileContext {
  registry: Registry
  problems: Problems
  declared: Set<string>
  /** Collects the names that the expression refers to. */
  needs: Set<string>
  /** Makes a data source call a node of its own, and gives that node's name. */
  hoist(source: DataSource, path: Path, call: { arguments: unknown; dependsOn?: unknown }): string
  /** The name in the state and the type of a declared resource. */
  describe(key: string): { name: string; type: string } | undefined
}

const ON_SENDER = 'is resolved by the sender, as the stackhand CLI does; the server reads no files. Send the content'
const ASSETS = ['stringAsset', 'fileAsset', 'fileArchive', 'remoteAsset', 'remoteArchive', 'assetArchive']
const NO_ASSETS = 'is not supported: no resource here takes an asset or archive'

const REFUSED: Record<string, string> = {
  'fn::readFile': ON_SENDER,
  'fn::filebase64': ON_SENDER,
  'fn::filebase64sha256': ON_SENDER,
  'fn::unsecret': 'is refused: a secret stays secret',
  'fn::stackReference': 'is not supported; declare a resource of the type pulumi:pulumi:StackReference',
  ...Object.fromEntries(ASSETS.map((name) => [`fn::${name}`, NO_ASSETS])),
}

const ABOUT_RESOURCES = ['fn::pulumiResourceName', 'fn::pulumiResourceType']
const SPECIAL = ['fn::invoke', 'fn::secret', 'fn::namedSecret', 'fn::select', ...ABOUT_RESOURCES]
const FUNCTIONS = [...SPECIAL, ...Object.keys(BUILTINS)]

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
  const parts = splitText(text, path, hcl ? (name) => context.declared.has(name) : undefined).map(
    (part): Expression => {
      if (typeof part === 'string') return { kind: 'literal', path, value: part }
      if (context.declared.has(part.name)) {
        context.needs.add(part.name)
        return { kind: 'reference', path, ...part }
      }
      context.problems.add(path, () => undeclared(part.name, context, path))
      return { kind: 'literal', path, value: UNKNOWN }
    },
  )
  return parts.length === 1 && parts[0] ? parts[0] : { kind: 'text', path, parts }
}

function undeclared(name: string, { declared }: CompileContext, path: Path): string {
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
  if (ABOUT_RESOURCES.includes(name)) {
    const target = compile(argument, path, { ...context, needs: new Set() })
    const resource = target.kind === 'reference' && target.access.length === 0 && context.describe(target.name)
    if (!resource) throw new ExpressionError(path, `${name} takes a resource, written as \${name}`)
    return { kind: 'literal', path, value: name.endsWith('Name') ? resource.name : resource.type }
  }
  if (name === 'fn::namedSecret' && (typeof argument !== 'string' || argument.includes('${'))) {
    throw new ExpressionError(path, `${name} takes the name of a secret, as plain text`)
  }
  const inner = shape?.hcl || name === 'fn::secret' ? shape : undefined
  return { kind: 'call', path, name, argument: compileExpression(argument, path, context, inner) }
}

function compileInvoke(
  call: { function: string; arguments?: unknown; options?: { dependsOn?: unknown }; return?: string },
  path: Path,
  argumentsPath: Path,
  context: CompileContext,
): Expression {
  const source = context.registry.dataSource(call.function)
  if (!source) {
    const message = `unknown function "${call.function}"${suggestKind(context.registry.dataSources, call.function)}`
    throw new ExpressionError(path === argumentsPath ? path : [...path, 'function'], message)
  }
  const name = context.hoist(source, argumentsPath, { arguments: call.arguments ?? {}, ...call.options })
  context.needs.add(name)
  return { kind: 'reference', path, name, access: call.return === undefined ? [] : [call.return] }
}
