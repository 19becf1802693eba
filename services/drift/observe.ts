import type { Config } from '../../core/config/schema.ts'
import { periodOf, scheduleOf } from '../../core/model/drift-schedule.ts'
import { advance, awaitsEndOfSnooze, type Circumstances, editsOf, type Finding } from '../../core/model/drift-state.ts'
import { series } from '../../core/telemetry/metrics.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { canonicalJson, unique } from '../../core/util/json.ts'
import type { Lease } from '../../store/redis/database.ts'
import type { DriftSnapshot } from '../../store/stacks/drift.ts'
import type { Store } from '../../store/store.ts'
import { messagesAbout } from '../notifications/notify.ts'
import { automaticRepair, sendAutomaticRepair, withdrawRepair } from './repair.ts'
import { isOn } from './silence.ts'
import { driftOfTarget, isOptedIn, isWatched, scalesToZero } from './watching.ts'

/** How long one stack's report of an outage stands for the others. */
const OUTAGE_QUIET_MS = 3_600_000

/** Stores what was found under a stack's lease, where nothing can have made it stale. `known` has the current record. */
export async function observeUnder(
  lease: Lease,
  store: Store,
  config: Config,
  finding: Finding,
  known?: DriftSnapshot,
): Promise<void> {
  for (let isStored = known && (await observe(store, config, known, finding, lease)); !isStored; ) {
    const snapshot = await store.drift.snapshot(lease.stack)
    isStored = !snapshot || (await observe(store, config, snapshot, finding, lease))
  }
}

/**
 * Stores a finding together with its messages, and sends the repair that follows from it. Says false, having done
 * nothing, if the stack has changed since `snapshot` was taken, or is busy with a request that is not `lease`'s.
 */
export async function observe(
  store: Store,
  config: Config,
  snapshot: DriftSnapshot,
  finding: Finding,
  lease?: Lease,
): Promise<boolean> {
  const { stack, state: before } = snapshot
  const usual = driftOfTarget(config, stack.target)
  const { drift: settings } = stack.settings
  const now = Date.now()
  const last = await automaticRepair(store, before)
  const schedule = scheduleOf(settings, usual)
  const [remediate, follow] = [isOn(settings, 'remediate'), isOn(settings, 'follow')]
  const optedIn = isOptedIn(stack, config)
  const circumstances: Circumstances = {
    now,
    unknownAfterMs: milliseconds(usual.unknownAfter),
    halfApplied: stack.halfApplied,
    // A default must not start a worker each minute, nor surprise a receiver that expects only its own requests.
    isMonitored: optedIn || (isWatched(stack, config) && !scalesToZero(config, stack.target)),
    callbackHears: optedIn || finding.request !== undefined || awaitsEndOfSnooze(before),
    repairs:
      (remediate || follow) && !stack.halfApplied && finding.kind === 'checked' && finding.changes.length > 0
        ? {
            remediate,
            follow,
            periodMs: schedule ? periodOf(schedule, now) : 0,
            last: before.repair && (last?.status ?? 'unsent'),
          }
        : undefined,
  }
  let next = advance(before, finding, circumstances)
  // Of the stacks that are only watched by default, one reports an outage, and the others treat it as passing.
  const sharesReport = next.events.includes('unknown') && !optedIn && finding.request === undefined
  if (sharesReport && !(await store.checks.claimOutage(outageGroupOf(store, stack), stack.name, OUTAGE_QUIET_MS)))
    next = advance(before, finding, { ...circumstances, unknownAfterMs: Number.POSITIVE_INFINITY })
  const { state, events, callbackEvents, entry, due, sendsRepair } = next
  const { status, since, changes, cause, repairStopped } = state
  const details = { status, since, revision: stack.revision, changes, repairing: sendsRepair }
  const messages = unique([...events, ...callbackEvents]).flatMap((event) => {
    const data = { ...details, cause: event === 'repair_stopped' ? repairStopped : cause }
    const audience = { routes: events.includes(event), callback: callbackEvents.includes(event) }
    return messagesAbout(store, stack, `stack.${event}`, data, audience)
  })
  if (!(await store.drift.write(snapshot, { state, entry, due, messages, lease, unlessBusy: !lease }))) return false
  if (finding.kind === 'checked' || finding.kind === 'unreadable') {
    const result = finding.kind === 'unreadable' ? 'unreadable' : finding.changes.length > 0 ? 'drifted' : 'in_sync'
    store.metrics.add({ [series('drift_checks_total', { target: stack.target, result })]: 1 })
  }
  if (before.told === 'unknown' && state.told !== 'unknown')
    await store.checks.releaseOutage(outageGroupOf(store, stack), stack.name)
  await store.deliveries.dispatch(messages)
  const isMoot = status !== 'unknown' && (before.repair?.follows ? !state.upstream : editsOf(state).length === 0)
  if (sendsRepair) await sendAutomaticRepair(store, config, stack, state)
  else if (isMoot && last?.id !== finding.request) await withdrawRepair(store, last)
  return true
}

/** Names the stacks of one target whose `stack.unknown` goes to the same receivers. An outage hits them all at once. */
function outageGroupOf({ db, notifier }: Store, { name, target }: DriftSnapshot['stack']): string {
  return db.keyring.digest(canonicalJson([target, notifier.receivers('stack.unknown', { stack: name, target })]))
}
