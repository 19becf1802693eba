import type { Limits } from '../../core/config/limits.ts'
import { NO_OUTCOME, type Outcome } from '../../core/lifecycle/completion.ts'
import type { Hold } from '../../core/lifecycle/hold.ts'
import type { Failure } from '../../core/model/record.ts'
import { milliseconds } from '../../core/util/duration.ts'
import type { AttemptContext } from './context.ts'
import type { Performed } from './post-run.ts'

/** These end a request, or have it tried again at once, whatever holds it. */
const DESPITE_FREEZE: Failure['code'][] = ['superseded', 'interrupted', 'unavailable', 'lease_lost']

/** Takes a request out of its queue if an attempt has found that it only waits for its hold. Says whether it did. */
export async function setAsideIfHeld(
  { id, lease, store, request }: AttemptContext,
  hold: Hold,
  performed: Performed,
  limits: Limits,
): Promise<boolean> {
  const outcome = heldOutcome(hold, performed)
  if (!outcome) return false
  // Nobody may have had to approve it, but what runs unattended is still the plan that its sender was shown.
  const pinsPlan = hold.reason === 'scheduled' && !request.breakGlass
  await store.lifecycle.hold(id, lease, hold, {
    outcome,
    pinsPlan,
    expiresAt: hold.until + milliseconds(limits.queued),
  })
  return true
}

function heldOutcome({ reason }: Hold, { status, outcome }: Performed): Outcome | undefined {
  const { error, needs } = outcome
  if (!error) return status === 'awaiting_approval' && !needs ? outcome : undefined
  if (reason !== 'frozen' || DESPITE_FREEZE.includes(error.code)) return undefined
  // A freeze is often for an outage, and a held request may build on another one, so this failure may well pass.
  return {
    ...NO_OUTCOME,
    notes: [`it could not be planned yet, and is tried again after the freeze: ${error.message}`],
  }
}
