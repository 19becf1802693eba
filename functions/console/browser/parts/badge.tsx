import type { ComponentChildren, VNode } from 'preact'
import { type DriftStatus, driftStatusOf } from '../../../../core/model/drift-status.ts'
import type { StackView, Status } from '../../../../core/model/record.ts'
import { label } from '../lib/words.ts'
import { Time } from './time.tsx'

export type Tone = 'good' | 'bad' | 'warn' | 'busy' | 'idle'

export const STATUS_TONES: Record<Status, Tone> = {
  queued: 'idle',
  running: 'busy',
  awaiting_approval: 'warn',
  awaiting_promotion: 'warn',
  succeeded: 'good',
  failed: 'bad',
  rejected: 'bad',
  cancelled: 'idle',
  expired: 'idle',
}

export const DRIFT_TONES: Record<DriftStatus, Tone> = {
  in_sync: 'good',
  drifted: 'warn',
  unknown: 'idle',
  not_watched: 'idle',
}

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>
}

export function StatusBadge({ status }: { status: Status }): VNode {
  return <Badge tone={STATUS_TONES[status]}>{label(status)}</Badge>
}

export function DriftBadge({ drift }: Pick<StackView, 'drift'>): VNode {
  const { status, watched, checkedAt, snoozedUntil } = drift
  return (
    <Badge tone={DRIFT_TONES[driftStatusOf(drift)]}>
      {label(driftStatusOf(drift))}
      {!watched && checkedAt && (
        <span>
          , {status === 'drifted' ? 'drifted' : 'checked'} <Time at={checkedAt} />
        </span>
      )}
      {snoozedUntil && ', snoozed'}
    </Badge>
  )
}
