import type { Config } from '../config/schema.ts'
import { milliseconds } from '../duration.ts'
import { own } from '../json.ts'
import { messagesAbout } from '../notify.ts'
import { series } from '../observe/metrics.ts'
import type { Lease } from '../store/database.ts'
import type { Sight } from '../store/drift.ts'
import type { Store } from '../store/store.ts'
import { automaticRepair, sendAutomaticRepair, withdrawRepair } from './repair.ts'
import { isTended, periodOf, scheduleOf, targetDrift } from './schedule.ts'
import { advance, type Finding } from './state.ts'

/** Stores what was found under a stack's lease, where nothing can have made it stale. */
export async function observeUnder(lease: Lease, store: Store, config: Config, finding: Finding): Promise<void> {
  for (let isStored = false; !isStored; ) {
    const sight = await store.drift.look(lease.stack)
    isStored = !sight || (await observe(store, config, sight, finding, lease))
  }
}

/**
 * Stores a finding together with its messages, and sends the repair that follows from it. Says false, having done
 * nothing, if the stack has changed since `sight` was taken, or is busy with a request that is not `lease`'s.
 */
export async function observe(
  store: Store,
  config: Config,
  sight: Sight,
  finding: Finding,
  lease?: Lease,
): Promise<boolean> {
  const { stack, state: before } = sight
  const usual = own(config.targets, stack.target)?.drift ?? targetDrift.parse({})
  const { drift: settings } = stack.settings
  const now = Date.now()
  const last = await automaticRepair(store, before)
  const schedule = scheduleOf(settings, usual)
  const { state, events, entry, due, sendsRepair } = advance(before, finding, {
    now,
    unknownAfterMs: milliseconds(usual.unknownAfter),
    halfApplied: stack.halfApplied,
    isTended: isTended(settings, usual),
    repairs:
      settings?.remediate && !stack.halfApplied && finding.kind === 'checked' && finding.changes.length > 0
        ? { periodMs: schedule ? periodOf(schedule, now) : 0, last: before.repair && (last?.status ?? 'unsent') }
        : undefined,
  })
  const { status, since, changes, cause, repairStopped } = state
  const details = { status, since, revision: stack.revision, changes, repairing: sendsRepair }
  const messages = events.flatMap((event) =>
    messagesAbout(store, config, stack, `stack.${event}`, {
      ...details,
      cause: event === 'repair_stopped' ? repairStopped : cause,
    }),
  )
  if (!(await store.drift.write(sight, { state, entry, due, messages, lease, unlessBusy: !lease }))) return false
  if (finding.kind === 'checked' || finding.kind === 'unreadable') {
    const result = finding.kind === 'unreadable' ? 'unreadable' : finding.changes.length > 0 ? 'drifted' : 'in_sync'
    store.metrics.add({ [series('drift_checks_total', { target: stack.target, result })]: 1 })
  }
  await store.deliveries.dispatch(messages)
  if (sendsRepair) await sendAutomaticRepair(store, config, stack, state)
  else if (status === 'in_sync' && last?.id !== finding.request) await withdrawRepair(store, last)
  return true
}
