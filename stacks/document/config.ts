import { z } from 'zod'
import { isAsTyped, typedValue } from '../../core/input/as-typed.ts'
import type { Problems } from '../../core/input/problems.ts'
import { LIST_RULE, MAP_RULE, structured } from '../../core/input/structured.ts'
import { suggest } from '../../core/input/suggest.ts'
import { validate } from '../../core/input/validate.ts'
import { SIGNATURE_KEY } from '../../core/model/pulumi.ts'
import type { ConfigEntry, ConfigType, StackDocument } from '../../core/model/request.ts'
import { isPlainObject, type Json, own, type Properties } from '../../core/util/json.ts'
import type { Path } from '../../core/util/paths.ts'
import { isCall } from './literal.ts'

// Pulumi YAML's `config`: named values that have a type, and that are never expressions.

export const configEntrySchema = z
  .strictObject({
    type: z
      .string()
      .optional()
      .describe('string, integer, number, boolean, array or object; by default that of its value'),
    items: z.strictObject({ type: z.string() }).optional().describe("The type of an array's items"),
    default: z.unknown().optional(),
    value: z.unknown().optional().describe('Overrides the default'),
    secret: z.boolean().default(false),
    description: z.string().optional(),
  })
  .meta({ anyCase: true })

const SCALARS = { string: z.string(), integer: z.int(), number: z.number(), boolean: z.boolean() }
const TYPES = [...Object.keys(SCALARS), 'array', 'object']

/** The section as a document keeps it, or nothing if it has no entry. `project` is the `name` of a Pulumi.yaml. */
export function readConfig(written: Properties, project: unknown, problems: Problems): StackDocument['config'] {
  const entries = new Map<string, ConfigEntry>()
  for (const [key, entry] of Object.entries(written)) {
    const [name, path] = [configName(key, project), ['config', key]]
    if (key === 'pulumi:tags') continue
    if (name.includes(':')) problems.add(path, "is refused: a provider's settings come from the target's config")
    else if (entries.has(name)) problems.add(path, `"${name}" is listed twice`)
    else entries.set(name, readEntry(name, inLongForm(entry), path, problems))
  }
  return entries.size > 0 ? Object.fromEntries(entries) : undefined
}

/** A key may begin with the project's name, which references leave out. */
export function configName(key: string, project: unknown): string {
  return key.startsWith(`${project}:`) ? key.slice(`${project}:`.length) : key
}

/** `name: VALUE` is short for a default. */
export function inLongForm(entry: unknown): Properties {
  return isMap(entry) ? entry : { default: entry }
}

function readEntry(name: string, written: Properties, path: Path, problems: Problems): ConfigEntry {
  const before = problems.count
  const entry = validate(configEntrySchema, written, problems, path)
  if (problems.count > before) return { type: 'string', value: '' }
  const given = entry.value ?? entry.default
  const [, list, word = ''] =
    /^(list<)?(.*?)>?$/s.exec((entry.type ?? typeOf(entry.default ?? given)).toLowerCase()) ?? []
  const [type, items] = list ? ['array', word] : [word, entry.items?.type.toLowerCase()]
  const unknown = [type, items ?? type].find((one) => !TYPES.includes(one))
  if (unknown !== undefined) problems.add([...path, 'type'], `unknown type "${unknown}"${suggest(unknown, TYPES)}`)
  if (given === undefined) problems.add(path, `has no default; give it a "value", or pass --var ${name}=VALUE`)
  if (problems.count > before) return { type: 'string', value: '' }
  const typed = { type, ...(items && { items: { type: items } }), ...(entry.secret && { secret: true }) } as ConfigEntry
  return { ...typed, value: fitConfig(typed, given, path, problems) }
}

/** A value as the type of an entry wants it. A list or map may come as text. */
export function fitConfig(
  { type, items }: Omit<ConfigEntry, 'value'>,
  given: unknown,
  path: Path,
  problems: Problems,
): Json {
  const scalar = own<z.ZodType>(SCALARS, type)
  if (scalar) return validate(scalar, given, problems, path) as Json
  try {
    const value = structured(given)
    if (type === 'array' ? !Array.isArray(value) : !isMap(value))
      throw new TypeError(type === 'array' ? LIST_RULE : MAP_RULE)
    if (hasReservedKey(value)) throw new TypeError('is a plain value, so it cannot call a function')
    if (!items || !Array.isArray(value)) return value as Json
    return value.map((item, index) => fitConfig(items, item, [...path, index], problems))
  } catch (error) {
    if (!(error instanceof TypeError)) throw error
    problems.add(path, error.message)
    return null
  }
}

function isMap(value: unknown): value is Properties {
  return isPlainObject(value) && !isAsTyped(value)
}

function hasReservedKey(value: unknown): boolean {
  if (!(value instanceof Object)) return false
  return isCall(value) || SIGNATURE_KEY in value || Object.values(value).some(hasReservedKey)
}

/** Without a type, `1.10` and `007` stay as they were typed. */
function typeOf(value: unknown): ConfigType {
  if (Array.isArray(value)) return 'array'
  if (isMap(value)) return 'object'
  if (typeof value === 'number') return 'number'
  return typeof (isAsTyped(value) ? typedValue(value) : value) === 'boolean' ? 'boolean' : 'string'
}
