import { createHmac } from 'node:crypto'
import { SpanKind } from '@opentelemetry/api'
import { Agent, request } from 'undici'
import { allowedBy } from '../../core/config/allow-list.ts'
import { routesFor } from '../../core/config/notify.ts'
import type { Config } from '../../core/config/schema.ts'
import { series } from '../../core/telemetry/metrics.ts'
import { currentTraceparent, describeSpan, failSpan, inTrace } from '../../core/telemetry/trace.ts'
import { milliseconds, parseDuration } from '../../core/util/duration.ts'
import { messageOf, StackhandError } from '../../core/util/errors.ts'
import { retryAfter } from '../../core/util/retry-after.ts'
import { customRoutesTo, renderBody } from '../../integrations/webhook/message.ts'
import type { Delivery, Prepared } from '../../store/outbox/deliveries.ts'
import { CallSlots, MOST_CALLS } from './call-slots.ts'
import type { OutboxContext } from './sync-runner.ts'

const KEPT_ATTEMPTS = 50
/** A receiver that keeps up frees a slot much sooner than the queue would try again. */
const SLOT_WAIT_MS = 100

interface Result {
  status: number | null
  error: string | null
  /** No later attempt could do better. */
  final?: boolean
  retryAfterMs?: number
}

type Signer = (id: string, timestamp: string, body: string) => string

/** Standard Webhooks' own library hashes in JavaScript, which takes many times as long. */
export function signerFor(secret: string | undefined): Signer {
  const bytes = /^whsec_[A-Za-z0-9+/]+={0,2}$/.test(secret ?? '')
    ? Buffer.from(secret?.slice(6) ?? '', 'base64')
    : undefined
  if (bytes && bytes.length >= 24)
    return (...parts) => `v1,${createHmac('sha256', bytes).update(parts.join('.')).digest('base64')}`
  const fault = secret ? 'must be "whsec_" and at least 24 bytes in base64' : 'is not set, and callbacks are allowed'
  const advice = 'make one with: echo "whsec_$(openssl rand -base64 32)"'
  throw new StackhandError('invalid_config', `STACKHAND_CALLBACK_SECRET ${fault}; ${advice}`)
}

/** Sends callbacks as Standard Webhooks. */
export class WebhookSender {
  /** Enough for every allow-list entry to use its whole share at once. */
  readonly concurrency: number
  private readonly settings: Config['callbacks']
  private readonly context: Omit<OutboxContext, 'registry'>
  private readonly signer: Signer | undefined
  private readonly agent = new Agent()
  private readonly slots = new CallSlots()

  constructor(context: Omit<OutboxContext, 'registry'>, secret: string | undefined) {
    this.context = context
    this.settings = context.config.callbacks
    this.signer = this.settings.allow.length > 0 ? signerFor(secret) : undefined
    this.concurrency = MOST_CALLS.entry * this.settings.allow.length + 4
  }

  /** Makes one attempt, or says that the receiver has no free slot. */
  async deliver(id: string, due: number): Promise<'done' | 'busy'> {
    const { deliveries } = this.context.store
    const delivery = await deliveries.get(id)
    if (!delivery) await deliveries.drop(id)
    // It has been delivered or asked for again since this attempt was scheduled.
    if (!delivery || (delivery.due !== due && !(await deliveries.wasHeldUntil(id, due)))) return 'done'
    const { earlier, hasLater } = await deliveries.neighbours(delivery)
    if (hasLater && delivery.failures > 0) {
      this.context.log('info', 'callback superseded', { delivery: id, type: delivery.type })
      await deliveries.update(id, (now) => ({ ...now, status: 'failed', due: null }))
      return 'done'
    }
    // One that is due may be on its way. One that waits for a retry will be dropped.
    if (earlier.some((one) => one.due !== null && one.due <= Date.now())) return 'busy'
    return this.attempt(delivery)
  }

  /** The same for a request's own callback, which this worker has just stored and which belongs to no series. */
  async deliverHeld(held: Prepared): Promise<'done' | 'busy'> {
    return this.attempt(await this.context.store.deliveries.contentOf(held), held.sealed)
  }

  async close(): Promise<void> {
    await this.agent.destroy()
  }

  private async attempt(delivery: Delivery, sealed?: string): Promise<'done' | 'busy'> {
    const entry = allowedBy(this.settings.allow, delivery.url)
    const free = entry === undefined ? () => {} : await this.slots.takeWithin(entry, delivery.url, SLOT_WAIT_MS)
    if (!free) return 'busy'
    const at = new Date().toISOString()
    const result = await inTrace('callback', delivery.trace, { kind: SpanKind.CLIENT }, async () =>
      this.noted(delivery, await this.send(delivery, entry !== undefined)),
    ).finally(free)
    const after = (now: Delivery): Delivery => this.after(now, at, result, now.due !== delivery.due)
    await this.context.store.deliveries.update(delivery.id, after, sealed)
    return 'done'
  }

  private noted({ id, type, url, body, failures }: Delivery, result: Result): Result {
    const { status, error, final } = result
    const outcome =
      error === null ? 'delivered' : final || failures >= this.settings.retry.length ? 'failed' : 'retrying'
    const { id: request, stack } = JSON.parse(body).data ?? {}
    // Only the host: a receiver's path is often its secret.
    const host = URL.parse(url)?.hostname
    const fields = { request, stack, delivery: id, type, host, status, error: error ?? undefined }
    this.context.log(error === null ? 'info' : 'warn', `callback ${outcome}`, fields)
    this.context.store.metrics.add({ [series('callback_attempts_total', { outcome })]: 1 })
    describeSpan({ 'stackhand.event': type, 'server.address': host, 'http.response.status_code': status ?? undefined })
    if (error !== null) failSpan(String(status ?? 'no_answer'))
    return result
  }

  /** The callback as it was stored, or what its notify route makes of it. */
  private contentOf({ url, body, route: place }: Delivery): { body: string; headers?: Record<string, string> } {
    if (place === undefined) return { body }
    const [{ notify, publicUrl }, event] = [this.context.config, JSON.parse(body)]
    const route = customRoutesTo(url, notify)[place]
    if (!route || routesFor([route], event.type, event.data).length === 0) {
      throw new Error("its notify route is not in this worker's config")
    }
    return { body: renderBody(route, event, publicUrl), headers: Object.fromEntries(new Headers(route.headers)) }
  }

  private async send(delivery: Delivery, allowed: boolean): Promise<Result> {
    const { id, url } = delivery
    if (!allowed || !this.signer) return { status: null, error: 'the URL is not under callbacks.allow', final: true }
    const timestamp = String(Math.floor(Date.now() / 1000))
    const signal = AbortSignal.timeout(milliseconds(this.settings.timeout))
    try {
      const { body, headers: own } = this.contentOf(delivery)
      // This client follows no redirect.
      const response = await request(new URL(url), {
        method: 'POST',
        dispatcher: this.agent,
        signal,
        body,
        headers: {
          'content-type': 'application/json',
          'user-agent': 'stackhand',
          traceparent: currentTraceparent(),
          ...own,
          'webhook-id': id,
          'webhook-timestamp': timestamp,
          'webhook-signature': this.signer(id, timestamp, body),
        },
      })
      await response.body.dump().catch(() => {})
      const { statusCode: status, headers } = response
      if (status < 300) return { status, error: null }
      const error = status < 400 ? `answered ${status}, and redirects are not followed` : `answered ${status}`
      return { status, error, final: status === 410, retryAfterMs: retryAfter(String(headers['retry-after'])) }
    } catch (error) {
      const reason = messageOf(error) || String((error as { code?: string }).code)
      return { status: null, error: signal.aborted ? `no answer within ${this.settings.timeout}` : reason }
    }
  }

  private after(delivery: Delivery, at: string, result: Result, askedAgain: boolean): Delivery {
    const { status, error, final, retryAfterMs = 0 } = result
    const attempts = [...delivery.attempts, { at, status, error }].slice(-KEPT_ATTEMPTS)
    if (askedAgain) return { ...delivery, attempts }
    if (error === null) return { ...delivery, attempts, status: 'delivered', due: null }
    const pause = final ? undefined : this.settings.retry[delivery.failures]
    if (pause === undefined) return { ...delivery, attempts, status: 'failed', due: null }
    const wait = Math.max(parseDuration(pause) * (1 + Math.random() / 10), retryAfterMs)
    return { ...delivery, attempts, failures: delivery.failures + 1, due: Math.ceil(Date.now() + wait) }
  }
}
