import type { DriftSummary } from './record.ts'

export const DRIFT_STATUSES = ['in_sync', 'drifted', 'unknown', 'not_watched'] as const
export type DriftStatus = (typeof DRIFT_STATUSES)[number]

type Seen = Pick<DriftSummary, 'status'> & { watched: boolean }

/** A stack's drift in one word. Where nobody is looking, what the last check found says nothing about now. */
export function driftStatusOf({ status, watched }: Seen): DriftStatus {
  return watched ? status : 'not_watched'
}

/** For the filter of a list. Drift that was found stays listed, whether or not the stack is watched. */
export function hasDriftStatus(drift: Seen, wanted: DriftStatus | undefined): boolean {
  return wanted === undefined || wanted === driftStatusOf(drift) || (wanted === drift.status && wanted !== 'in_sync')
}

/** Such as "drifted", or "not watched, never checked". */
export function describeDriftStatus({ status, watched, checkedAt }: Seen & Pick<DriftSummary, 'checkedAt'>): string {
  const found = status.replace('_', ' ')
  return watched ? found : `not watched, ${checkedAt ? `last checked at ${checkedAt} (${found})` : 'never checked'}`
}
