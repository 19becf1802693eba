import { decode, ExtData, encode } from '@msgpack/msgpack'
import { canonicalJson, type Properties } from '../../../core/util/json.ts'
import { UNKNOWN, Unknown } from '../../../stacks/provider/values.ts'
import { type Fields, objectType, type ValueType } from '../../../stacks/terraform/schema.ts'
import { mapInside } from '../../../stacks/terraform/values.ts'

const UNKNOWN_VALUE = new ExtData(0, Uint8Array.of(0))

export function pack(fields: Fields, attributes: Properties | undefined): { msgpack: Uint8Array } {
  return { msgpack: encode(toWire(objectType(fields), attributes ?? null)) }
}

export function unpack(fields: Fields, value: { msgpack?: Uint8Array } | undefined): Properties | undefined {
  if (!value?.msgpack?.length) return undefined
  return (fromWire(objectType(fields), decode(value.msgpack, { useBigInt64: true })) as Properties | null) ?? undefined
}

function toWire(type: ValueType, value: unknown): unknown {
  if (value instanceof Unknown) return UNKNOWN_VALUE
  if (type !== 'dynamic' || value === null) return mapInside(type, value, toWire)
  const typed = value as { type: ValueType; value: unknown }
  return [Buffer.from(JSON.stringify(typed.type)), toWire(typed.type, typed.value)]
}

function fromWire(type: ValueType, value: unknown): unknown {
  if (value instanceof ExtData) return UNKNOWN
  // A number that JavaScript would round is kept as its digits, which providers take too.
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value)
  if (type === 'dynamic' && Array.isArray(value)) {
    const actual = JSON.parse(Buffer.from(value[0]).toString())
    return { type: actual, value: fromWire(actual, value[1]) }
  }
  const inside = mapInside(type, value, fromWire)
  return type[0] === 'set' && Array.isArray(inside) ? inOneOrder(inside) : inside
}

/** So that equal sets are equal lists. */
function inOneOrder(items: unknown[]): unknown[] {
  const keyed = items.map((item) => ({ item, key: canonicalJson(item) }))
  return keyed.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ item }) => item)
}
