import { z } from 'zod'
import { HIDDEN } from '../../core/crypto/secrets.ts'
import { scalarText } from '../../core/input/as-typed.ts'
import type { Problems } from '../../core/input/problems.ts'
import { validate } from '../../core/input/validate.ts'
import { type Json, mapValues } from '../../core/util/json.ts'
import { ANY, type Path, type Pattern } from '../../core/util/paths.ts'

const COLLECTIONS = ['list', 'map']

export const parameterName = z.string().regex(/^[a-zA-Z]\w*$/, "must be letters, digits or '_'")

const fields = z.strictObject({
  type: z.enum(['name', 'text', 'integer', 'boolean', 'team', 'certificateRequest', 'list', 'map', 'object']),
  description: z.string().default(''),
  default: z.unknown().meta({ textOrData: true }).optional(),
  choices: z.array(z.string()).min(1).optional(),
  pattern: z.string().refine(isPattern, 'is not a regular expression').optional(),
  min: z.int().optional(),
  max: z.int().optional(),
  secret: z.boolean().default(false),
  of: z.unknown().optional().describe('For a list or map: its members, described like a parameter'),
  keys: z
    .enum(['name', 'path'])
    .optional()
    .describe("For a map: whether a key is one word, as by default, or several joined by '.' or '/'"),
  fields: z
    .record(parameterName, z.unknown())
    .optional()
    .describe('For an object: each field, described like a parameter'),
  renamedFrom: z.unknown().optional().describe('Its earlier names, whose value it takes over at an upgrade'),
  fixed: z.boolean().optional().describe('The config has to give its value'),
})

export interface Parameter extends Omit<z.output<typeof fields>, 'default' | 'of' | 'fields' | 'renamedFrom'> {
  /** That of a single value is text. */
  default?: Json
  of?: Parameter
  fields?: Record<string, Parameter>
  renamedFrom?: string[]
}

/** As `readParameter` gives it. */
export const parameterSchema = fields as unknown as z.ZodType<Parameter>

/** What has to hold for a parameter, and what to say if it does not. */
const RULES: [holds: (one: z.output<typeof fields>) => boolean, fault: string][] = [
  [
    ({ type, min, max }) => (min ?? max) === undefined || ['integer', ...COLLECTIONS].includes(type),
    'only an integer, a list or a map has a min or max',
  ],
  [
    ({ type, secret }) => type === 'text' || !secret,
    'only text can be secret; in a list, map or object, say it of the members',
  ],
  [({ type, keys }) => type === 'map' || !keys, 'only a map has "keys"'],
  [({ type, of }) => of !== undefined || !COLLECTIONS.includes(type), 'needs "of" with the type of its members'],
  [
    ({ type, of }) => of === undefined || COLLECTIONS.includes(type),
    'only a list or map has "of"; an object has "fields"',
  ],
  [
    ({ type, fields }) => (type === 'object') === (fields !== undefined),
    'an object needs "fields", and nothing else has them',
  ],
  [
    (one) => !isStructured(one) || !(one.choices ?? one.pattern),
    'only a single value has choices or a pattern; give them to its members',
  ],
]

/** The result is sound if no problem was added. For a member, the name of a type is short for `{ type }`. */
export function readParameter(written: unknown, path: Path, problems: Problems, isMember = false): Parameter {
  const before = problems.count
  const one = validate(fields, isMember && scalarText(written) ? { type: written } : written, problems, path)
  if (problems.count > before) return { type: 'text', description: '', secret: false }
  for (const [holds, fault] of RULES) if (!holds(one)) problems.add(path, fault)
  for (const field of isMember ? (['renamedFrom', 'fixed'] as const) : []) {
    if (one[field]) problems.add([...path, field], 'goes only with a whole parameter, not with a member')
  }
  const member = (item: unknown, ...steps: Path): Parameter => readParameter(item, [...path, ...steps], problems, true)
  const earlier = one.renamedFrom === undefined ? undefined : [one.renamedFrom].flat()
  const parameter = {
    ...one,
    ...(one.of !== undefined && { of: member(one.of, 'of') }),
    ...(one.fields && { fields: mapValues(one.fields, (item, name) => member(item, 'fields', name)) }),
    ...(earlier && { renamedFrom: validate(z.array(parameterName), earlier, problems, [...path, 'renamedFrom']) }),
  } as Parameter
  // What has a secret member is hidden as a whole.
  return { ...parameter, secret: membersOf(parameter).some(({ member }) => member.secret) }
}

export function isStructured({ type }: Pick<Parameter, 'type'>): boolean {
  return type === 'object' || COLLECTIONS.includes(type)
}

/** A parameter as anyone may see it. */
export function withoutSecrets(parameter: Parameter): Parameter {
  const { secret, of, fields } = parameter
  if (!secret) return parameter
  return {
    ...parameter,
    default: parameter.default && HIDDEN,
    choices: undefined,
    of: of && withoutSecrets(of),
    fields: fields && mapValues(fields, withoutSecrets),
  }
}

/** A parameter and all its members, each with its place in the value and its path in the template. */
export function membersOf(
  parameter: Parameter,
  place: Pattern = [],
  path: Path = [],
): { member: Parameter; place: Pattern; path: Path }[] {
  const { type, of, fields = {} } = parameter
  return [
    { member: parameter, place, path },
    ...(of ? membersOf(of, [...place, type === 'list' ? 0 : ANY], [...path, 'of']) : []),
    ...Object.entries(fields).flatMap(([name, field]) => membersOf(field, [...place, name], [...path, 'fields', name])),
  ]
}

function isPattern(text: string): boolean {
  try {
    return Boolean(new RegExp(text, 'u'))
  } catch {
    return false
  }
}
