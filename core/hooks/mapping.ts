import { Environment } from '@marcbachmann/cel-js'
import type { Source } from '../config/hooks.ts'
import { StackhandError } from '../errors.ts'
import type { Principal } from '../identity.ts'
import { suggest } from '../input/suggest.ts'
import { canonicalJson, isPlainObject, type Json, mapValues, type Properties } from '../json.ts'
import { firstLine, forCel } from '../policy.ts'
import type { Payload } from './payload.ts'

type Field = 'each' | 'when' | 'key' | 'request'

/** What one event, or one item of it, comes to. */
export type Mapped = { ignored: string } | { error: StackhandError } | { request: Record<string, Json>; key: string }

/** A sender fills in values. It never brings a document of its own, a callback, or a way past approval. */
const FIELDS = ['stack', 'target', 'action', 'template', 'parameters', 'set', 'ttl', 'reason', 'revision', 'onFailure']
const MOST_ITEMS = 100

const GIVES: Record<Field, [type: string, words: string]> = {
  each: ['list', 'a list'],
  when: ['bool', 'true or false'],
  key: ['', 'any value'],
  request: ['map', 'a map such as { "stack": "shop", "set": { "image": payload.image } }'],
}

let environment: Environment | undefined

function cel(): Environment {
  environment ??= new Environment({ homogeneousAggregateLiterals: false, enableOptionalTypes: true })
    .registerVariable('payload', 'dyn')
    .registerVariable('item', 'dyn')
    .registerVariable('event', 'map')
    .registerVariable('headers', 'map')
  return environment
}

/** No token or person can have this name. */
export function principalOfSource(name: string, { role, groups }: Source): Principal {
  return { name: `hook:${name}`, roles: [role], groups }
}

export function faultInExpression(field: Field, text: string): string | undefined {
  const { valid, type = '', error } = cel().check(text)
  if (!valid) return firstLine(error)
  const [wanted, words] = GIVES[field]
  return type === 'dyn' || type.startsWith(wanted) ? undefined : `gives a ${type}, and has to give ${words}`
}

/** One item that cannot be mapped holds up no other. */
export function mapPayload(source: Source, { id, data, event, headers }: Payload): Mapped[] {
  const facts = forCel({ payload: data, item: data, event, headers }) as Properties
  return attempt(() => {
    if (!source.each) return [mapItem(source, facts, id)]
    const items = evaluate(source, 'each', facts)
    if (!Array.isArray(items)) throw wrongType('each')
    if (items.length > MOST_ITEMS) throw invalid(`"each" gives ${items.length} items, and ${MOST_ITEMS} is the most`)
    if (items.length === 0) return [{ ignored: '"each" gives no item' }]
    return items.flatMap((item, index) => attempt(() => [mapItem(source, { ...facts, item }, `${id} ${index}`)]))
  })
}

function mapItem(source: Source, facts: Properties, id: string): Mapped {
  const passes = source.when ? evaluate(source, 'when', facts) : true
  if (typeof passes !== 'boolean') throw wrongType('when')
  if (!passes) return { ignored: '"when" is false' }
  const request = toJson(evaluate(source, 'request', facts))
  if (!isPlainObject(request)) throw wrongType('request')
  const stray = Object.keys(request).find((field) => !FIELDS.includes(field))
  if (stray !== undefined) {
    throw invalid(`"request" gives the field "${stray}", which a hook cannot send${suggest(stray, FIELDS)}`)
  }
  return { request, key: source.key ? canonicalJson(toJson(evaluate(source, 'key', facts))) : id }
}

function evaluate(source: Source, field: Field, facts: Properties): unknown {
  try {
    return cel().evaluate(source[field] ?? '', facts)
  } catch (error) {
    throw invalid(`"${field}" failed on this payload: ${firstLine(error)}`)
  }
}

function toJson(value: unknown): Json {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value)
  if (Array.isArray(value)) return value.map(toJson)
  if (value instanceof Date) return value.toISOString()
  if (typeof value !== 'object' || value === null) return value as Json
  if (isPlainObject(value)) return mapValues(value, toJson)
  throw invalid('an expression gives bytes, a duration or an optional; convert it with string() or orValue()')
}

function attempt(map: () => Mapped[]): Mapped[] {
  try {
    return map()
  } catch (error) {
    if (error instanceof StackhandError) return [{ error }]
    throw error
  }
}

const invalid = (message: string): StackhandError => new StackhandError('invalid_document', message)
const wrongType = (field: Field): StackhandError => invalid(`"${field}" has to give ${GIVES[field][1]}`)
