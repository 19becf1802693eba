import type { z } from 'zod'
import { type Approval, describeNeed, mayAnswer, unmet } from '../../core/access/approvals.ts'
import { endRollout } from '../../core/lifecycle/rollout-record.ts'
import { isFinal } from '../../core/model/record.ts'
import type { Member, Rollout, RolloutRecord } from '../../core/model/rollout.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { unique } from '../../core/util/json.ts'
import { audit, type Caller } from '../access/caller.ts'
import { conflictOf, reviewApprovals } from '../access/recheck.ts'
import { deliveryToRepeat, reasonOf, type redelivery } from '../requests/decide.ts'
import { visibleRollout } from './queries.ts'

/** Adds one approval. It counts for each stack that the approver may approve, and every stack's needs have to be met. */
export function approve(caller: Caller, id: string, plan: string, given?: string): Promise<void> {
  const reason = reasonOf(given)
  const { config, access } = caller
  return decide(
    caller,
    id,
    async (rollout) => {
      const { principal: sender, members } = rollout
      requireApprover(caller, rollout)
      const { valid } = await reviewApprovals(rollout.approvals, { sender }, caller)
      const others = valid.filter(({ by }) => by.name !== access.name)
      const conflict = conflictOf(access.principal, sender, others, config)
      if (conflict) throw new StackhandError('forbidden', conflict)
      requirePlan(rollout, plan, 'approved')

      const openAfter = (approvals: Approval[]) =>
        members.flatMap((member) =>
          unmet(member.needs ?? [], approvals, member, config).map((need) => ({ member, need })),
        )
      const mine = { by: access.principal, at: new Date().toISOString(), reason }
      const isEnough = openAfter([...others, mine]).length === 0
      if (others.length < valid.length && !isEnough) return undefined
      const open = openAfter(others)
      if (open.length > 0 && !open.some(({ member, need }) => mayAnswer(access, need, member))) {
        const needs = unique(open.map(({ need }) => describeNeed(need))).join(' and ')
        throw new StackhandError('forbidden', `it still needs ${needs}, which you cannot give for those stacks`)
      }
      rollout.approvals = [...others, mine]
      if (isEnough)
        Object.assign(rollout, { status: 'queued', deadline: undefined, decision: decisionBy(caller, reason) })
      return 'rollout.approved'
    },
    reason,
  )
}

/** With `plan`, only while that is the rollout's. */
export function reject(caller: Caller, id: string, plan?: string, given?: string): Promise<void> {
  const reason = reasonOf(given)
  return decide(
    caller,
    id,
    (rollout) => {
      requireApprover(caller, rollout)
      requirePlan(rollout, plan ?? rollout.plan, 'rejected')
      rollout.decision = decisionBy(caller, reason)
      endRollout(rollout, 'rejected')
      return 'rollout.rejected'
    },
    reason,
  )
}

/** Ends at once a rollout that cannot have begun to write. Any other ends when its requests have stopped. */
export function cancel(caller: Caller, id: string): Promise<void> {
  const { access } = caller
  return decide(caller, id, (rollout) => {
    const { status, plan, principal, members } = rollout
    if (principal.name !== access.name) for (const member of members) access.require('cancel', member)
    if (rollout.ending === 'cancelled') return undefined
    if (isFinal(status)) throw wrongStatus(rollout, 'cancelled')
    rollout.decision = decisionBy(caller)
    if (plan && status !== 'queued' && status !== 'awaiting_approval') {
      Object.assign(rollout, { status: 'running', ending: 'cancelled' })
      return 'rollout.cancel'
    }
    endRollout(rollout, 'cancelled')
    return 'rollout.cancelled'
  })
}

export async function redeliver(
  caller: Caller,
  id: string,
  { delivery }: z.output<typeof redelivery>,
): Promise<RolloutRecord> {
  const { store, access } = caller
  const { rollout } = await visibleRollout(caller, id)
  if (rollout.principal.name !== access.name) for (const member of rollout.members) access.require('redeliver', member)
  const wanted = deliveryToRepeat((await store.rollouts.record(rollout)).callback, delivery, 'rollout')
  await audit(caller, 'callback.redelivered', { request: id })
  await store.deliveries.sendAgain(wanted)
  return store.rollouts.record(rollout)
}

/** `change` gives the event to audit, or nothing if all stays as it is. It runs again if someone else came between. */
async function decide(
  caller: Caller,
  id: string,
  change: (rollout: Rollout) => string | undefined | Promise<string | undefined>,
  reason?: string,
): Promise<void> {
  const { store, access, channel } = caller
  for (;;) {
    const loaded = await visibleRollout(caller, id)
    const event = await change(loaded.rollout)
    if (!event || (await store.rollouts.save(loaded, { audit: { event, by: access.name, channel, reason } }))) return
  }
}

function decisionBy({ access }: Caller, reason?: string): Rollout['decision'] {
  return { by: access.name, at: new Date().toISOString(), reason }
}

function requireApprover({ access }: Caller, { members }: Rollout): void {
  const needy = members.filter(({ needs }) => needs?.length)
  const candidates: Member[] = needy.length > 0 ? needy : members
  access.require('approve', candidates.find((member) => access.can('approve', member)) ?? candidates[0])
}

function requirePlan(rollout: Rollout, plan: string | undefined, wanted: string): void {
  if (rollout.status !== 'awaiting_approval') throw wrongStatus(rollout, wanted)
  if (Date.parse(rollout.deadline ?? '') <= Date.now()) throw wrongStatus({ status: 'expired' }, wanted)
  if (plan !== rollout.plan) throw new StackhandError('stale_plan', "this is not the rollout's plan; read it again")
}

function wrongStatus({ status }: Pick<Rollout, 'status'>, wanted: string): StackhandError {
  return new StackhandError('wrong_status', `the rollout's status is ${status}, so it cannot be ${wanted}`)
}
