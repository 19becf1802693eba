import { describeNeed } from '../../core/access/approvals.ts'
import { endRollout, rolloutError } from '../../core/lifecycle/rollout-record.ts'
import type { Member, Rollout } from '../../core/model/rollout.ts'
import { isOpen, type Pass } from './pass.ts'

/** A wave's requests are sent a few at a time for each slot that the workers have. */
const OPEN_PER_SLOT = 16

const hasSucceeded = ({ apply }: Member): boolean => apply?.status === 'succeeded'

/** Sends what is due of the first wave that has not succeeded, or finds that the rollout has to halt. */
export async function applyWave(pass: Pass): Promise<void> {
  const { rollout, task } = pass
  const left = rollout.members.filter((member) => !hasSucceeded(member))
  if (left.length === 0) return endRollout(rollout, 'succeeded')
  if (left.some(({ apply }) => apply && (!isOpen(apply) || apply.status === 'awaiting_approval'))) {
    Object.assign(rollout, { status: 'running', ending: 'failed' })
    return
  }
  const wave = left.filter((member) => member.wave === left[0]?.wave)
  const open = wave.filter(({ apply }) => apply)
  const busy = open.filter(({ apply }) => apply?.status !== 'awaiting_promotion').length
  const ready = wave.filter((member) => !member.apply && pass.upstreamsOf(member).every(hasSucceeded))
  const due = withinFirstTrial(pass.rollout, ready)
  rollout.status = busy + due.length === 0 ? 'awaiting_promotion' : 'running'
  if (due.length === 0) return
  const slots = task.config.limits.concurrency * Math.max(1, (await task.store.fleet.alive()).length)
  await Promise.all(due.slice(0, Math.max(0, slots * OPEN_PER_SLOT - busy)).map((member) => sendApply(pass, member)))
}

/** A wave with nothing to change has proved nothing, as when a rollout is sent again after it has halted. */
function withinFirstTrial({ asked, members }: Rollout, ready: Member[]): Member[] {
  const differs = ({ plan }: Member): boolean => plan?.differs === true
  const tried = members.filter((member) => differs(member) && member.apply)
  const [size] = asked.waves
  if (size === undefined || tried.some(hasSucceeded)) return ready
  const heldBack = new Set(ready.filter(differs).slice(size - tried.length))
  return ready.filter((member) => !heldBack.has(member))
}

function sendApply(pass: Pass, member: Member): Promise<void> {
  const { id, asked, approvals } = pass.rollout
  const { stack, target, needs } = member
  const { set = {}, upgrade, reason } = asked
  const ifPlan = member.plan?.plan ?? ''
  const upstreams = pass
    .upstreamsOf(member)
    .map(({ stack, plan, apply }) => ({ stack, plan: plan?.id ?? '', revision: apply?.revision ?? undefined }))
  const rollout = { id, upstreams, readers: pass.readersOf(member).map((reader) => reader.stack) }
  const request = { stack, target, action: 'apply' as const, set, upgrade, reason, ifPlan, rollout }
  return pass.send(member, 'apply', request, needs?.length ? { plan: ifPlan, needs, approvals } : undefined)
}

/** An approval may have lapsed, or the policy have changed. One stack then fails rather than wait by itself. */
export async function failUnapproved({ task: { store } }: Pass, request: string): Promise<void> {
  const record = await store.requests.get(request)
  if (record.status !== 'awaiting_approval') return
  const needs = (record.approval?.needs ?? []).map(describeNeed).join(' and ')
  const message = [`it needs ${needs}, which the rollout does not have`, ...record.notes].join('; ')
  await store.lifecycle.abandon(record, rolloutError('plan_changed', message))
}
