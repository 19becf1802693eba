import { z } from 'zod'
import { describeNeed, mayAnswer, unmet } from '../../core/access/approvals.ts'
import { wrongStatus } from '../../core/lifecycle/completion.ts'
import type { RequestRecord } from '../../core/model/record.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { audit, type Caller } from '../access/caller.ts'
import { conflictOf, reviewApprovals } from '../access/recheck.ts'
import { visibleRequest } from '../access/visibility.ts'

// What a person can decide about a request, whatever channel they come through.

export const approval = z.strictObject({
  plan: z.string().describe("The digest in the record's `plan`"),
  reason: z.string().max(2000).optional().describe('The requester sees it, and the audit log keeps it'),
})

export const rejection = approval.partial()

export const reasonOf = (given: string | undefined): string | undefined => given?.trim() || undefined

/** Adds one approval. The last one that is needed lets the request go on. */
export async function approve(
  { config, store, access, channel }: Caller,
  id: string,
  plan: string,
  reason?: string,
): Promise<void> {
  for (let stored = false; !stored; ) {
    const { record, head, place } = await visibleRequest(store, access, id)
    const { approvals, sealed: seen } = await store.requests.approvals(id)
    access.require('approve', place)
    const { valid } = await reviewApprovals(approvals, { sender: head.principal, place }, { config, store })
    const others = valid.filter(({ by }) => by.name !== access.name)
    const conflict = conflictOf(access.principal, head.principal, others, config)
    if (conflict) throw new StackhandError('forbidden', conflict)
    requirePlan(record, plan, 'approved')

    const needs = record.approval?.needs ?? [{ count: 1, role: null, reason: 'the target asks for it' }]
    const all = [...others, { by: access.principal, at: new Date().toISOString(), reason: reasonOf(reason) }]
    const isEnough = unmet(needs, all, place, config).length === 0
    if (others.length < valid.length && !isEnough) return
    const open = unmet(needs, others, place, config)
    if (open.length > 0 && !open.some((need) => mayAnswer(access, need, place))) {
      throw new StackhandError('forbidden', `it still needs ${open.map(describeNeed).join(' and ')}`)
    }
    stored = await store.lifecycle.approve(record, all, { seen, isEnough, channel, limits: config.limits })
  }
}

/** With `plan`, only while that is the request's. */
export async function reject(
  { store, access, channel }: Caller,
  id: string,
  plan?: string,
  reason?: string,
): Promise<RequestRecord> {
  const { record, place } = await visibleRequest(store, access, id)
  access.require('approve', place)
  if (plan !== undefined) requirePlan(record, plan, 'rejected')
  const attempts = plan === undefined ? undefined : record.attempts.length
  await store.lifecycle.reject(id, access.name, channel, attempts, reasonOf(reason))
  return store.requests.get(id)
}

/** Has a worker promote the canaries that a request is waiting with, and go on with the rest of it. */
export async function promote({ config, store, access, channel }: Caller, id: string): Promise<void> {
  const { record, place } = await visibleRequest(store, access, id)
  if (record.requester !== access.name) access.require('operate', place)
  await store.suspensions.promote(record, access.name, channel, config.limits)
}

export async function cancel({ store, access, channel }: Caller, id: string): Promise<void> {
  const { record, place } = await visibleRequest(store, access, id)
  const failsCanaries = record.status === 'awaiting_promotion' && access.can('operate', place)
  if (record.requester !== access.name && !failsCanaries) access.require('cancel', place)
  await store.lifecycle.cancel(record, access.name, channel)
}

export const redelivery = z.strictObject({
  delivery: z.string().optional().describe("The ID of one of its callback's deliveries. By default, the latest"),
})

export async function redeliver(
  caller: Caller,
  id: string,
  { delivery }: z.output<typeof redelivery>,
): Promise<RequestRecord> {
  const { store, access } = caller
  const { record, place } = await visibleRequest(store, access, id)
  if (record.requester !== access.name) access.require('redeliver', place)
  const { stack, target, callback } = record
  const wanted = deliveryToRepeat(callback, delivery, 'request')
  await audit(caller, 'callback.redelivered', { stack, target, request: id })
  await store.deliveries.sendAgain(wanted)
  return store.requests.get(id)
}

export function deliveryToRepeat(
  callback: RequestRecord['callback'],
  named: string | undefined,
  owner: string,
): string {
  const wanted = callback?.deliveries.findLast(({ id }) => id === (named ?? id))
  if (wanted) return wanted.id
  if (named !== undefined) throw new StackhandError('not_found', `the ${owner} has no delivery "${named}"`)
  throw new StackhandError('wrong_status', callback ? 'no callback is due yet' : `the ${owner} has no callback`)
}

function requirePlan(record: RequestRecord, plan: string, wanted: string): void {
  if (record.status !== 'awaiting_approval') throw wrongStatus(record.status, wanted)
  if (plan !== record.plan) throw new StackhandError('stale_plan', "this is not the request's plan; read it again")
}
