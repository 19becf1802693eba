import type { z } from 'zod'
import type { WithSecrets } from '../../../core/crypto/secrets.ts'
import { scalarText } from '../../../core/input/as-typed.ts'
import type { Problems } from '../../../core/input/problems.ts'
import {
  asLists,
  childShape,
  fieldsOf,
  placesWith,
  readableFields,
  type Shape,
  shapeOf,
} from '../../../core/input/shape.ts'
import { validate } from '../../../core/input/validate.ts'
import { UNKNOWN_STRING } from '../../../core/model/pulumi.ts'
import { isBinary, NOT_TEXT } from '../../../core/util/bytes.ts'
import { isPlainObject, mapValues, type Properties } from '../../../core/util/json.ts'
import { memoize } from '../../../core/util/memoize.ts'
import { formatPath, type Path, type Pattern, parsePattern } from '../../../core/util/paths.ts'
import type { DataSource, Resource } from '../../provider/resource.ts'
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
} from '../../provider/values.ts'
import type { Expression } from './expression.ts'
import { faultInDeclared, faultInPath, PATH_OPTIONS, type PathOption } from './option-paths.ts'
import type { ResourceNode } from './program.ts'
import type { Scope } from './scope.ts'
import { optionsSchema } from './syntax.ts'

type PatternOption = Exclude<PathOption, 'additionalSecretOutputs'>
type Parsed = Record<PatternOption, Pattern[]> & { aliases: string[] }
export type Options = Omit<z.output<typeof optionsSchema>, keyof Parsed> & Parsed

/** Evaluates an expression; one that fails is reported and counts as unknown. */
export function tryEvaluate(scope: Scope, expression: Expression, problems: Problems): unknown {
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
): WithSecrets {
  const shape = shapeOf(kind.inputs)
  const wrapped = asLists(shape, evaluateProperties(scope, written, problems, shape))
  const { values, secrets } = isPlainObject(wrapped) ? toMarked(wrapped) : { values: reveal(wrapped), secrets: [] }
  const fitted = validate(kind.inputs, values, problems, written.path)
  for (const secret of 'write' in kind ? secrets : []) {
    const path = (parsePattern(secret) ?? []) as Path
    if (!namesObject(path.reduce(childShape, shape))) continue
    problems.add([...written.path, ...path], 'names the object, so it cannot be secret; wrap only the values')
  }
  checkText(fitted, written.path, problems)
  return withFixedSecrets(shape, { values: isPlainObject(fitted) ? fitted : {}, secrets })
}

/** Also marks the fields that are secret whoever wrote them. */
export function withFixedSecrets(shape: Shape, marked: WithSecrets): WithSecrets {
  const fixed = placesWith('secret', shape, marked.values).map(formatPath)
  return fixed.length === 0 ? marked : toMarked(fromMarked({ ...marked, secrets: [...marked.secrets, ...fixed] }))
}

/** Evaluates property by property, so that one mistake does not hide the next. */
function evaluateProperties(scope: Scope, written: Expression, problems: Problems, shape: Shape): unknown {
  const entries = written.kind === 'map' ? written.entries : []
  const evaluated = entries.map(([key, value]): [Expression, Expression] => [
    key,
    { kind: 'literal', path: value.path, value: tryEvaluate(scope, value, problems) },
  ])
  const value = tryEvaluate(scope, written.kind === 'map' ? { ...written, entries: evaluated } : written, problems)
  const inner = value instanceof Secret ? value.value : value
  if (inner instanceof Unknown) return unknownFields(shape)
  return value instanceof Secret && isPlainObject(inner) ? mapValues(inner, (item) => new Secret(item)) : inner
}

/** Refuses the kinds of text that cannot pass through the engine or JSON as they are. */
export function checkText(whole: unknown, at: Path, problems: Problems): void {
  const path = [...at]
  function check(value: unknown): void {
    if (value === UNKNOWN_STRING) problems.add([...path], 'is the text by which Pulumi marks an unknown value')
    else if (typeof value === 'string' && !value.isWellFormed())
      problems.add([...path], isBinary(value) ? NOT_TEXT : 'holds half of a surrogate pair')
    else if (typeof value === 'object' && value !== null) {
      for (const key of Object.keys(value)) {
        check(key)
        path.push(Array.isArray(value) ? Number(key) : key)
        check((value as Properties)[key])
        path.pop()
      }
    }
  }
  check(whole)
}

export function namesObject(shape: Shape | undefined): boolean {
  if (!shape) return false
  return shape.naming === true || [shape.items, ...Object.values(shape.properties ?? {})].some(namesObject)
}

function unknownFields(shape: Shape): Properties {
  const secret = new Secret(UNKNOWN)
  return Object.fromEntries(
    readableFields(shape).map((name) => [name, shape.properties?.[name]?.secret ? secret : UNKNOWN]),
  )
}

/** A resource's options, or nothing while they depend on what is not known. */
export function resolveOptions(
  { options, resource }: ResourceNode,
  inputs: Properties,
  scope: Scope,
  problems: Problems,
): Options | undefined {
  const before = problems.count
  const value = tryEvaluate(scope, options, problems)
  if (hasSecret(value)) problems.add(options.path, 'options are shown in plans, so they cannot be secret')
  const fitted = validate(optionsSchema, reveal(value), problems, options.path)
  if (problems.count > before || hasUnknown(fitted)) return undefined

  for (const option of PATH_OPTIONS) {
    for (const [index, text] of fitted[option].entries()) {
      const fault = faultInOption(option, parsePattern(text) ?? [], resource, inputs)
      if (fault) problems.add([...options.path, option, index], fault)
    }
  }
  const aliases = fitted.aliases.map((alias, index) => {
    const name = scalarText(alias) ?? (isPlainObject(alias) ? scalarText(alias.name ?? alias.urn) : undefined)
    if (name === undefined) problems.add([...options.path, 'aliases', index], 'must be an earlier name, or a URN')
    return name?.split('::').at(-1) ?? ''
  })
  const patterns = (option: PatternOption): Pattern[] => fitted[option].map((text) => parsePattern(text) ?? [])
  return {
    ...fitted,
    protect: fitted.protect ?? resource.lifecycle.protect,
    aliases,
    ignoreChanges: patterns('ignoreChanges'),
    replaceOnChanges: patterns('replaceOnChanges'),
  }
}

function faultInOption(option: PathOption, path: Pattern, resource: Resource, values: Properties): string | undefined {
  const [inputs, outputs] = [shapeOf(resource.inputs), shapeOf(resource.outputs)]
  const fault = faultInPath(option, inputs, path)
  if (option !== 'additionalSecretOutputs') {
    return fault ?? (option === 'ignoreChanges' ? faultInDeclared(values, path) : undefined)
  }
  return fault && faultInPath(option, { ...inputs, properties: { ...inputs.properties, ...outputs.properties } }, path)
}

/** What a reference to a resource may read, apart from its `id` and `urn`. */
export function propertiesOf({ inputs, outputs }: Resource | DataSource): string[] {
  return [...fieldsOf(shapeOf(inputs)), ...readableFields(shapeOf(outputs))]
}

/** What `${name}` means before anything has been read. */
export const unknownValueOf = memoize((kind: Resource | DataSource): Readonly<Properties> => {
  const identity = 'write' in kind ? { id: UNKNOWN, urn: UNKNOWN } : { id: UNKNOWN }
  return { ...identity, ...unknownFields(shapeOf(kind.inputs)), ...unknownFields(shapeOf(kind.outputs)) }
})
