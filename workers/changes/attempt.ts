import { hostname } from 'node:os'
import type { Config } from '../../core/config/schema.ts'
import { parseDuration } from '../../core/duration.ts'
import { asStackhandError, hasCode, StackhandError } from '../../core/errors.ts'
import { demand, withListedRoles } from '../../core/identity.ts'
import type { Log } from '../../core/log.ts'
import type { Status } from '../../core/record.ts'
import type { Lease } from '../../core/store/database.ts'
import { NO_OUTCOME } from '../../core/store/requests.ts'
import type { Store } from '../../core/store/store.ts'
import type { RunnerPool } from '../engine/runner-pool.ts'
import type { Target } from '../targets/target.ts'
import { PERFORM } from './actions.ts'
import { withEarlierChanges } from './earlier-attempts.ts'
import { OpenStack, type Storage } from './open-stack.ts'
import { type Run, startRun } from './run.ts'
import type { Begun } from './work.ts'

export interface Workshop extends Storage {
  config: Config
  store: Store
  pool: RunnerPool
  log: Log
}

/** A request that takes its worker down each time must not do so for ever. */
const MAX_ATTEMPTS = 8

/** Runs a request if it is its turn. If this throws, the lease runs out and the request is tried again. */
export async function attemptRequest(workshop: Workshop, target: Target, id: string): Promise<void> {
  const { store, config, log } = workshop
  const leaseMs = Math.ceil(parseDuration(config.limits.lease))
  const started = await store.lifecycle.begin(id, `${hostname()}:${process.pid}`, leaseMs)
  if (!started) return
  const { lease, attempt } = started
  const { signal, confirm, stop } = keepLease(store, id, lease, leaseMs)
  const outcome = { ...NO_OUTCOME }
  let run: Run | undefined
  let stack: OpenStack | undefined
  let status: Status
  try {
    const { request, principal: asker, approved, begun } = await store.requests.load<Begun>(id)
    const principal = withListedRoles(asker, config.people)
    run = startRun({ id, request, principal, lease, store, target, signal, confirm })
    if (attempt > MAX_ATTEMPTS) {
      throw new StackhandError(
        'too_many_attempts',
        `${MAX_ATTEMPTS} attempts ended without a result; see the workers' logs`,
      )
    }
    if (attempt > 1) await confirm()
    demand(principal, request.action)
    stack = await OpenStack.open(run, workshop, request.action !== 'plan' && request.action !== 'check')
    status = await PERFORM[request.action]({ ...workshop, run, stack, approved, begun, outcome })
    if (attempt > 1 && status === 'succeeded')
      outcome.changes = withEarlierChanges(await store.events.all(id), outcome.changes)
  } catch (thrown) {
    const error = asStackhandError(thrown)
    const clean = (text: string): string => run?.redactor.clean(text) ?? text
    if (error.code === 'internal') log('error', clean(error.stack ?? error.message), { request: id })
    status = error.code === 'cancelled' ? 'cancelled' : 'failed'
    outcome.error = { code: error.code, message: clean(error.message), resource: error.resource ?? null }
  }
  try {
    await Promise.all([stack?.close(), run?.reported()])
    outcome.notes = run?.notes.map((note) => run.redactor.clean(note)) ?? []
    const expiresAt =
      status === 'awaiting_approval' ? Math.ceil(Date.now() + parseDuration(config.limits.approval)) : undefined
    await store.lifecycle.finish(id, lease, { status, outcome, expiresAt })
    log('info', `request ${status}`, { request: id, stack: lease.stack, attempt, code: outcome.error?.code })
  } catch (error) {
    if (!hasCode(error, 'lease_lost')) throw error
    log('warn', 'gave a request up: its lease had run out', { request: id, stack: lease.stack, attempt })
  } finally {
    stop()
  }
}

function keepLease(
  store: Store,
  id: string,
  lease: Lease,
  leaseMs: number,
): Pick<Run, 'signal' | 'confirm'> & { stop(): void } {
  const controller = new AbortController()
  async function confirm(): Promise<void> {
    try {
      const { cancel } = await store.lifecycle.renew(id, lease, leaseMs)
      if (cancel) controller.abort(new StackhandError('cancelled', 'the request was cancelled while it ran'))
    } catch (error) {
      if (!hasCode(error, 'lease_lost')) throw error
      controller.abort(error)
    }
    controller.signal.throwIfAborted()
  }
  // The signal carries the news to the run.
  const timer = setInterval(() => confirm().catch(() => {}), Math.min(1000, leaseMs / 4))
  return { signal: controller.signal, confirm, stop: () => clearInterval(timer) }
}
