import { endRollout, rolloutError } from '../../core/lifecycle/rollout-record.ts'
import { type Failure, isFinal } from '../../core/model/record.ts'
import { HALTED } from '../../core/model/request.ts'
import type { Member, Rollout, Sent } from '../../core/model/rollout.ts'
import { hasCode } from '../../core/util/errors.ts'
import { isOpen, type Pass } from './pass.ts'
import { failUnapproved } from './waves.ts'

/** Ends a rollout that has failed or was cancelled: once its requests have stopped, and any rollback is done. */
export async function windDown(pass: Pass): Promise<void> {
  const { rollout } = pass
  const { members, ending = 'failed', asked } = rollout
  const reached = members.find(({ apply }) => apply?.status !== 'succeeded')?.wave
  await pass.findLost(
    members.filter(({ wave }) => wave === reached),
    'apply',
  )
  const changed = asked.onFailure === 'rollback' ? members.filter(wasChanged) : []
  if (ending === 'cancelled') await pass.findLost(changed, 'rollback')
  const stopping = ending === 'cancelled' ? pass.openRequests() : members.map(({ apply }) => apply).filter(isOpen)
  await Promise.all(stopping.map((sent) => stop(pass, sent)))
  if (stopping.length > 0) return

  rollout.error ??= failureOf(rollout)
  if (ending === 'failed' && !(await rollBack(pass, changed))) return
  await checkLeftReaders(pass)
  endRollout(rollout, ending)
}

function wasChanged({ plan, apply }: Member): boolean {
  return apply?.status === 'succeeded' ? apply.revision !== plan?.revision : apply?.wrote === true
}

/** After a failure, a request that has begun to write may finish, but no canary is left waiting. */
async function stop(pass: Pass, sent: Sent): Promise<void> {
  const { requests, lifecycle } = pass.task.store
  const { ending, decision, principal, channel } = pass.rollout
  const isCancelled = ending === 'cancelled'
  if (sent.status === 'awaiting_approval' && !isCancelled) return failUnapproved(pass, sent.id)
  const [record, begun] = await Promise.all([requests.get(sent.id), requests.hasBegun(sent.id)])
  if (isFinal(record.status)) return
  if (record.status === 'queued' && !begun && record.action !== 'rollback')
    return lifecycle.abandon(record, rolloutError('cancelled', HALTED), 'cancelled')
  if ((!isCancelled && record.status !== 'awaiting_promotion') || sent.isStopping) return
  await lifecycle
    .cancel(record, (isCancelled && decision?.by) || principal.name, channel)
    .catch((error) => hasCode(error, 'wrong_status') || Promise.reject(error))
  sent.isStopping = true
}

function failureOf({ members, ending }: Rollout): Failure | undefined {
  const ended = members.filter(({ apply }) => apply && apply.status !== 'succeeded')
  const failed = ended.find(({ apply }) => apply?.status !== 'cancelled')
  const first = failed ?? (ending === 'failed' ? (ended.find(({ apply }) => !apply?.isSkipped) ?? ended[0]) : undefined)
  if (!first) return undefined
  const { stack, wave, apply } = first
  const message = `it halted in wave ${wave}, at ${stack}, whose request ${apply?.id} is ${apply?.status}`
  return rolloutError(apply?.error?.code ?? 'cancelled', message)
}

/** Upstreams go back first, so that their readers get the old outputs again. Says whether all is done that can be. */
async function rollBack(pass: Pass, changed: Member[]): Promise<boolean> {
  const { id, approvals } = pass.rollout
  const pending = new Set(
    changed.filter(({ rollback }) => !rollback || rollback.status === 'queued' || rollback.status === 'running'),
  )
  const due = [...pending].filter((one) => !one.rollback && !pass.upstreamsOf(one).some((up) => pending.has(up)))
  const sending = due.map((member) => {
    const { stack, target, plan, apply, needs = [] } = member
    const revision = plan?.revision ?? undefined
    const readers = pass.readersOf(member).flatMap((reader) => (pending.has(reader) ? reader.stack : []))
    const request = {
      stack,
      target,
      action: 'rollback' as const,
      reason: `${id} failed`,
      revision,
      // Whatever someone else has applied since is left as it is.
      ifRevision: (apply?.status === 'succeeded' && apply.revision) || revision,
      restores: true,
      rollout: { id, readers },
    }
    return pass.send(member, 'rollback', request, approvals.length > 0 ? { plan: id, needs, approvals } : undefined)
  })
  await Promise.all(sending)
  return pending.size === 0
}

/** While it ran, its readers were spared the check that follows a change upstream. Those that it left need one now. */
async function checkLeftReaders(pass: Pass): Promise<void> {
  const { store } = pass.task
  const left = pass.rollout.members.filter((member) => pass.upstreamsOf(member).some(({ apply }) => apply))
  const checks = left.map(async ({ stack, target }) => {
    if ((await store.stacks.brief(stack))?.settings.drift !== false) await store.checks.add(target, [stack], 'event')
  })
  await Promise.all(checks)
}
