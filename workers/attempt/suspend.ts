import type { Outcome } from '../../core/lifecycle/completion.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { type Properties, unique } from '../../core/util/json.ts'
import { scalesToZero } from '../../services/drift/watching.ts'
import { clusterKey } from '../../stacks/provider/claim.ts'
import { describeWait, timeoutOf, type Wait } from '../apply/wait.ts'
import type { WorkerContext } from '../context.ts'
import type { AttemptContext } from './context.ts'

/** What a request keeps from one look to the next, besides its outcome so far. */
export interface Suspension {
  waits: Wait[]
  /** The resources that have had their turn, and are not planned again. */
  settled: string[]
  memo: Properties
  /** A look opens neither the document nor the state, and a server may quote any secret that they have. */
  secrets: string[]
  /** How many of the promotions that were asked for have been taken up. */
  promotions: number
  isAwaitingPromotion: boolean
}

/** How often a worker is woken for a look, at the least, where there may be none to hear of events. */
const LONGEST_PAUSE_MS = { running: 60_000, awaiting_promotion: 300_000 }

/** Stores what an attempt waits for, and ends it. Gives the request's status if that has changed. */
export async function suspend(
  worker: WorkerContext,
  context: AttemptContext,
  outcome: Outcome,
): Promise<string | undefined> {
  const { id, request, lease, target, waits, memo, promotions, redactor } = context
  // An automatic rollback goes back to what has run before. Waiting for a person would leave the failed change running.
  const toPromote = waits.filter(({ last, isPromoted }) => request.restores && last.awaitsPromotion && !isPromoted)
  for (const wait of toPromote) wait.isPromoted = true
  const timed = waits.filter(({ last, isPromoted }) => isPromoted || !last.awaitsPromotion)
  const status = timed.length > 0 ? 'running' : 'awaiting_promotion'
  const timeouts = timed.map((wait) => timeoutOf(wait) - Date.now())
  const timers = toPromote.length > 0 ? [0] : waits.flatMap(({ last }) => last.withinMs ?? [])
  const giveUps = timed.flatMap(({ last }) => (last.failsAt ? last.failsAt - Date.now() : []))
  const keys = waits.map(({ last: { watch } }) =>
    watch ? clusterKey(target.connection(watch.provider).cluster, watch.claim) : '',
  )
  const isAwaitingPromotion = status === 'awaiting_promotion'
  const secrets = redactor.export(target.credentials)
  const suspension: Suspension = {
    waits,
    settled: [...context.settled],
    memo,
    secrets,
    promotions,
    isAwaitingPromotion,
  }
  const hasChanged = await worker.store.suspensions.suspend(
    id,
    lease,
    {
      status,
      suspension,
      begun: context.begunSoFar,
      outcome,
      promotions,
      cause: redactor.clean(waits.map(({ name, last }) => (name ? `${name}: ` : '') + describeWait(last)).join('; ')),
      watched: { target: target.name, keys: unique(keys) },
      freesStack: waits.every(({ last }) => last.freesStack),
      lookInMs: soonest([...timeouts, ...timers, ...pauseWithoutEvents(worker, context, status)]),
      failsInMs: soonest([...timeouts, ...giveUps]),
    },
    worker.config.limits,
  )
  return hasChanged ? status : undefined
}

/**
 * A worker that drains stays while a look is due within a lease. Where one can be woken, the pauses outgrow that, so it
 * leaves during a long wait. Where none can, it sees the wait through, unless that is for a person.
 */
function pauseWithoutEvents(
  { config, drains }: WorkerContext,
  { target, waits }: AttemptContext,
  status: keyof typeof LONGEST_PAUSE_MS,
): number[] {
  const leaseMs = milliseconds(config.limits.lease)
  if (!scalesToZero(config, target.name)) return drains && status === 'running' ? [leaseMs * 0.9] : []
  const waitedMs = Date.now() - Math.min(...waits.map(({ since }) => since))
  const growing = status === 'running' ? Math.max(waitedMs / 2, leaseMs / 2) : Infinity
  return [Math.min(growing, LONGEST_PAUSE_MS[status])]
}

function soonest(times: number[]): number | undefined {
  return times.length > 0 ? Math.max(0, Math.ceil(Math.min(...times))) : undefined
}
