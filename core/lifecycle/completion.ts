import { type Approval, approvalView } from '../access/approvals.ts'
import { OPERATIONS } from '../model/operation.ts'
import {
  type AuditEntry,
  type Change,
  type Failure,
  isFinal,
  type Need,
  type RequestEvent,
  type RequestRecord,
  type Status,
} from '../model/record.ts'
import { describeSuperseded, keptObjectsOf } from '../render/text.ts'
import { series } from '../telemetry/metrics.ts'
import { StackhandError } from '../util/errors.ts'
import { WINDOW_MISSED } from './hold.ts'
import { tally } from './tally.ts'

export type Outcome = Pick<
  RequestRecord,
  'plan' | 'destructive' | 'inputs' | 'changes' | 'unfinished' | 'settings' | 'outputs' | 'notes' | 'error' | 'revision'
> & {
  needs?: Need[]
  /** Those that a request keeps when it has to wait again for the same plan. */
  approvals?: Approval[]
}

export const NO_OUTCOME: Outcome = {
  plan: null,
  changes: [],
  unfinished: [],
  settings: [],
  outputs: {},
  notes: [],
  error: null,
  revision: null,
}

export const NOT_PROMOTED: Failure = {
  code: 'not_promoted',
  message: 'nobody promoted its canaries within limits.approval',
  resource: null,
}

const NOT_STOPPED = 'no worker was there to stop what it had begun, so a deployment may still go live'
const CUT_OFF = 'its write was cut off before the cancel and cannot be stopped, so it may still take effect'

export interface Overdue {
  id: string
  status: Status
  attempts: number
  cancelled: boolean
  started: boolean
  /** Its window has closed before it wrote anything. */
  isLate: boolean
}

/** How a request ends, or is set aside. */
export interface Completion {
  status: Status
  outcome?: Outcome
  /** For a request that is ended from outside, and so has no outcome from a worker. */
  error?: Failure
  /** Who decided, if it was not the worker or the clock. */
  by?: string
  reason?: string
  channel?: string
  expiresAt?: number
}

export function recordAfter(
  record: RequestRecord,
  { status, outcome, by, reason, expiresAt }: Completion,
): RequestRecord {
  const at = new Date().toISOString()
  const { needs = [], approvals = [], ...shown }: Partial<Outcome> = outcome ?? {}
  const given = approvals.map(approvalView)
  return {
    ...record,
    ...shown,
    ...(status === 'awaiting_approval' && { approval: { needs, given }, decision: null }),
    ...(by && { decision: { by, at, ...(reason && { reason }) } }),
    status,
    waiting: null,
    deadline: expiresAt === undefined ? null : new Date(expiresAt).toISOString(),
    finishedAt: isFinal(status) ? at : null,
  }
}

export function briefChanges(changes: Change[]): Change[] {
  return changes.map((change) => ({ ...change, diff: [] }))
}

/** Whether nothing can need what it asked for any more. Only a change that has not succeeded can be retried. */
export function isSpent({ action, status }: RequestRecord): boolean {
  return status === 'succeeded' || (isFinal(status) && (action === 'plan' || action === 'check'))
}

/** The resources that a request has written to, or has failed at. */
export function writtenBy({ action, status, changes, unfinished }: RequestRecord): string[] {
  if (action === 'plan' || action === 'check' || status === 'awaiting_approval') return []
  return [...changes, ...unfinished.filter(({ state }) => state === 'failed')].map(({ name }) => name)
}

export function auditOf(
  record: RequestRecord,
  { by, reason, channel }: Completion,
  objects: string[] = [],
): Omit<AuditEntry, 'at'> {
  const approvers = record.approval?.given.map((one) => one.by) ?? []
  const { id, stack, target, status, action, plan, changes, error } = record
  const isDenied = error?.code === 'forbidden' || error?.code === 'policy_denied'
  const tells = changes.length > 0 && action !== 'plan' && action !== 'check' && !by
  return {
    event: `request.${isDenied ? 'denied' : status}`,
    by: by ?? record.requester,
    channel: channel ?? record.channel,
    stack,
    target,
    request: id,
    plan: plan ?? undefined,
    changes: tells ? changes.map(audited) : undefined,
    objects: objects.length > 0 ? objects : undefined,
    reason: by ? reason : (record.reason ?? undefined),
    approvers: approvers.length > 0 ? approvers : undefined,
    // Any other message may quote a target, and the log is not encrypted.
    detail: isDenied ? error.message : error?.code,
  }
}

function audited({ op, type, name, kept, diff }: Change): NonNullable<AuditEntry['changes']>[number] {
  return { op, type, name, kept, keptObjects: keptObjectsOf({ diff }).length || undefined }
}

export function countersOf({ target, action, status, error }: RequestRecord): string[] {
  if (!isFinal(status)) return []
  const failure = error ? [series('request_errors_total', { target, code: error.code })] : []
  return [series('requests_total', { target, action, status }), ...failure]
}

export function supersededBy(later: string, inSeries: boolean): Completion & { error: Failure } {
  const message = describeSuperseded(later, inSeries)
  return { status: 'expired', error: { code: 'superseded', message, resource: null } }
}

export function endOf({ status, cancelled, started, isLate }: Overdue): Completion {
  if (cancelled) return { status: 'cancelled' }
  if (isLate && !started) return { status: 'expired', error: WINDOW_MISSED }
  if (status === 'awaiting_approval') return { status: 'expired' }
  if (status === 'awaiting_promotion') return { status: 'expired', error: NOT_PROMOTED }
  const message = started ? 'it did not finish within limits.run' : 'it was not begun within limits.queued'
  return { status: started ? 'failed' : 'expired', error: { code: 'timed_out', message, resource: null } }
}

/** A change that failed, or took several attempts, reports what they all did between them. */
export async function outcomeOf(
  record: RequestRecord,
  { status, outcome, error }: Completion,
  events: () => Promise<RequestEvent[]>,
  wasSuspended: boolean,
): Promise<Outcome | undefined> {
  const { action, plan, inputs, attempts, waiting } = record
  const why = (error?.code === 'timed_out' || error?.code === 'window_missed') && waiting ? `; ${waiting.message}` : ''
  const stopped = error && { ...error, message: error.message + why }
  const { changes, settings, notes, destructive } = record
  const soFar = wasSuspended && { changes, settings, notes, destructive }
  const latest = outcome ?? { ...NO_OUTCOME, ...soFar, ...(inputs && { inputs }), plan, error: stopped ?? null }
  const isUnstopped = !outcome && (status === 'cancelled' || error?.code === 'not_promoted')
  const wasUnderWay = wasSuspended || record.status === 'running'
  if (isUnstopped && wasUnderWay) latest.notes = [...latest.notes, NOT_STOPPED]
  if (!outcome && record.status === 'awaiting_approval') return stopped && latest
  const simple = status === 'awaiting_approval' || (status === 'succeeded' && attempts.length === 1)
  if (simple || !['apply', 'destroy', 'rollback', ...OPERATIONS].includes(action)) return latest
  const tallied = tally(await events(), latest.changes, status === 'succeeded' ? status : 'stopped')
  const cutOff = isUnstopped && !wasUnderWay ? tallied.unfinished.filter(({ state }) => state === 'failed') : []
  return { ...latest, ...tallied, notes: [...latest.notes, ...cutOff.map(({ name }) => `${name}: ${CUT_OFF}`)] }
}

/** The same for a change that waits for its target or for promotion. */
export async function outcomeSoFar(
  { attempts }: RequestRecord,
  latest: Outcome,
  events: () => Promise<RequestEvent[]>,
): Promise<Outcome> {
  return attempts.length > 1 ? { ...latest, ...tally(await events(), latest.changes, 'waiting') } : latest
}

export function wrongStatus(status: Status, wanted: string): StackhandError {
  return new StackhandError('wrong_status', `the request's status is ${status}, so it cannot be ${wanted}`)
}
