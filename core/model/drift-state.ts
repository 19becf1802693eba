import { createHash } from 'node:crypto'
import { canonicalJson } from '../util/json.ts'
import type { Change, DriftEntry, DriftSummary, Status } from './record.ts'

/** Outputs of other stacks that are no longer what the revision read. */
export interface UpstreamDrift {
  cause: string
  /** Differs with their new values. */
  digest: string
  /** What a repair would do that keeps the old values. */
  edits: Change[]
}

/** What one look at a stack's objects, or one change to them, has shown. */
export type Finding =
  | { kind: 'checked'; changes: Change[]; upstream?: UpstreamDrift; request?: string }
  | { kind: 'unreadable'; cause: string; request?: string }
  | { kind: 'applied'; request: string; isAutomatic: boolean }
  | { kind: 'half_applied'; request: string }

export interface DriftState extends DriftSummary {
  stackId: string
  /** What a repair would do. */
  changes: Change[]
  upstream?: UpstreamDrift
  /** The digest of upstream values that someone has refused to take. */
  declined?: string
  /** What was last reported: `in_sync`, `unknown`, or the fingerprint of some drift. */
  told: string
  /** The same for the stack's callback, if that has heard less than the notify routes. */
  toldCallback?: string
  /** The automatic repair that was last asked for, until the stack is in sync again. */
  repair?: { key: string; fingerprint: string; follows?: boolean }
  /** Automatic repairs that followed each other closely. */
  rounds?: { count: number; lastAt: number }
  /** A request that stopped half-way, of which nothing is left, since the stack has been in sync after it. */
  undone?: string
  /** How many entries its history has had. */
  entries: number
}

export interface Circumstances {
  now: number
  unknownAfterMs: number
  /** Whether it is soon checked again if it cannot be read. */
  isMonitored: boolean
  /** Whether the stack's callback hears of this finding. */
  callbackHears?: boolean
  /** The request that has stopped half-way, if any. */
  halfApplied?: string
  /** Only if it may be repaired without anyone asking. */
  repairs?: { remediate?: boolean; follow?: boolean; periodMs: number; last: Status | 'unsent' | undefined }
}

type DriftEvent = 'drifted' | 'in_sync' | 'unknown' | 'repair_stopped'

export interface Advance {
  state: DriftState
  /** For the notify routes. */
  events: DriftEvent[]
  callbackEvents: DriftEvent[]
  entry?: DriftEntry
  /** When it has to be checked again, whatever its schedule says. */
  due?: number
  sendsRepair: boolean
}

const MAX_ROUNDS = 3
/** Drift that stays away this long, and for two scheduled checks, is not a fight. */
const CALM_MS = 600_000
const RETRY_UNKNOWN_MS = 60_000

export const UNCHECKED: DriftSummary = {
  status: 'unknown',
  checkedAt: null,
  since: null,
  cause: null,
  snoozedUntil: null,
  repairStopped: null,
}

export function firstState(stackId: string): DriftState {
  return { ...UNCHECKED, stackId, changes: [], told: 'in_sync', entries: 0 }
}

export function summaryOf(state: DriftSummary, now = Date.now()): DriftSummary {
  const { status, checkedAt, since, cause, snoozedUntil, repairStopped } = state
  return { status, checkedAt, since, cause, snoozedUntil: isSnoozed(state, now) ? snoozedUntil : null, repairStopped }
}

/** What a finding means: the new state, whom to tell, and whether to repair. */
export function advance(before: DriftState, finding: Finding, circumstances: Circumstances): Advance {
  const { now, unknownAfterMs, repairs, halfApplied } = circumstances
  const at = new Date(now).toISOString()
  const { status, changes, cause } = readingOf(finding, halfApplied)
  const since = status === before.status ? (before.since ?? at) : at
  const upstream = finding.kind === 'checked' ? finding.upstream : undefined
  const state: DriftState = { ...before, status, changes, cause, upstream, since, checkedAt: at }
  const result: Advance = { state, events: [], callbackEvents: [], sendsRepair: false }
  const reportKey = reportKeyOf(state)
  if (reportKey !== reportKeyOf(before) || before.since === null) {
    result.entry = { at, status, changes, cause, request: finding.request ?? null }
    state.entries++
  }
  if (status === 'in_sync')
    [state.repair, state.declined, state.undone] = [undefined, undefined, halfApplied ?? state.undone]
  if (finding.kind === 'applied' && !finding.isAutomatic) [state.rounds, state.repairStopped] = [undefined, null]

  const lastsAt = Date.parse(since) + unknownAfterMs
  const isQuiet = status !== 'in_sync' && isSnoozed(state, now)
  // The request's own callback tells of a change that failed.
  const mayPass = finding.kind === 'half_applied' || (status === 'unknown' && now < lastsAt)
  if (!isQuiet && !mayPass) {
    const { told, toldCallback = told } = before
    if (reportKey !== told) result.events.push(status)
    if (reportKey !== toldCallback && circumstances.callbackHears) result.callbackEvents.push(status)
    ;[state.told, state.toldCallback] = [reportKey, circumstances.callbackHears ? undefined : toldCallback]
  }
  if (finding.kind === 'unreadable' && circumstances.isMonitored) {
    result.due = Math.min(now + RETRY_UNKNOWN_MS, lastsAt > now ? lastsAt : Number.POSITIVE_INFINITY)
  } else if (isQuiet) result.due = Date.parse(state.snoozedUntil ?? at)
  if (status === 'drifted' && repairs && !isQuiet) decideOnRepair(result, reportKey, repairs, now)
  return result
}

/** What is wrong with the objects, apart from any new values of other stacks. */
export function editsOf({ upstream, changes }: DriftState): Change[] {
  return upstream?.edits ?? changes
}

function decideOnRepair(
  result: Advance,
  reportKey: string,
  { remediate = true, follow = false, last, periodMs }: NonNullable<Circumstances['repairs']>,
  now: number,
): void {
  const { state } = result
  const { repair: earlier, upstream } = state
  if (last === 'queued' || last === 'running' || last === 'awaiting_approval' || last === 'awaiting_promotion') return
  const wasDeclined = last === 'rejected' || last === 'cancelled' || last === 'expired'
  if (earlier?.follows && wasDeclined && upstream) state.declined = earlier.fingerprint
  const follows = follow && upstream !== undefined && upstream.digest !== state.declined
  if (!follows && !(remediate && editsOf(state).length > 0)) return
  const fingerprint = follows ? upstream.digest : reportKey
  const isRepeat = earlier?.fingerprint === fingerprint
  if (wasDeclined && isRepeat) return
  // New values are no fight, however often they come.
  if (follows && !isRepeat) [state.rounds, state.repairStopped] = [undefined, null]
  if (state.repairStopped) return
  if (last !== 'unsent' || Boolean(earlier?.follows) !== follows) {
    const count = state.rounds && now - state.rounds.lastAt < Math.max(CALM_MS, 2 * periodMs) ? state.rounds.count : 0
    if (count >= MAX_ROUNDS) {
      state.repairStopped = `it has drifted again after each of ${count} repairs; an apply, or a repair on request, lets them go on`
      result.events.push('repair_stopped')
      result.callbackEvents.push('repair_stopped')
      return
    }
    state.rounds = { count: count + 1, lastAt: now }
    state.repair = { key: `${state.stackId} ${now} ${count}`, fingerprint, follows }
  }
  result.sendsRepair = true
}

function readingOf(finding: Finding, halfApplied?: string): Pick<DriftState, 'status' | 'changes' | 'cause'> {
  switch (finding.kind) {
    case 'checked':
      if (finding.changes.length === 0) return { status: 'in_sync', changes: [], cause: null }
      return {
        status: 'drifted',
        changes: finding.changes,
        cause: halfApplied
          ? `the request ${halfApplied} stopped half-way, so a repair would undo it`
          : (finding.upstream?.cause ?? null),
      }
    case 'applied':
      return { status: 'in_sync', changes: [], cause: null }
    case 'unreadable':
      return { status: 'unknown', changes: [], cause: finding.cause }
    case 'half_applied':
      return { status: 'unknown', changes: [], cause: `the request ${finding.request} stopped half-way` }
  }
}

/** Only the live side counts, since a job file may give another value each time. */
function reportKeyOf({ status, changes, upstream }: DriftState): string {
  if (status !== 'drifted') return status
  const live = changes.map(({ op, name, diff }) => [op, name, diff.map(({ path, from }) => ({ path, from }))])
  return createHash('sha256')
    .update(canonicalJson(upstream ? [live, upstream.digest] : live))
    .digest('base64url')
}

/** Whether it has been snoozed, and not checked since that ended. */
export function awaitsEndOfSnooze({ snoozedUntil, checkedAt }: DriftState): boolean {
  return snoozedUntil !== null && (checkedAt ?? '') < snoozedUntil
}

function isSnoozed({ snoozedUntil }: DriftSummary, now: number): boolean {
  return snoozedUntil !== null && Date.parse(snoozedUntil) > now
}
