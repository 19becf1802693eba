import { Webhook } from 'standardwebhooks'
import type { Change, RequestRecord, Status } from '../core/model/record.ts'
import type { RolloutRecord } from '../core/model/rollout.ts'
import { messageOf, StackhandError } from '../core/util/errors.ts'

export type Callback = { timestamp: string } & (
  | { type: `request.${Exclude<Status, 'queued' | 'running'>}`; data: RequestRecord }
  | { type: `rollout.${Exclude<Status, 'queued' | 'running'>}`; data: RolloutRecord }
  | { type: `stack.${string}`; data: { stack: string; changes?: Change[]; [field: string]: unknown } }
)

/**
 * Gives the callback if `secret` signed it in the last five minutes, and otherwise throws `unauthorized`.
 * `body` must be as it came, not parsed. `headers` may be those of `fetch` or of `node:http`.
 */
export function verifyCallback(
  secret: string,
  body: string | Uint8Array,
  headers: Headers | Record<string, string | string[] | undefined>,
): Callback {
  if (!/^whsec_[A-Za-z0-9+/]+={0,2}$/.test(secret ?? '')) {
    throw new StackhandError(
      'invalid_config',
      'the secret must be STACKHAND_CALLBACK_SECRET, which starts with "whsec_"',
    )
  }
  if (typeof body !== 'string' && !ArrayBuffer.isView(body)) {
    throw new StackhandError('bad_request', 'the body must be the text or bytes as they came, not parsed')
  }
  const plain = Symbol.iterator in headers ? Object.fromEntries(headers as Headers) : headers
  try {
    const text = typeof body === 'string' ? body : new TextDecoder().decode(body)
    return new Webhook(secret).verify(text, plain as Record<string, string>) as Callback
  } catch (error) {
    throw new StackhandError('unauthorized', `this is not a callback of stackhand: ${messageOf(error)}`)
  }
}
