import { Access } from '../../core/access/access.ts'
import { auditingDenial } from '../../core/access/caller.ts'
import type { Source } from '../../core/config/hooks.ts'
import { statusOf } from '../../core/error-codes.ts'
import { hasCode, StackhandError } from '../../core/errors.ts'
import { type Mapped, mapPayload, principalOfSource } from '../../core/hooks/mapping.ts'
import { payloadsOf } from '../../core/hooks/payload.ts'
import { submit } from '../../stacks/intake.ts'
import type { Delivery } from './delivery.ts'

interface Result {
  outcome: 'accepted' | 'duplicate' | 'ignored' | 'refused'
  request?: string
  reason?: string
  error?: StackhandError
}

/** Turns a verified delivery of a configured sender into requests. */
export async function receiveFromSource(delivery: Delivery, source: Source): Promise<Response> {
  const results: Result[] = []
  for (const payload of payloadsOf(delivery.bytes, delivery.headers, source)) {
    for (const mapped of mapPayload(source, payload)) {
      const { error, ...result } = await carryOut(delivery, source, mapped).catch(asRefusal)
      const stack = 'request' in mapped && mapped.request.stack
      await delivery.note({ ...result, event: typeof stack === 'string' ? stack : undefined })
      results.push({ ...result, error })
    }
  }
  return answer(results)
}

async function carryOut({ name, config, store }: Delivery, source: Source, mapped: Mapped): Promise<Result> {
  if ('ignored' in mapped) return { outcome: 'ignored', reason: mapped.ignored }
  if ('error' in mapped) throw mapped.error
  const access = new Access(principalOfSource(name, source), config)
  const earlier = await store.admission.earlier(access.principal, { key: mapped.key, body: '' })
  if (earlier) return { outcome: 'duplicate', request: earlier }
  const parse = () => ({ value: mapped.request, lineOf: () => undefined })
  const request = await auditingDenial({ store, config, access, channel: 'hook' }, { operation: name }, () =>
    submit(config, store, { parse, access, channel: 'hook', once: mapped.key }),
  )
  return { outcome: 'accepted', request }
}

function asRefusal(error: unknown): Result {
  if (!(error instanceof StackhandError) || error.code === 'unavailable') throw error
  return { outcome: 'refused', reason: error.message, error }
}

function answer(all: Result[]): Response {
  const results = all.map(({ error: _, ...result }) => result)
  const errors = all.flatMap(({ error }) => error ?? [])
  const passing = errors.find((error) => hasCode(error, 'rate_limited', 'queue_full'))
  const error = passing ?? (all.some(({ request }) => request) ? undefined : errors[0])
  if (!error)
    return Response.json({ results }, { status: all.some(({ outcome }) => outcome === 'accepted') ? 202 : 200 })
  const { code, message, problems, retryAfter } = error
  // Alertmanager tries again after a 5xx, but takes a 429 as final.
  const init = passing ? { status: 503, headers: { 'retry-after': String(retryAfter) } } : { status: statusOf(code) }
  return Response.json({ error: { code, message, problems }, results }, init)
}
