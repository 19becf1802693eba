import { displayUrl } from '../../core/config/allow-list.ts'
import { NO_OUTCOME } from '../../core/lifecycle/completion.ts'
import type { RequestRecord } from '../../core/model/record.ts'
import type { RequestHead } from './requests.ts'

/** In ms, as Redis keeps them. */
type Times = { [Name in 'notBefore' | 'notAfter' | 'deadline']?: string | number | null }

const timeOf = (ms: Times['deadline']): string | null => (ms ? new Date(Number(ms)).toISOString() : null)

/** The record of a request to which nothing has happened yet. */
export function newRecord(id: string, head: RequestHead, { notBefore, notAfter, deadline }: Times): RequestRecord {
  return {
    id,
    stack: head.stack,
    action: head.action,
    ...(head.purpose && { purpose: head.purpose }),
    target: head.target,
    status: 'queued',
    waiting: null,
    requester: head.principal.name,
    channel: head.channel,
    ...(head.rollout && { rollout: head.rollout }),
    reason: head.reason ?? null,
    ...NO_OUTCOME,
    approval: null,
    breakGlass: head.breakGlass ?? false,
    decision: null,
    attempts: [],
    callback: head.callbackUrl ? { url: displayUrl(head.callbackUrl), deliveries: [] } : null,
    notBefore: timeOf(notBefore),
    notAfter: timeOf(notAfter),
    createdAt: head.createdAt,
    deadline: timeOf(deadline),
    finishedAt: null,
  }
}
