import { approvalView } from '../access/approvals.ts'
import { displayUrl } from '../config/allow-list.ts'
import { type DeliveryView, type Failure, isFinal, type Status } from '../model/record.ts'
import type { Member, Rollout, RolloutPlan, RolloutRecord } from '../model/rollout.ts'
import { canonicalJson } from '../util/json.ts'

export function endRollout(rollout: Rollout, status: Status, error = rollout.error): void {
  Object.assign(rollout, { status, ending: status, error, deadline: undefined, finishedAt: new Date().toISOString() })
}

/** Ends it together with its open requests, of which nothing more will be heard. */
export function interruptRollout(rollout: Rollout, error: Failure): void {
  for (const sent of rollout.members.flatMap(({ plan, apply, rollback }) => [plan, apply, rollback]))
    if (sent && !isFinal(sent.status)) Object.assign(sent, { status: 'failed', error, waiting: undefined })
  endRollout(rollout, 'failed', error)
}

export function rolloutError(code: Failure['code'], message: string): Failure {
  return { code, message, resource: null }
}

export function rolloutRecord(rollout: Rollout, shown: RolloutPlan, deliveries: DeliveryView[] = []): RolloutRecord {
  const { id, asked, status, principal, channel, members, approvals, createdAt } = rollout
  const needs = new Map(members.flatMap(({ needs = [] }) => needs).map((need) => [canonicalJson(need), need]))
  const given = approvals.map(approvalView)
  return {
    id,
    action: asked.action,
    template: asked.template ?? null,
    pattern: asked.stacks ?? null,
    upgrade: asked.upgrade ?? false,
    set: Object.keys(asked.set ?? {}),
    onFailure: asked.onFailure,
    status,
    requester: principal.name,
    channel,
    reason: asked.reason ?? null,
    plan: rollout.plan ?? null,
    ...(members.some(({ plan }) => plan?.destructive) && { destructive: true }),
    ...shown,
    stacks: members.map((member) => stackOf(member, rollout)),
    approval: rollout.plan && needs.size > 0 ? { needs: [...needs.values()], given } : null,
    decision: rollout.decision ?? null,
    error: rollout.error ?? null,
    callback: asked.callback ? { url: displayUrl(asked.callback.url), deliveries } : null,
    createdAt,
    deadline: rollout.deadline ?? null,
    finishedAt: rollout.finishedAt ?? null,
  }
}

function stackOf(member: Member, { asked, ending, finishedAt }: Rollout): RolloutRecord['stacks'][number] {
  const { stack, target, wave, plan, apply, rollback } = member
  const isPlanOver = plan !== undefined && isFinal(plan.status)
  const showsPlan = asked.action === 'plan' ? isPlanOver || !finishedAt : isPlanOver && plan.status !== 'succeeded'
  const sent = apply ?? (showsPlan ? plan : undefined)
  return {
    stack,
    target,
    wave,
    status: sent?.isSkipped ? 'skipped' : (sent?.status ?? (ending ? 'skipped' : 'queued')),
    request: sent?.id ?? null,
    waiting: (rollback ?? sent)?.waiting ?? null,
    error: (!sent?.isSkipped && sent?.error) || null,
    rollback: rollback ? { request: rollback.id, status: rollback.status, error: rollback.error ?? null } : null,
  }
}
