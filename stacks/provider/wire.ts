import type { z } from 'zod'
import { childShape, fieldsOf, type Shape, shapeOf } from '../../core/input/shape.ts'
import { parseDuration } from '../../core/util/duration.ts'
import { isPlainObject, mapValues, type Properties } from '../../core/util/json.ts'

/** A server's name for each field: as text, or with the names inside it. Fields that are not listed stay with us. */
export interface WireNames {
  [field: string]: string | [string, WireNames]
}

/** The names that Go gives to a schema's fields: with a capital, but for the `exceptions`, which hold at any depth. */
export function goNames(schema: z.ZodType, exceptions: Record<string, string> = {}): WireNames {
  function namesIn(shape: Shape): WireNames {
    const names = fieldsOf(shape).map((field) => {
      const name = exceptions[field] ?? field.replace(/^./, (first) => first.toUpperCase())
      const inner = itemOf(childShape(shape, field) ?? {})
      return [field, inner.properties ? [name, namesIn(inner)] : name]
    })
    return Object.fromEntries(names)
  }
  const itemOf = (shape: Shape): Shape => shape.items ?? shape
  return namesIn(itemOf(shapeOf(schema)))
}

/** For a server whose objects have the shape of our inputs, under other names. */
export function toWire(names: WireNames, shape: Shape | undefined, value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => toWire(names, shape?.items, item))
  if (!isPlainObject(value)) return undefined
  const fields = Object.entries(names).map(([field, name]) => {
    const [inner, item] = [childShape(shape, field), value[field]]
    if (typeof name !== 'string') return [name[0], toWire(name[1], inner, item)]
    return [name, inner?.compare === 'duration' && typeof item === 'string' ? goDuration(item) : item]
  })
  return Object.fromEntries(fields)
}

/** The way back. What the server leaves out or empty gets the field's default, unless that is more than nothing. */
export function fromWire<Inputs>(names: WireNames, shape: Shape | undefined, value: unknown): Inputs {
  if (Array.isArray(value)) return value.map((item) => fromWire(names, shape?.items, item)) as Inputs
  const object: Properties = isPlainObject(value) ? value : {}
  return mapValues(names, (name, field) => {
    const inner = childShape(shape, field)
    const item = object[typeof name === 'string' ? name : name[0]] ?? undefined
    if (typeof name === 'string') return item === undefined || item === '' ? nothingFor(inner) : item
    const hasFields = item !== undefined || isPlainObject(inner?.default)
    return hasFields ? fromWire(name[1], inner, item) : inner?.default
  }) as Inputs
}

/** Go knows no days. */
export function goDuration(text: string): string {
  return text.includes('d') ? `${parseDuration(text)}ms` : text
}

function nothingFor(shape: Shape | undefined): unknown {
  if (shape?.default === undefined) return undefined
  if (shape.compare === 'duration') return '0s'
  return { string: '', boolean: false, integer: 0, array: [], object: {} }[String(shape.type)]
}
