import { z } from 'zod'
import { isPlainObject, mapChildren, type Properties, put } from '../util/json.ts'
import { memoize } from '../util/memoize.ts'
import { child, formatPath, type Path } from '../util/paths.ts'
import { isAsTyped, scalarText, typedValue } from './as-typed.ts'
import { Problems } from './problems.ts'
import { childShape, fieldsOf, type Shape, shapeOf } from './shape.ts'
import { didYouMean, suggest } from './suggest.ts'

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  integer: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
}

const compiled = memoize((schema: z.ZodType) => z.compile(schema))

/**
 * Checks `value` against `schema`, filling in defaults and converting scalars to the type that is wanted.
 * A class instance stands for a value that is not known yet, and passes. The result is sound if no problem was added.
 */
export function validate<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  problems: Problems,
  at: Path = [],
): z.output<Schema> {
  let reported: Set<string> | undefined
  const report: Report = (path, message) => {
    reported ??= new Set()
    reported.add(formatPath(path))
    problems.add([...at, ...path], message)
  }
  const fitted = fit(shapeOf(schema), value, [], report)
  for (const issue of compiled(schema).safeParse(fitted).error?.issues ?? []) {
    const path = issue.path as Path
    if (issue.code === 'unrecognized_keys' || reported?.has(formatPath(path)) || crossesPending(fitted, path)) continue
    report(path, issue.code === 'invalid_key' ? (issue.issues[0]?.message ?? issue.message) : issue.message)
  }
  return fitted as z.output<Schema>
}

/** The same, but it throws `bad_request` for any problem. */
export function checked<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const problems = new Problems()
  const result = validate(schema, value, problems)
  problems.throwIfAny('bad_request')
  return result
}

type Report = (path: Path, message: string | (() => string)) => void

function fit(shape: Shape, value: unknown, path: Path, report: Report): unknown {
  const type = Array.isArray(shape.type) ? shape.type[0] : shape.type
  if (shape.textOrData) return scalarText(value) ?? asData(value)
  if (type === undefined || isPending(value)) return value
  if (type === 'object' && isPlainObject(value) && !isAsTyped(value)) return fitFields(shape, value, path, report)
  if (type === 'array' && Array.isArray(value)) {
    return value.map((item, index) => fitAt(index, shape.items ?? {}, item, path, report))
  }
  const scalar = fitScalar(type, value) ?? (shape.wide ? digitsOf(value) : undefined)
  if (scalar === undefined) report(path, `must be ${TYPE_NAMES[type] ?? type}, not ${kindOf(value)}${pasteHint(value)}`)
  else if (shape.enum && !shape.enum.includes(scalar)) {
    report(path, `must be one of ${shape.enum.join(', ')}${didYouMean(String(scalar), shape.enum.map(String))}`)
  }
  return scalar ?? value
}

/** One path serves a whole walk, since only a problem needs a copy. */
function fitAt(step: string | number, shape: Shape, value: unknown, path: Path, report: Report): unknown {
  path.push(step)
  const fitted = fit(shape, value, path, report)
  path.pop()
  return fitted
}

/** A number whose spelling would be lost stays text. */
function asData(value: unknown): unknown {
  if (!isAsTyped(value)) return mapChildren(value, asData)
  return typeof typedValue(value) === 'boolean' ? typedValue(value) : scalarText(value)
}

function fitScalar(type: string, value: unknown): unknown {
  const text = scalarText(value)
  if (text === undefined || type === 'string') return text
  if (type === 'boolean') return /^(true|false)$/i.test(text) ? text.toLowerCase() === 'true' : undefined
  const number = isAsTyped(value) ? typedValue(value) : /^-?[\d.]+(e[-+]?\d+)?$/i.test(text) ? Number(text) : undefined
  if (type === 'integer') return Number.isSafeInteger(number) ? number : undefined
  return type === 'number' && Number.isFinite(number) ? number : undefined
}

/** With a no-break space after its colon, YAML takes a whole line for text. */
function pasteHint(value: unknown): string {
  return typeof value === 'string' && value.includes(':\u00a0') ? '; it has a no-break space, so type a plain one' : ''
}

function digitsOf(value: unknown): string | undefined {
  const text = scalarText(value) ?? ''
  return /^(\d{16,40}|0x[\da-f]{14,40})$/i.test(text) ? String(BigInt(text)) : undefined
}

/** What `fitFields` would otherwise work out again for each value. */
const indexOf = memoize((shape: Shape) => {
  const fields = Object.entries(shape.properties ?? {})
  return {
    byLowerCase: new Map(fields.map(([name]) => [name.toLowerCase(), name])),
    needed: fields.filter(([name, field]) => field.default !== undefined || shape.required?.includes(name)),
  }
})

function fitFields(shape: Shape, value: Properties, path: Path, report: Report): Properties {
  const { byLowerCase, needed } = indexOf(shape)
  const fitted: Properties = {}
  for (const written of Object.keys(value)) {
    const item = value[written]
    const name = (shape.anyCase && byLowerCase.get(written.toLowerCase())) || written
    const field = childShape(shape, name)
    if (!field) {
      report([...path, name], () => `unknown property "${written}"${suggest(written, fieldsOf(shape))}`)
    } else if (item === undefined || (item === null && shape.properties)) continue
    else if (field.refused) report([...path, name], field.refused)
    else if (Object.hasOwn(fitted, name)) report([...path, name], `duplicate key "${written}"; case is ignored here`)
    else put(fitted, name, fitAt(name, field, item, path, report))
  }
  for (const [name, field] of needed) {
    if (Object.hasOwn(fitted, name)) continue
    if (field.default !== undefined) put(fitted, name, fitAt(name, field, field.default, path, report))
    else report([...path, name], 'is required')
  }
  return fitted
}

function isPending(value: unknown): boolean {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !isPlainObject(value)
}

function crossesPending(value: unknown, path: Path): boolean {
  const [step, ...rest] = path
  return isPending(value) || (step !== undefined && crossesPending(child(value, step), rest))
}

export function kindOf(value: unknown): string {
  if (value === null || value === undefined) return 'empty'
  if (Array.isArray(value)) return 'a list'
  const plain = isAsTyped(value) ? typedValue(value) : value
  if (typeof plain === 'number' && !Number.isSafeInteger(plain)) return 'a fraction or a huge number'
  return typeof plain === 'boolean' ? 'a boolean' : (TYPE_NAMES[typeof plain] ?? typeof plain)
}
