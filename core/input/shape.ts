import { z } from 'zod'
import { isPlainObject, mapChildren, own } from '../util/json.ts'
import { memoize } from '../util/memoize.ts'
import type { Path } from '../util/paths.ts'

/** What a schema's `.meta()` may say about a field. */
export interface Traits {
  /** Its field names may be written in any case. */
  anyCase?: boolean
  /** Known, but not accepted, for this reason. */
  refused?: string
  /** A change makes a new object. */
  replaces?: boolean
  /** The server cannot empty it, so that takes a new object. */
  replacesWhenEmptied?: boolean
  /** The server does not give it back. */
  writeOnly?: boolean
  /** It is carried out after the object has been made. */
  afterwards?: boolean
  /** Always a secret. */
  secret?: boolean
  /** An output that only its resource reads. */
  internal?: boolean
  /** A list of maps, for which one map may stand. */
  takesOne?: boolean
  /** Holds HCL, which has its own `${…}`. */
  hcl?: boolean
  /** Holds an expression or a path that the server interprets. */
  code?: boolean
  /** Part of an object's name, which is shown and indexed, and so cannot be secret. */
  naming?: boolean
  /** When left out, keeps the value that it had. */
  sticky?: boolean
  /** Being there means something even when it is empty, so that is not the same as leaving it out. */
  countsWhenEmpty?: boolean
  /** A whole number of 64 bits. Beyond what a JavaScript number holds exactly, it is kept as its digits. */
  wide?: boolean
  /** A single value is text, as it was typed. A list or map keeps its numbers and booleans. */
  textOrData?: boolean
  /** Text that the server parses into these fields, which a plan shows as paths inside it. */
  sections?: string[]
  /** How two values are told apart, when not letter by letter. */
  compare?: 'set' | 'duration' | 'bytes' | 'trimmed' | 'hcl'
  /** The fields that identify an item of this list, whatever its position. `a.b` is one inside another. */
  itemKey?: string[]
  /** The fields by which a plan names an item of this list, where those are not `itemKey`. */
  itemName?: string[]
  /** The field beside this list whose text begins the name of each item. */
  itemPrefix?: string
}

/** The part of JSON Schema that we act on. */
export interface Shape extends Traits {
  type?: string | string[]
  description?: string
  properties?: Record<string, Shape>
  required?: string[]
  additionalProperties?: Shape | boolean
  items?: Shape
  enum?: unknown[]
  default?: unknown
}

declare module 'zod' {
  interface GlobalMeta extends Traits {}
}

export const shapeOf = memoize((schema: z.ZodType) => z.toJSONSchema(schema, { io: 'input' }) as Shape)

export function childShape(shape: Shape | undefined, step: string | number): Shape | undefined {
  if (typeof step === 'number') return shape?.items
  const rest = shape?.additionalProperties
  return own(shape?.properties, step) ?? (typeof rest === 'object' ? rest : undefined)
}

/** The names of the traits that a shape has, at any depth. */
const traitsIn = memoize((shape: Shape): Set<string> => {
  const inner = [shape.items, shape.additionalProperties, ...Object.values(shape.properties ?? {})]
  return new Set([
    ...Object.keys(shape),
    ...inner.flatMap((one) => (typeof one === 'object' ? [...traitsIn(one)] : [])),
  ])
})

/** The places in `value` that have a trait and are not empty. */
export function placesWith(trait: 'secret' | 'writeOnly', shape: Shape | undefined, value: unknown): Path[] {
  if (!shape || !traitsIn(shape).has(trait) || value === undefined || value === null || value === '') return []
  if (shape[trait]) return [[]]
  const items = Array.isArray(value) ? [...value.entries()] : isPlainObject(value) ? Object.entries(value) : []
  return items.flatMap(([step, item]) =>
    placesWith(trait, childShape(shape, step), item).map((rest) => [step, ...rest]),
  )
}

/** Puts each map that stands for a list into one. */
export function asLists(shape: Shape | undefined, value: unknown): unknown {
  if (!shape || !traitsIn(shape).has('takesOne')) return value
  const listed = shape.takesOne && isPlainObject(value) ? [value] : value
  return mapChildren(listed, (item, step) => asLists(childShape(shape, step), item))
}

/** The names of the fields that are accepted. */
export const fieldsOf = memoize((shape: Shape): string[] =>
  Object.entries(shape.properties ?? {}).flatMap(([name, field]) => (field.refused ? [] : name)),
)

/** Those that a document can read too. */
export function readableFields(shape: Shape): string[] {
  return fieldsOf(shape).filter((name) => !shape.properties?.[name]?.internal)
}

/** A field that users may know from elsewhere, with the reason why it is not taken here. */
export function refused(reason: string): z.ZodOptional<z.ZodNever> {
  return z.never().optional().meta({ refused: reason })
}
