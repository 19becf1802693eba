import { z } from 'zod'
import { mayAnswer, unmet } from '../../core/access/approvals.ts'
import { isFinal, type RequestRecord } from '../../core/model/record.ts'
import type { RequestHead } from '../../store/requests/requests.ts'
import type { Caller } from '../access/caller.ts'
import { conflictOf, reviewApprovals } from '../access/recheck.ts'
import { placeOfRequest, visibleRequest } from '../access/visibility.ts'

export const choicesSchema = z.object({
  approve: z.boolean(),
  reject: z.boolean(),
  promote: z.boolean(),
  cancel: z.boolean(),
  redeliver: z.boolean(),
})

export type Choices = z.output<typeof choicesSchema>

export async function choicesFor(caller: Caller, id: string): Promise<Choices> {
  return choicesOn(caller, await visibleRequest(caller.store, caller.access, id, 'none'))
}

/** What the caller can do to a request as it is now. Each use case still checks for itself. */
export async function choicesOn(
  { config, store, access }: Caller,
  { record, head }: { record: RequestRecord; head: RequestHead },
): Promise<Choices> {
  const { id, status, requester, approval, callback } = record
  const [place, isOwn] = [placeOfRequest(head), requester === access.name]
  const reject = status === 'awaiting_approval' && !isOwn && access.can('approve', place)
  const stored = reject ? (await store.requests.approvals(id)).approvals : []
  const { valid: given } = await reviewApprovals(stored, { sender: head.principal, place }, { config, store })
  const open = unmet(approval?.needs ?? [], given, place, config)
  const counts = open.length === 0 || open.some((need) => mayAnswer(access, need, place))
  const promote = status === 'awaiting_promotion' && (isOwn || access.can('operate', place))
  return {
    approve: reject && counts && !conflictOf(access.principal, head.principal, given, config),
    reject,
    promote,
    cancel: !isFinal(status) && (isOwn || promote || access.can('cancel', place)),
    redeliver: Boolean(callback?.deliveries.length) && (isOwn || access.can('redeliver', place)),
  }
}
