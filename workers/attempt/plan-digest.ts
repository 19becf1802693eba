import { intendedAction } from '../../core/model/request.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { canonicalJson } from '../../core/util/json.ts'
import { changeOf, type Step } from '../plan/step.ts'
import type { ActionContext } from './action-context.ts'

/** Holds a request to the plan that its `ifPlan` names. */
export function refuseOtherPlan({ attempt, stack, outcome }: ActionContext): void {
  const { ifPlan } = attempt.request
  // A revision that an earlier attempt of this very request made has changed the digest too.
  if (ifPlan === undefined || ifPlan === outcome.plan || stack.revision?.request === attempt.id) return
  throw new StackhandError('stale_plan', `its plan is ${outcome.plan}, not ${ifPlan}; plan it again, and read that`)
}

/** Equal for a `plan` and for the `apply` of the same document, for as long as it would do the same. */
export function digestOf({ attempt, stack: { isStored, record }, intent }: ActionContext, steps: Step[]): string {
  const { request, store } = attempt
  const { stack, target, release, ttl, drift } = request
  const resolved = steps.flatMap((step) =>
    // `kept` and `object` only explain what follows from the rest.
    changeOf(step).map(({ diff: shown, kept: _, ...change }) => {
      const diff = shown.map(({ path, from, to }) => ({ path, from, to }))
      // What a program gives follows from the inputs, except where it differs each time by design, as `uuidv4()` does.
      const stable = step.resource.fields.source ? diff.map(({ path, from }) => ({ path, from })) : diff
      return [change, stable, step.desired?.inputs.values]
    }),
  )
  const settings = [ttl, drift].map((value) => (value === null ? 'none' : value))
  const asked = [stack, target, intendedAction(request), intent?.document, release, ...settings]
  return store.db.keyring.digest(canonicalJson([asked, isStored && record.id, record.revision, resolved]))
}
