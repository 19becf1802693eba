import { createHash } from 'node:crypto'
import type { Source } from '../../core/config/hooks.ts'
import { decodeText } from '../../core/input/decode.ts'
import { USUAL_DOCUMENT } from '../../core/input/limits.ts'
import { badRequest } from '../../core/util/errors.ts'
import { isPlainObject, type Properties, parseExactly } from '../../core/util/json.ts'

/** One event of a delivery. */
export interface Payload {
  /** The same when it is delivered again. */
  id: string
  /** Its sender gave it that. Otherwise it is the body's hash. */
  hasId: boolean
  data: unknown
  /** A CloudEvent's attributes. */
  event: Properties
  headers: Record<string, string>
}

const CREDENTIALS = ['authorization', 'proxy-authorization', 'cookie', 'x-gitlab-token']

export function hashOf(content: Uint8Array | string): string {
  return createHash('sha256').update(content).digest('hex')
}

/** The events in a delivery: one, unless it is a batch of CloudEvents. */
export function payloadsOf(bytes: Uint8Array, sent: Headers, { scheme }: Pick<Source, 'scheme'>): Payload[] {
  const headers = Object.fromEntries([...sent].filter(([name]) => !CREDENTIALS.includes(name)))
  const type = headers['content-type']?.toLowerCase() ?? ''
  const isBinary = headers['ce-specversion'] !== undefined
  const body = isBinary ? dataOf(bytes, type) : parseBody(bytes)
  const isBatch = type.startsWith('application/cloudevents-batch')
  if (isBatch || type.startsWith('application/cloudevents') || (!isBinary && isCloudEvent(body))) {
    const events = isBatch && Array.isArray(body) ? body : [body]
    return events.map((event) => ({ ...structured(event), headers }))
  }
  const event = isBinary ? attributesIn(headers) : {}
  // Whoever has seen a delivery can send it again with other headers, unless its signature covers them.
  const trusted = scheme === 'hmac' ? undefined : isBinary ? idOf(event) : headers['idempotency-key']
  const id = scheme === 'standard' ? headers['webhook-id'] : trusted
  return [{ id: id || hashOf(bytes), hasId: Boolean(id), data: body, event, headers }]
}

/** JSON or a form, told by the content, since senders often get `Content-Type` wrong. */
export function parseBody(bytes: Uint8Array): unknown {
  const text = decodeText(bytes).trim()
  if (text === '') throw badRequest('the body is empty; send JSON or a form')
  if (/^[[{]/.test(text)) return parseJson(text)
  if (!/^[^\s=]+=/.test(text)) throw badRequest('the body is neither JSON nor a form')
  const form = Object.fromEntries(new URLSearchParams(text))
  return Object.keys(form).length === 1 && /^\s*[[{]/.test(form.payload ?? '') ? parseJson(form.payload ?? '') : form
}

function parseJson(text: string): unknown {
  let value: unknown
  try {
    value = parseExactly(text, BigInt)
  } catch {
    // The parser's message quotes the text, which may hold a secret.
    throw badRequest('the body is not valid JSON')
  }
  if (isDeeperThan(USUAL_DOCUMENT.nesting, value)) {
    throw badRequest(`the body is nested more than ${USUAL_DOCUMENT.nesting} levels deep`)
  }
  return value
}

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false
  return levels === 0 || Object.values(value).some((item) => isDeeperThan(levels - 1, item))
}

function isCloudEvent(body: unknown): boolean {
  return isPlainObject(body) && body.specversion === '1.0'
}

function structured(whole: unknown): Omit<Payload, 'headers'> {
  const { data = null, data_base64: encoded, ...event } = isPlainObject(whole) ? whole : {}
  const decoded = typeof encoded === 'string' ? Buffer.from(encoded, 'base64') : undefined
  return {
    id: idOf(event),
    hasId: true,
    event,
    data: decoded ? dataOf(decoded, String(event.datacontenttype ?? '')) : data,
  }
}

function dataOf(bytes: Uint8Array, type: string): unknown {
  if (bytes.length === 0) return null
  if (type.includes('json')) return parseJson(decodeText(bytes))
  return type === '' || type.includes('form') ? parseBody(bytes) : decodeText(bytes)
}

function attributesIn(headers: Record<string, string>): Properties {
  const named = Object.entries(headers).filter(([name]) => name.startsWith('ce-'))
  try {
    return Object.fromEntries(named.map(([name, value]) => [name.slice(3), decodeURIComponent(value)]))
  } catch {
    throw badRequest('a ce- header is not percent-encoded properly')
  }
}

function idOf(event: Properties): string {
  const missing = ['specversion', 'id', 'source', 'type'].find(
    (name) => typeof event[name] !== 'string' || !event[name],
  )
  if (missing) throw badRequest(`the CloudEvent has no "${missing}"`)
  if (event.specversion !== '1.0') throw badRequest('only CloudEvents 1.0 are understood')
  return JSON.stringify([event.source, event.id])
}
