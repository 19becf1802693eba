import { describeNeed } from '../access/approvals.ts'
import type { Change, RequestRecord, Status } from '../model/record.ts'
import { describeWindow } from '../model/window.ts'
import { decisionLines } from './decision.ts'
import { describeSetting, destroys, printable, renderChanges } from './text.ts'

// A request in plain lines, for a chat message or a pull request's comment.

export const SIGNS: Record<Status, string> = {
  queued: '⏳',
  running: '⏳',
  awaiting_approval: '✋',
  awaiting_promotion: '✋',
  succeeded: '✅',
  failed: '❌',
  rejected: '🚫',
  cancelled: '🚫',
  expired: '⌛',
}

export function signOf({ status, action, changes }: RequestRecord): string {
  return action === 'check' && changes.length > 0 ? '⚠️' : SIGNS[status]
}

/** What matters most comes first, since the end may be cut off. */
export function summaryLines(record: RequestRecord, changes = record.changes): string[] {
  const { status, error, waiting, approval, settings, unfinished, notes, outputs } = record
  const window = !record.finishedAt && waiting?.reason !== 'scheduled' && describeWindow(record)
  const lines = [
    ...(error ? [`error: ${error.resource ? `${error.resource}: ` : ''}${error.message} [${error.code}]`] : []),
    ...(waiting && waiting.reason !== 'next' ? [`waiting: ${waiting.message}`] : []),
    ...(status === 'awaiting_approval' ? (approval?.needs ?? []) : []).map((need) => `needs ${describeNeed(need)}`),
    ...(window ? [`window: ${window}`] : []),
    ...decisionLines(record),
    ...notes.map((note) => `note: ${note}`),
    ...settings.map((setting) => `${setting.path}: ${describeSetting(setting)}`),
    ...unfinished.map(({ op, name, state }) => `${state}: ${op} ${name}`),
    ...Object.entries(status === 'succeeded' && record.action !== 'check' ? outputs : {}).map(
      ([name, value]) => `output ${name} = ${JSON.stringify(value)}`,
    ),
  ]
  return [...lines.map(printable), ...changeLines(changes)].flatMap((line) => line.split('\n'))
}

/** With what destroys something first. */
export function changeLines(changes: Change[]): string[] {
  const harms = (change: Change): number => Number(destroys(change) || !!change.overwritesEdit)
  return renderChanges(
    changes.toSorted((a, b) => harms(b) - harms(a)),
    (_tone, text) => text,
  )
}

/** Where the console shows something, if stackhand knows its own address. */
export function pageOf(
  publicUrl: string | undefined,
  kind: 'requests' | 'rollouts' | 'stacks',
  name: string,
): string | undefined {
  return publicUrl && `${new URL(publicUrl).origin}/${kind}/${encodeURIComponent(name)}`
}
