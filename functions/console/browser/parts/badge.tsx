import type { ComponentChildren, VNode } from 'preact'
import type { DriftSummary, Status } from '../../../../core/record.ts'
import { label } from '../lib/words.ts'

export type Tone = 'good' | 'bad' | 'warn' | 'busy' | 'idle'

export const STATUS_TONES: Record<Status, Tone> = {
  queued: 'idle',
  running: 'busy',
  awaiting_approval: 'warn',
  succeeded: 'good',
  failed: 'bad',
  rejected: 'bad',
  cancelled: 'idle',
  expired: 'idle',
}

export const DRIFT_TONES: Record<DriftSummary['status'], Tone> = { in_sync: 'good', drifted: 'warn', unknown: 'idle' }

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>
}

export function StatusBadge({ status }: { status: Status }): VNode {
  return <Badge tone={STATUS_TONES[status]}>{label(status)}</Badge>
}

export function DriftBadge({ drift: { status, snoozedUntil } }: { drift: DriftSummary }): VNode {
  return (
    <Badge tone={DRIFT_TONES[status]}>
      {label(status)}
      {snoozedUntil && ', snoozed'}
    </Badge>
  )
}
