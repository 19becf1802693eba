import { describeFreeze, freezeOn } from '../model/freeze.ts'
import type { Failure, Freeze } from '../model/record.ts'
import type { ChangeRequest } from '../model/request.ts'
import { describeWindow } from '../model/window.ts'

/** Why a request may be planned and approved, but may not write yet. */
export interface Hold {
  reason: 'scheduled' | 'frozen'
  message: string
  /** When it ends, in ms. For a freeze with no end, it is now. */
  until: number
}

export const WINDOW_MISSED: Failure = {
  code: 'window_missed',
  message: 'it had not begun by its notAfter',
  resource: null,
}

/** The window comes first, since a freeze may be over by then. */
export function holdOn(request: ChangeRequest, freezes: Freeze[], now = Date.now()): Hold | undefined {
  const opens = Date.parse(request.notBefore ?? '')
  if (opens > now)
    return { reason: 'scheduled', message: `scheduled to begin ${describeWindow(request)}`, until: opens }
  const freeze = freezeOn(freezes, request)
  return (
    freeze && {
      reason: 'frozen',
      message: describeFreeze(freeze),
      until: Math.max(now, Date.parse(freeze.until ?? '') || 0),
    }
  )
}

/** Approvers have the whole of a freeze and `limitMs` after it, but no longer than the window lasts. */
export function approvalDeadline(notAfter: string | undefined, hold: Hold | undefined, limitMs: number): number {
  const from = hold?.reason === 'frozen' ? hold.until : Date.now()
  return Math.min(from + limitMs, notAfter ? Date.parse(notAfter) : Number.POSITIVE_INFINITY)
}
