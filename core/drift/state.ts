import { createHash } from 'node:crypto'
import { canonicalJson } from '../json.ts'
import type { Change, DriftEntry, DriftSummary, Status } from '../record.ts'

/** What one look at a stack's objects, or one change to them, has shown. */
export type Finding =
  | { kind: 'checked'; changes: Change[]; request?: string }
  | { kind: 'unreadable'; cause: string; request?: string }
  | { kind: 'applied'; request: string; isAutomatic: boolean }
  | { kind: 'half_applied'; request: string }

export interface DriftState extends DriftSummary {
  stackId: string
  /** What a repair would do. */
  changes: Change[]
  /** What was last reported: `in_sync`, `unknown`, or the fingerprint of some drift. */
  told: string
  /** The automatic repair that was last asked for, until the stack is in sync again. */
  repair?: { key: string; fingerprint: string }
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
  /** Whether it is checked without anyone asking. */
  isTended: boolean
  /** The request that has stopped half-way, if any. */
  halfApplied?: string
  /** Only if it may be repaired without anyone asking. */
  repairs?: { periodMs: number; last: Status | 'unsent' | undefined }
}

export interface Advance {
  state: DriftState
  events: ('drifted' | 'in_sync' | 'unknown' | 'repair_stopped')[]
  entry?: DriftEntry
  /** When it has to be checked again, whatever its schedule says. */
  due?: number
  sendsRepair: boolean
}

const MOST_ROUNDS = 3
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

export function summaryOf(state: DriftState, now = Date.now()): DriftSummary {
  const { status, checkedAt, since, cause, snoozedUntil, repairStopped } = state
  return { status, checkedAt, since, cause, snoozedUntil: isSnoozed(state, now) ? snoozedUntil : null, repairStopped }
}

/** What a finding means: the new state, whom to tell, and whether to repair. */
export function advance(before: DriftState, finding: Finding, circumstances: Circumstances): Advance {
  const { now, unknownAfterMs, repairs, halfApplied } = circumstances
  const at = new Date(now).toISOString()
  const { status, changes, cause } = readingOf(finding, halfApplied)
  const since = status === before.status ? (before.since ?? at) : at
  const state: DriftState = { ...before, status, changes, cause, since, checkedAt: at }
  const result: Advance = { state, events: [], sendsRepair: false }
  const news = newsOf(state)
  if (news !== newsOf(before) || before.since === null) {
    result.entry = { at, status, changes, cause, request: finding.request ?? null }
    state.entries++
  }
  if (status === 'in_sync') [state.repair, state.undone] = [undefined, halfApplied ?? state.undone]
  if (finding.kind === 'applied' && !finding.isAutomatic) [state.rounds, state.repairStopped] = [undefined, null]

  const lastsAt = Date.parse(since) + unknownAfterMs
  const isQuiet = status !== 'in_sync' && isSnoozed(state, now)
  // The request's own callback tells of a change that failed.
  const mayPass = finding.kind === 'half_applied' || (status === 'unknown' && now < lastsAt)
  if (news !== state.told && !isQuiet && !mayPass) {
    state.told = news
    result.events.push(status)
  }
  if (finding.kind === 'unreadable' && circumstances.isTended) {
    result.due = Math.min(now + RETRY_UNKNOWN_MS, lastsAt > now ? lastsAt : Number.POSITIVE_INFINITY)
  } else if (isQuiet) result.due = Date.parse(state.snoozedUntil ?? at)
  if (status === 'drifted' && repairs && !isQuiet && !state.repairStopped) decideOnRepair(result, news, repairs, now)
  return result
}

function decideOnRepair(
  result: Advance,
  fingerprint: string,
  { last, periodMs }: NonNullable<Circumstances['repairs']>,
  now: number,
): void {
  const { state } = result
  if (last === 'queued' || last === 'running' || last === 'awaiting_approval') return
  const wasDeclined = last === 'rejected' || last === 'cancelled' || last === 'expired'
  if (wasDeclined && state.repair?.fingerprint === fingerprint) return
  if (last !== 'unsent') {
    const count = state.rounds && now - state.rounds.lastAt < Math.max(CALM_MS, 2 * periodMs) ? state.rounds.count : 0
    if (count >= MOST_ROUNDS) {
      state.repairStopped = `it has drifted again after each of ${count} repairs; an apply, or a repair on request, lets them go on`
      result.events.push('repair_stopped')
      return
    }
    state.rounds = { count: count + 1, lastAt: now }
    state.repair = { key: `${state.stackId} ${now} ${count}`, fingerprint }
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
        cause: halfApplied ? `the request ${halfApplied} stopped half-way, so a repair would undo it` : null,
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
function newsOf({ status, changes }: DriftState): string {
  if (status !== 'drifted') return status
  const live = changes.map(({ op, name, diff }) => [op, name, diff.map(({ path, from }) => ({ path, from }))])
  return createHash('sha256').update(canonicalJson(live)).digest('base64url')
}

function isSnoozed({ snoozedUntil }: DriftState, now: number): boolean {
  return snoozedUntil !== null && Date.parse(snoozedUntil) > now
}
