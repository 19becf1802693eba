import { hideSecrets } from '../../../core/crypto/secrets.ts'
import { milliseconds } from '../../../core/util/duration.ts'
import { sameJson } from '../../../core/util/json.ts'
import { isOn } from '../../../services/drift/silence.ts'
import { storeSnooze } from '../../../services/drift/snooze.ts'
import { type ActionContext, type Ending, settingsAfter } from '../action-context.ts'
import { mustWait, needsOf } from '../approval.ts'
import { digestOf, refuseOtherPlan } from '../plan-digest.ts'
import { PolicyCheck } from '../policy-check.ts'
import { refuseCycle } from '../readers.ts'
import { noteBegunInWindow, refuseIfLate } from '../window.ts'

/** A request that gives only a ttl, drift settings or a snooze. It asks no target, so it works while that is down. */
export async function changeSettings(context: ActionContext): Promise<Ending> {
  const { attempt, stack, outcome, lifetime, hold } = context
  outcome.plan = digestOf(context, [])
  refuseOtherPlan(context)
  outcome.outputs = hideSecrets(stack.record.outputs)
  outcome.revision = stack.record.revision
  const settings = attempt.request.drift
    ? settingsAfter(context)
    : { ...settingsAfter(context), callbackUrl: stack.record.settings.callbackUrl }
  const { snooze, drift, reason } = attempt.request
  if (!snooze && !lifetime.change && sameJson(settings, stack.record.settings))
    return hold ? 'awaiting_approval' : 'succeeded'
  refuseIfLate(context)
  if (isOn(drift, 'follow')) await refuseCycle(attempt, stack.record.reads ?? [])
  const needs = await needsOf(context, new PolicyCheck(context, [], false))
  if (attempt.request.action === 'plan') return 'succeeded'
  if (mustWait(context, needs)) return 'awaiting_approval'
  await noteBegunInWindow(context)
  if (snooze) {
    const details = { ms: milliseconds(snooze), by: attempt.principal.name, reason, request: attempt.id }
    await storeSnooze(attempt.store, stack.record.name, details)
    return 'succeeded'
  }
  await stack.publish({ settings, ...(lifetime.change && { expiresAt: lifetime.change.expiresAt }) })
  // Drift that is there already is repaired now, if that was turned on, and not at the next event.
  if (drift !== undefined) await attempt.store.checks.addLater(attempt.target.name, stack.record.name, 0)
  return 'succeeded'
}
