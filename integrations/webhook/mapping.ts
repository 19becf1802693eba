import type { Source } from '../../core/config/hooks.ts'
import { suggest } from '../../core/input/suggest.ts'
import {
  type Expressions,
  type Field,
  GIVES,
  type MappingInput,
  parsed,
  usesCurrent,
} from '../../core/model/hook-mapping.ts'
import type { Principal } from '../../core/model/identity.ts'
import { operationSchema } from '../../core/model/operation.ts'
import { firstLine, forCel } from '../../core/model/policy.ts'
import { stackExpression } from '../../core/model/stack-expression.ts'
import { StackhandError } from '../../core/util/errors.ts'
import {
  canonicalJson,
  isPlainObject,
  type Json,
  mapValues,
  type Properties,
  parseExactly,
  rawNumber,
} from '../../core/util/json.ts'
import type { Payload } from './payload.ts'

/** One event, or one item of it. */
export interface Item {
  expressions: Expressions
  payload: Payload
  /** What the expressions see, apart from `current`. */
  facts: Properties
  /** Its place in what `each` gives. */
  index?: number
}

type Unmapped = { ignored: string } | { error: StackhandError }

/** What an item comes to. With both `ignored` and a request, it is ignored only as long as `current` stays as it is. */
export type Mapped = Unmapped | { request: Record<string, Json>; key: string; usesCurrent: boolean; ignored?: string }

/** A sender fills in values. It never brings a document of its own, a callback, or a way past approval. */
const FIELDS = [
  'stack',
  'target',
  'action',
  'template',
  'parameters',
  'set',
  'replace',
  'ttl',
  'reason',
  'revision',
  'onFailure',
  'notBefore',
  'notAfter',
  ...Object.keys(operationSchema.shape),
]
const MOST_REQUESTS = 100
const WHEN_IS_FALSE = '"when" is false'

/** No token or person can have this name. */
export function principalOfSource(name: string, { role, groups }: Source): Principal {
  return { name: `hook:${name}`, roles: [role], groups }
}

export function itemsOf({ each, when, key, request }: Expressions, payload: Payload): (Item | Unmapped)[] {
  const expressions = { each, when, key, request }
  const data = forCel(payload.data)
  const facts = { payload: data, item: data, event: forCel(payload.event), headers: payload.headers }
  if (!each) return [{ expressions, facts, payload }]
  return [
    attempt(() => {
      const items = evaluate(expressions, 'each', facts)
      if (!Array.isArray(items)) throw wrongType('each')
      if (items.length === 0) return { ignored: '"each" gives no item' }
      return items.map((item, index) => ({ expressions, facts: { ...facts, item }, payload, index }))
    }),
  ].flat()
}

export function inputOf({ expressions, index, payload }: Item): MappingInput {
  const whole = (_: string, value: unknown): unknown => (typeof value === 'bigint' ? rawNumber(String(value)) : value)
  return { expressions, index, payload: JSON.stringify(payload, whole) }
}

export function mapInput({ expressions, index = 0, payload }: MappingInput, current: Properties): Mapped {
  const item = itemsOf(expressions, parseExactly(payload, BigInt) as Payload)[index] ?? { ignored: 'the item is gone' }
  return 'facts' in item ? mapItem(item, current) : item
}

/** The stack whose values an item needs as `current`, if it needs any and names one. */
export function stackOf({ expressions: { when, request }, facts }: Item): string | undefined {
  if (!usesCurrent(request) && !(when && usesCurrent(when))) return undefined
  const expression = stackExpression(parsed(request).ast)
  // An item that `when` drops need not name any.
  const name = attempt(() => evaluate({ request: expression }, 'request', facts))
  return typeof name === 'string' ? name : undefined
}

/** One item that cannot be mapped holds up no other. */
export function mapItem(item: Item, current: Properties): Mapped {
  const { expressions, facts, payload, index } = item
  let isRead = false
  const context = {
    ...facts,
    get current() {
      isRead = true
      return forCel(current)
    },
  }
  const ask = (): Mapped => {
    const request = requestOf(expressions, context)
    if (isRead && request.stack !== stackOf(item)) throw invalid('"request" has to name its stack without "current"')
    const id = index === undefined ? payload.id : `${payload.id} ${index}`
    const key = expressions.key ? canonicalJson(toJson(evaluate(expressions, 'key', context))) : id
    return { request, key, usesCurrent: isRead }
  }
  const mapped = attempt((): Mapped => {
    const passes = expressions.when ? evaluate(expressions, 'when', context) : true
    if (typeof passes !== 'boolean') throw wrongType('when')
    if (passes) return ask()
    const later = isRead && attempt(ask)
    return { ...(later && 'key' in later && later), ignored: WHEN_IS_FALSE }
  })
  if (!('error' in mapped) || !isRead) return mapped
  const names =
    Object.keys(current).join(', ') || 'nothing: the stack is not there, or has no value that this hook may see'
  return { error: invalid(`${mapped.error.message}; "current" has ${names}`) }
}

export function requireFewEnough(requests: number): void {
  if (requests <= MOST_REQUESTS) return
  throw invalid(
    `this delivery would make ${requests} requests, and ${MOST_REQUESTS} is the most; drop more with "when"`,
  )
}

function requestOf(expressions: Expressions, context: Properties): Record<string, Json> {
  const request = toJson(evaluate(expressions, 'request', context))
  if (!isPlainObject(request)) throw wrongType('request')
  const stray = Object.keys(request).find((field) => !FIELDS.includes(field))
  if (stray === undefined) return request
  throw invalid(`"request" gives the field "${stray}", which a hook cannot send${suggest(stray, FIELDS)}`)
}

function evaluate(expressions: Partial<Record<Field, string>>, field: Field, context: Properties): unknown {
  try {
    return parsed(expressions[field] ?? '')(context)
  } catch (error) {
    throw invalid(`"${field}" failed on this payload: ${firstLine(error)}`)
  }
}

export function toJson(value: unknown): Json {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value)
  if (Array.isArray(value)) return value.map(toJson)
  if (value instanceof Date) return value.toISOString()
  if (typeof value !== 'object' || value === null) return value as Json
  if (isPlainObject(value)) return mapValues(value, toJson)
  throw invalid('an expression gives bytes, a duration or an optional; convert it with string() or orValue()')
}

function attempt<Result>(map: () => Result): Result | { error: StackhandError } {
  try {
    return map()
  } catch (error) {
    if (error instanceof StackhandError) return { error }
    throw error
  }
}

const invalid = (message: string): StackhandError => new StackhandError('invalid_document', message)
const wrongType = (field: Field): StackhandError => invalid(`"${field}" has to give ${GIVES[field][1]}`)
