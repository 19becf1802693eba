import { inWaves } from '../../core/lifecycle/rollout-order.ts'
import { endRollout, rolloutError } from '../../core/lifecycle/rollout-record.ts'
import type { Member, Sent } from '../../core/model/rollout.ts'
import { countStacks } from '../../core/render/rollout-brief.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { canonicalJson, unique } from '../../core/util/json.ts'
import { someNames } from '../../core/util/shorten.ts'
import { planRequestOf } from '../../services/rollouts/submit.ts'
import { groupPlans } from './groups.ts'
import { isOpen, type Pass } from './pass.ts'

/** Enough to keep workers busy between two passes, and few enough to leave the sender room for other requests. */
const MOST_OPEN = 400

/** Plans each stack once its upstreams have their plans, and then makes one plan of all. */
export async function planStacks(pass: Pass, ended: Set<Sent>): Promise<void> {
  const { rollout } = pass
  if (await takeForecasts(pass, ended)) {
    rollout.members = inWaves(rollout.members, rollout.asked.waves)
    return
  }
  const { id, asked, members } = rollout
  const due: Member[] = []
  for (const member of members) {
    const upstreams = pass.upstreamsOf(member)
    const basis = upstreams.map(({ plan }) => plan?.id ?? '?').join(' ')
    if (basis !== member.basis) Object.assign(member, { basis, plan: undefined, needs: undefined })
    if (!member.plan && upstreams.every(({ plan }) => plan?.status === 'succeeded')) due.push(member)
  }
  const open = members.filter(({ plan }) => isOpen(plan)).length
  if (open + due.length === 0) return conclude(pass)
  const sending = due.slice(0, Math.max(0, MOST_OPEN - open)).map((member) => {
    const upstreams = pass.upstreamsOf(member).map(({ stack, plan }) => ({ stack, plan: plan?.id ?? '' }))
    return pass.send(member, 'plan', { ...planRequestOf(asked, member), rollout: { id, upstreams } })
  })
  await Promise.all(sending)
}

/** Says whether a plan reads a member that its stack did not read before, as a new version of a template may. */
async function takeForecasts({ rollout: { members }, task }: Pass, ended: Set<Sent>): Promise<boolean> {
  const names = new Set(members.map(({ stack }) => stack))
  const taking = members.map(async (member) => {
    if (!member.plan || !ended.has(member.plan)) return false
    const { reads = [], needs } = (await task.store.rollouts.forecast(member.plan.id)) ?? {}
    const known = member.reads.length
    Object.assign(member, { needs, reads: unique([...member.reads, ...reads.filter((name) => names.has(name))]) })
    return member.reads.length > known
  })
  return (await Promise.all(taking)).includes(true)
}

async function conclude(pass: Pass): Promise<void> {
  const { rollout, task } = pass
  const { asked, members } = rollout
  const planned = members.flatMap(({ plan }) => (plan?.status === 'succeeded' ? plan.id : []))
  const found = await Promise.all(planned.map((id) => task.store.requests.unlessPruned(id)))
  if (found.includes(undefined))
    return endRollout(rollout, 'failed', rolloutError('interrupted', 'its plans were pruned before all were made'))
  pass.shown = groupPlans(found.flatMap((one) => one?.record ?? []))

  const failed = members.filter(({ plan }) => plan && plan.status !== 'succeeded')
  if (failed.length > 0) {
    const names = someNames(failed.map(({ stack }) => stack))
    const message = `${countStacks(failed)} could not be planned, so nothing was changed: ${names}`
    return endRollout(rollout, 'failed', rolloutError(failed[0]?.plan?.error?.code ?? 'cancelled', message))
  }
  const plans = members.map(({ wave, plan }) => [wave, plan?.plan])
  rollout.plan = task.store.db.keyring.digest(canonicalJson(['rollout', asked.onFailure, plans]))
  if (asked.ifPlan !== undefined && asked.ifPlan !== rollout.plan) {
    const message = `its plan is ${rollout.plan}, not ${asked.ifPlan}; plan it again, and read that`
    return endRollout(rollout, 'failed', rolloutError('stale_plan', message))
  }
  if (asked.action === 'plan') return endRollout(rollout, 'succeeded')
  if (!members.some(({ needs }) => needs?.length)) return
  rollout.status = 'awaiting_approval'
  rollout.deadline = new Date(Date.now() + milliseconds(task.config.limits.approval)).toISOString()
}
