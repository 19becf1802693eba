import { filterValues, isPlainObject, mapValues, own, type Properties, sameJson } from '../../core/util/json.ts'
import { settleScalars, Unknown } from '../provider/values.ts'
import type { Field, Fields, ValueType } from './schema.ts'

// Attributes are held as in Terraform's state files: each is present, and a dynamic one is `{ type, value }`.

/** Maps what is directly inside a list, set, map, tuple or object. An object gets exactly the attributes of its type. */
export function mapInside(type: ValueType, value: unknown, map: (type: ValueType, item: unknown) => unknown): unknown {
  if (typeof type === 'string' || (!Array.isArray(value) && !isPlainObject(value))) return value
  const [kind, inner] = type
  if (kind === 'object') return mapValues(inner, (one, name) => map(one, own(value as Properties, name) ?? null))
  if (kind === 'tuple') return inner.map((one, index) => map(one, (value as unknown[])[index] ?? null))
  return Array.isArray(value) ? value.map((item) => map(inner, item)) : mapValues(value, (item) => map(inner, item))
}

/** Maps each object of a nested block or attribute. `step` is its index or key, if there can be several. */
function mapNested({ nesting }: Field, value: unknown, map: (item: Properties, step?: string | number) => unknown) {
  const each = (item: unknown, step?: string | number): unknown => (isPlainObject(item) ? map(item, step) : item)
  if (Array.isArray(value)) return value.map(each)
  return nesting === 'map' && isPlainObject(value) ? mapValues(value, each) : each(value)
}

/** A document's properties as the configuration that Terraform would send. */
export function toConfig(fields: Fields, inputs: Properties): Properties {
  return mapValues(fields, (field, name) => {
    const value = own(inputs, name) ?? emptyOf(field)
    if (field.type) return withTypes(field.type, value)
    return mapNested(field, value, (item) => toConfig(field.fields ?? {}, item))
  })
}

function emptyOf({ isBlock, nesting }: Field): unknown {
  if (!isBlock || nesting === 'single') return null
  return nesting === 'list' || nesting === 'set' ? [] : {}
}

function withTypes(type: ValueType, value: unknown): unknown {
  if (type !== 'dynamic' || value === null || value instanceof Unknown) return mapInside(type, value, withTypes)
  const settled = settleScalars(value)
  return { type: inferType(settled), value: settled }
}

function inferType(value: unknown): ValueType {
  if (Array.isArray(value)) return ['tuple', value.map(inferType)]
  if (isPlainObject(value)) return ['object', mapValues(value, inferType)]
  return typeof value === 'boolean' ? 'bool' : typeof value === 'number' ? 'number' : 'string'
}

/** A value as a document would write it: without types, and without the attributes that are null. */
export function toPlain(type: ValueType, value: unknown): unknown {
  if (type === 'dynamic' && isPlainObject(value)) return value.value
  const plain = mapInside(type, value, toPlain)
  const isObject = type[0] === 'object' && isPlainObject(plain)
  return isObject ? filterValues(plain, (item) => item !== null) : plain
}

/** What a provider's plan starts from: the configuration, with what the provider has computed for the rest. */
export function propose(fields: Fields, prior: unknown, config: Properties): Properties {
  return mapValues(fields, (field, name) => {
    const [before, wanted] = [isPlainObject(prior) ? (prior[name] ?? null) : null, config[name]]
    if (field.writeOnly) return null
    if (wanted === null) return field.computed ? before : null
    const inner = field.fields
    if (!inner) return wanted
    return mapNested(field, wanted, (item, step) => {
      // The items of a set have no position, so one is the same only if nothing in it would change.
      const isSame = (other: unknown): boolean => sameJson(propose(inner, other, item), other)
      if (field.nesting === 'set') return propose(inner, Array.isArray(before) && before.find(isSame), item)
      return propose(inner, step === undefined ? before : (before as Properties | null)?.[step], item)
    })
  })
}
