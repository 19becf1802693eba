import { inTrace } from '../../core/telemetry/trace.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { hasCode, messageOf } from '../../core/util/errors.ts'
import { LONGEST_RETRY_AFTER_MS } from '../../core/util/retry-after.ts'
import { ServiceError } from '../../core/util/service-error.ts'
import { type Handler, Postponed, SLOTS_PER_SERVICE } from '../../integrations/common/sync-context.ts'
import type { Release, Taken } from '../../store/outbox/sync-tasks.ts'
import { integrationOf } from '../../store/outbox/sync-tasks.ts'
import type { WorkerContext } from '../context.ts'

export type OutboxContext = Pick<WorkerContext, 'config' | 'registry' | 'store' | 'log'>

/** Runs the sync tasks of one integration. */
export class SyncRunner<State extends object = object, Event = unknown> {
  private readonly service: string
  private readonly handle: Handler<State, Event>
  private readonly context: OutboxContext
  private running = 0
  /** A rate limit that a handler passes on is the app's and not one task's, so the others wait too. */
  private quietUntil = 0

  constructor(service: string, handle: Handler<State, Event>, context: OutboxContext) {
    this.service = service
    this.handle = handle
    this.context = context
  }

  owns(id: string): boolean {
    return integrationOf(id) === this.service
  }

  async run(id: string, due: number): Promise<'done' | 'busy'> {
    if (this.running >= SLOTS_PER_SERVICE) return 'busy'
    const { config, store } = this.context
    const leaseMs = milliseconds(config.limits.lease)
    let renewing: NodeJS.Timeout | undefined
    this.running++
    try {
      const taken = await store.syncTasks.take<State, Event>(id, due, leaseMs)
      if (!taken) return 'done'
      renewing = setInterval(() => store.leases.renew(taken.lease, leaseMs).catch(() => {}), leaseMs / 4)
      const release = taken.trace
        ? inTrace(this.service, taken.trace, {}, () => this.attempt(taken))
        : this.attempt(taken)
      await store.syncTasks.release(taken.lease, await release)
    } catch (error) {
      if (!hasCode(error, 'lease_lost')) throw error
    } finally {
      clearInterval(renewing)
      this.running--
    }
    return 'done'
  }

  private async attempt({ lease, state, inbox, failures }: Taken<State, Event>): Promise<Release> {
    const { config, registry, store } = this.context
    const quietMs = this.quietUntil - Date.now()
    if (quietMs > 0) return { failures, retryMs: quietMs, quietMs }
    try {
      const save = (progress = {}): Promise<void> => store.syncTasks.save(lease, state, progress)
      const result = await this.handle({ config, registry, store, lease, state, inbox, failures, save })
      return { failures: 0, forget: result === 'over' }
    } catch (error) {
      if (hasCode(error, 'lease_lost')) throw error
      return this.after(error, failures)
    }
  }

  private async after(error: unknown, failures: number): Promise<Release> {
    const { config, store, log } = this.context
    if (error instanceof Postponed) {
      if (error.message) log('warn', `${error.message}; waiting ${Math.ceil(error.ms / 1000)} s`)
      return { failures, retryMs: error.ms }
    }
    const { final = false, retryAfterMs, downForMs = 0 } = error instanceof ServiceError ? error : {}
    if (retryAfterMs !== undefined) {
      const quietMs = Math.ceil(Math.min(Math.max(retryAfterMs, 1000), LONGEST_RETRY_AFTER_MS))
      this.quietUntil = Date.now() + quietMs
      log('warn', `${messageOf(error)}; waiting ${Math.ceil(quietMs / 1000)} s`)
      return { failures, retryMs: quietMs, quietMs }
    }
    const pause = final ? undefined : config.callbacks.retry[failures]
    const retryMs = Math.max(milliseconds(pause ?? '0'), downForMs)
    const reason = `${messageOf(error)}; ${pause === undefined ? 'giving up' : `trying again in ${Math.ceil(retryMs / 1000)} s`}`
    log('warn', reason)
    await store.receipts.add({ source: this.service, outcome: 'undelivered', reason })
    return pause === undefined ? { failures: 0 } : { failures: failures + 1, retryMs }
  }
}
