import type { Change, RequestRecord } from '../model/record.ts'
import type { RolloutRecord } from '../model/rollout.ts'
import { rolloutLines } from './rollout.ts'
import { describeRollout } from './rollout-brief.ts'
import { changeLines, pageOf, summaryLines } from './summary.ts'
import { describeResult, printable } from './text.ts'

/** What a callback's body holds. */
export interface CallbackEvent {
  type: string
  timestamp?: string
  data: { stack: string; target: string; action?: string; id?: string }
}

export const STACK_EVENTS: Record<string, [sign: string, headline: string]> = {
  'stack.drifted': ['⚠️', 'has drifted'],
  'stack.in_sync': ['✅', 'is in sync again'],
  'stack.unknown': ['❓', 'cannot be checked'],
  'stack.repair_stopped': ['🛑', 'is no longer repaired by itself'],
  'stack.expiring': ['⌛', 'expires soon'],
}

const isAboutRequest = (type: string): boolean => type.startsWith('request.')
const isAboutRollout = (type: string): boolean => type.startsWith('rollout.')

/** Such as "shop has drifted". */
export function titleOf({ type, data }: CallbackEvent): string {
  if (isAboutRollout(type)) return describeRollout(data as object as RolloutRecord).join(', ')
  if (!isAboutRequest(type)) return `${data.stack} ${STACK_EVENTS[type]?.[1] ?? type}`
  return describeResult(data as RequestRecord).join(', ')
}

/** In plain lines, with what matters most first. */
export function detailsOf({ type, data }: CallbackEvent): string {
  if (isAboutRollout(type)) return rolloutLines(data as object as RolloutRecord).join('\n')
  if (isAboutRequest(type)) {
    const record = data as RequestRecord
    const asked = `${record.id} on ${record.target}, asked by ${record.requester}`
    return [printable(record.reason ? `${asked}: ${record.reason}` : asked), ...summaryLines(record)].join('\n')
  }
  const { cause, expiresAt, changes = [] } = data as { cause?: string; expiresAt?: string; changes?: Change[] }
  const lines = [
    `on ${data.target}`,
    cause && printable(cause),
    expiresAt && `it is destroyed at ${expiresAt}, unless someone extends it`,
    changes.length > 0 && 'a repair would do this:',
  ]
  return [...lines.filter(Boolean), ...changeLines(changes)].join('\n')
}

export function linkOf({ type, data }: CallbackEvent, publicUrl: string | undefined): string {
  const kind = isAboutRollout(type) ? 'rollouts' : isAboutRequest(type) ? 'requests' : 'stacks'
  return pageOf(publicUrl, kind, kind === 'stacks' ? data.stack : (data.id ?? '')) ?? ''
}
