import { Access } from '../../core/access/access.ts'
import { type Approval, describeNeed, mayAnswer, unmet } from '../../core/access/approvals.ts'
import type { Need } from '../../core/model/record.ts'
import { traitsOf } from '../../core/model/request-kinds.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { describeLapse, reviewApprovals } from '../../services/access/recheck.ts'
import type { Approved } from '../../store/requests/requests.ts'
import type { Recheck } from '../apply/execution.ts'
import { isDestructive } from '../plan/decide.ts'
import type { Plan } from '../plan/planner.ts'
import { changeOf, type Step } from '../plan/step.ts'
import type { ActionContext, Begun } from './action-context.ts'
import type { Admitted } from './admit.ts'
import type { AttemptContext } from './context.ts'
import { refuseOtherPlan } from './plan-digest.ts'
import { PolicyCheck } from './policy-check.ts'
import { refuseIfLate } from './window.ts'

/** Leaves out the approvals that have lapsed since they were given, and notes why. */
export async function stillApproved(
  attempt: AttemptContext,
  { asker }: Admitted,
  { plan, approvals }: Approved,
): Promise<Approved> {
  const about = { sender: attempt.principal, place: asker.place }
  const { valid, lapses } = await reviewApprovals(approvals, about, { config: asker.config, store: attempt.store })
  attempt.notes.push(...lapses)
  return { plan, approvals: valid }
}

/** The approvals that the target and the policy ask for. Throws if the policy denies. */
export async function needsOf(
  context: ActionContext,
  policyCheck: Pick<PolicyCheck, 'destructive' | 'evaluate'>,
): Promise<Need[]> {
  const { approval } = context.attempt.target
  if (policyCheck.destructive) context.outcome.destructive = true
  const byPolicy = await policyCheck.evaluate()
  const asks = approval === 'always' || (approval === 'destructive' && policyCheck.destructive)
  const reason = approval === 'always' ? 'every change on this target needs one' : 'the change is destructive'
  const why = context.attempt.request.needsApproval ?? (asks && reason)
  return [...(why ? [{ count: 1, role: null, reason: why }] : []), ...byPolicy]
}

/** Whether the request has to wait: for approval, if its outcome now has `needs`, and otherwise for its hold. */
export function mustWait(context: ActionContext, needs: Need[]): boolean {
  const { attempt, approved, outcome, hold } = context
  // A rollback has no plan yet when its rollout is approved, so its approvals name the rollout.
  const isChanged = approved !== undefined && ![outcome.plan, attempt.request.rollout?.id].includes(approved.plan)
  if (!isChanged && stillNeeded(context, needs).length === 0) return hold !== undefined
  const wasApproved = approved?.approvals.length !== 0 || !attempt.request.notBefore
  const reason = `the plan has changed since it was ${wasApproved ? 'approved' : 'scheduled'}`
  if (isChanged) attempt.notes.push(`${reason}, so it needs approval${wasApproved ? ' again' : ''}`)
  else outcome.approvals = approvalsToward(context, needs)
  if (hold?.reason === 'frozen') attempt.notes.push(`once approved, it waits while it is ${hold.message}`)
  outcome.needs = needs.length > 0 ? needs : [{ count: 1, role: null, reason }]
  return true
}

/** Says whether a plan may run now, and if so gives the check for values that it could not know. */
export async function decide(
  context: ActionContext,
  plan: Plan,
  changesOutputs: boolean,
): Promise<Recheck | undefined> {
  const { attempt, approved, begun, hold } = context
  const policyCheck = policyCheckOf(context, plan)
  const changing = plan.steps.filter((step) => changeOf(step).length > 0)
  const requireApproved = (needs: Need[]): void => {
    const [need] = stillNeeded(context, needs)
    if (!need) return
    const message = `now that its values are known, it needs ${describeNeed(need)}; send the request again`
    throw new StackhandError('plan_changed', message)
  }
  const recheck: Recheck = (step, desired) => policyCheck.recheck(step, desired, requireApproved)
  const isResumed = begun !== undefined && changing.every((step) => isRemainderOf(begun, step))
  if (!isResumed) refuseOtherPlan(context)
  if (changing.length === 0 && context.settings.length === 0 && !changesOutputs) return hold ? undefined : recheck
  refuseIfLate(context)
  const needs = await needsOf(context, policyCheck)
  if (isResumed && approved && stillNeeded(context, [...(begun.needs ?? []), ...needs]).length === 0)
    return hold ? undefined : recheck
  if (mustWait(context, needs)) return undefined
  const { ifPlan, notAfter, replace } = attempt.request
  if (isResumed || (approved ?? ifPlan ?? notAfter ?? replace) === undefined) return recheck
  // It is noted first, since its own progress will change its digest, and may take it past the end of its window.
  const steps = plan.changes.map(({ name, type, op }) => ({ name, type, op }))
  const replaced = plan.steps.flatMap(({ isRequested, entry }) => (isRequested && entry ? attempt.claimsOf(entry) : []))
  const noted: Begun = { steps, data: plan.evaluation.data, needs, replacing: replaced.map(({ key }) => key) }
  await attempt.store.lifecycle.noteBegun(attempt.id, attempt.lease, noted)
  context.begun = noted
  return recheck
}

export function policyCheckOf(context: ActionContext, plan: Plan): PolicyCheck {
  return new PolicyCheck(context, plan.steps, isDestructive(plan, context.attempt.request))
}

function stillNeeded({ attempt: { request }, approved, asker }: ActionContext, needs: Need[]): Need[] {
  if (request.breakGlass || !traitsOf(request).isReviewed) return []
  return unmet(needs, approved?.approvals ?? [], asker.place, asker.config)
}

/** The approvals that count towards any of these needs. */
function approvalsToward({ attempt, approved, asker }: ActionContext, needs: Need[]): Approval[] | undefined {
  return approved?.approvals.filter((approval) => {
    const counts = needs.some((need) => mayAnswer(new Access(approval.by, asker.config), need, asker.place))
    if (!counts) attempt.notes.push(describeLapse(approval, 'they lack the role that it needs'))
    return counts
  })
}

/** Whether a step is an approved one, or finishes or tidies up after one that was cut off. */
function isRemainderOf({ steps }: Begun, { name, resource, op = 'update', entry }: Step): boolean {
  const approved = steps.filter((step) => step.name === name && step.type === resource.type).map((step) => step.op)
  if (approved.includes(op) || (entry?.condemned && approved.length > 0)) return true
  return op === 'update'
    ? approved.some((other) => other !== 'delete')
    : op === 'create' && approved.includes('replace')
}
