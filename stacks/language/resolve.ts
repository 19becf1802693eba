import type { z } from 'zod'
import { scalarText } from '../../core/input/as-typed.ts'
import { conform } from '../../core/input/conform.ts'
import type { Problems } from '../../core/input/problems.ts'
import { childShape, fieldsOf, placesWith, type Shape, shapeOf } from '../../core/input/shape.ts'
import { suggest } from '../../core/input/suggest.ts'
import { isPlainObject, mapValues, type Properties } from '../../core/json.ts'
import { formatPath, type Path, type Pattern, parsePattern } from '../../core/paths.ts'
import { UNKNOWN_STRING } from '../../core/pulumi.ts'
import type { Marked } from '../../core/secrets.ts'
import type { DataSource, Resource } from '../resource.ts'
import type { Expression } from './expression.ts'
import type { ResourceNode } from './program.ts'
import type { Scope } from './scope.ts'
import { optionsSchema } from './syntax.ts'
import {
  ExpressionError,
  fromMarked,
  hasSecret,
  hasUnknown,
  reveal,
  Secret,
  toMarked,
  UNKNOWN,
  Unknown,
} from './values.ts'

type PathOption = 'ignoreChanges' | 'replaceOnChanges'

export type Options = Omit<z.output<typeof optionsSchema>, 'aliases' | PathOption> & { aliases: string[] } & Record<
    PathOption,
    Pattern[]
  >

/** Evaluates an expression; one that fails is reported and counts as unknown. */
export function attempt(scope: Scope, expression: Expression, problems: Problems): unknown {
  try {
    return scope.evaluate(expression)
  } catch (error) {
    if (!(error instanceof ExpressionError)) throw error
    problems.add(error.path, error.message)
    return UNKNOWN
  }
}

/** The inputs of a resource or data source, checked and with their defaults. Some may be `UNKNOWN`. */
export function resolveInputs(
  kind: Resource | DataSource,
  written: Expression,
  scope: Scope,
  problems: Problems,
): Marked {
  const shape = shapeOf(kind.inputs)
  const wrapped = attemptEach(scope, written, problems, shape)
  const { values, secrets } = isPlainObject(wrapped) ? toMarked(wrapped) : { values: reveal(wrapped), secrets: [] }
  const fitted = conform(kind.inputs, values, problems, written.path)
  for (const secret of 'write' in kind ? secrets : []) {
    const path = (parsePattern(secret) ?? []) as Path
    if (!namesObject(path.reduce(childShape, shape))) continue
    problems.add([...written.path, ...path], 'names the object, so it cannot be secret; wrap only the values')
  }
  checkText(fitted, written.path, problems)
  return withFixedSecrets(shape, { values: isPlainObject(fitted) ? fitted : {}, secrets })
}

/** Also marks the fields that are secret whoever wrote them. */
export function withFixedSecrets(shape: Shape, marked: Marked): Marked {
  const fixed = placesWith('secret', shape, marked.values).map(formatPath)
  return fixed.length === 0 ? marked : toMarked(fromMarked({ ...marked, secrets: [...marked.secrets, ...fixed] }))
}

/** Evaluates property by property, so that one mistake does not hide the next. */
function attemptEach(scope: Scope, written: Expression, problems: Problems, shape: Shape): unknown {
  const entries = written.kind === 'map' ? written.entries : []
  const evaluated = entries.map(([key, value]): [Expression, Expression] => [
    key,
    { kind: 'literal', path: value.path, value: attempt(scope, value, problems) },
  ])
  const value = attempt(scope, written.kind === 'map' ? { ...written, entries: evaluated } : written, problems)
  const inner = value instanceof Secret ? value.value : value
  if (inner instanceof Unknown) return unknownFields(shape)
  return value instanceof Secret && isPlainObject(inner) ? mapValues(inner, (item) => new Secret(item)) : inner
}

/** Refuses the two kinds of text that cannot pass through the engine. */
function checkText(value: unknown, path: Path, problems: Problems): void {
  if (value === UNKNOWN_STRING) problems.add(path, 'is the text by which Pulumi marks an unknown value')
  else if (typeof value === 'string' && !value.isWellFormed()) problems.add(path, 'holds half of a surrogate pair')
  else if (typeof value === 'object' && value !== null) {
    for (const [key, item] of Object.entries(value)) {
      checkText(key, path, problems)
      checkText(item, [...path, Array.isArray(value) ? Number(key) : key], problems)
    }
  }
}

export function namesObject(shape: Shape | undefined): boolean {
  if (!shape) return false
  return shape.naming === true || [shape.items, ...Object.values(shape.properties ?? {})].some(namesObject)
}

function unknownFields(shape: Shape): Properties {
  const secret = new Secret(UNKNOWN)
  return Object.fromEntries(fieldsOf(shape).map((name) => [name, shape.properties?.[name]?.secret ? secret : UNKNOWN]))
}

/** A resource's options, or nothing while they depend on what is not known. */
export function resolveOptions(
  { options, resource }: ResourceNode,
  scope: Scope,
  problems: Problems,
): Options | undefined {
  const before = problems.count
  const value = attempt(scope, options, problems)
  if (hasSecret(value)) problems.add(options.path, 'options are shown in plans, so they cannot be secret')
  const fitted = conform(optionsSchema, reveal(value), problems, options.path)
  if (problems.count > before || hasUnknown(fitted)) return undefined

  for (const option of ['ignoreChanges', 'replaceOnChanges', 'additionalSecretOutputs'] as const) {
    for (const [index, text] of fitted[option].entries()) {
      const names = option === 'additionalSecretOutputs' ? propertiesOf(resource) : fieldsOf(shapeOf(resource.inputs))
      const [first] = parsePattern(text) ?? ['']
      const path = [...options.path, option, index]
      if (typeof first === 'symbol') continue
      if (!names.includes(String(first)))
        problems.add(path, `unknown property "${first}"${suggest(String(first), names)}`)
    }
  }
  const aliases = fitted.aliases.map((alias, index) => {
    const name = scalarText(alias) ?? (isPlainObject(alias) ? scalarText(alias.name ?? alias.urn) : undefined)
    if (name === undefined) problems.add([...options.path, 'aliases', index], 'must be an earlier name, or a URN')
    return name?.split('::').at(-1) ?? ''
  })
  const patterns = (option: PathOption): Pattern[] => fitted[option].map((text) => parsePattern(text) ?? [])
  return {
    ...fitted,
    protect: fitted.protect ?? resource.protect,
    aliases,
    ignoreChanges: patterns('ignoreChanges'),
    replaceOnChanges: patterns('replaceOnChanges'),
  }
}

/** What a reference to a resource may read, apart from its `id` and `urn`. */
export function propertiesOf({ inputs, outputs }: Resource | DataSource): string[] {
  return [...fieldsOf(shapeOf(inputs)), ...fieldsOf(shapeOf(outputs))]
}

/** What `${name}` means before anything has been read. */
export function unknownValueOf(kind: Resource | DataSource): Properties {
  const identity = 'write' in kind ? { id: UNKNOWN, urn: UNKNOWN } : { id: UNKNOWN }
  return { ...identity, ...unknownFields(shapeOf(kind.inputs)), ...unknownFields(shapeOf(kind.outputs)) }
}
