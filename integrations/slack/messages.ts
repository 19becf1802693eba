import type { Button, KnownBlock } from '@slack/web-api'
import { type Change, isFinal, type RequestEvent, type RequestRecord } from '../../core/model/record.ts'
import type { StackRecord } from '../../core/model/stack.ts'
import { STACK_EVENTS } from '../../core/render/event.ts'
import { changeLines, pageOf, signOf, summaryLines } from '../../core/render/summary.ts'
import { describeResult, summarize } from '../../core/render/text.ts'
import { shorten } from '../../core/util/shorten.ts'
import { button, buttons, code, context, header, type Message, section } from './blocks.ts'
import type { Notice } from './sync-tasks.ts'

export const SNOOZE_FOR = '4h'
export const LONGEST_REASON = 500

type Drifted = Pick<StackRecord, 'id' | 'name' | 'revision'>

/** A request as it is now. `events` give the progress of one that runs, and `drifted` is the stack of a check. */
export function aboutRequest(
  record: RequestRecord,
  { events = [], drifted, publicUrl }: { events?: RequestEvent[]; drifted?: Drifted; publicUrl?: string },
): Message {
  const { id, status, requester, channel, target, reason, decision, breakGlass } = record
  const start = events.findLastIndex(({ type }) => type === 'plan')
  const plan = events[start]
  const changes = plan?.type === 'plan' ? plan.changes : record.changes
  const [title = '', summary] = describeResult(record)
  const url = pageOf(publicUrl, 'requests', id)
  const facts = [
    `asked by ${requester} (${channel})`,
    `target ${target}`,
    breakGlass && 'breaks the glass',
    decision && (status === 'rejected' || status === 'cancelled') && `${status} by ${decision.by}`,
    id,
  ]
  const state = plan ? progressOf(changes, events.slice(start)) : summary
  return {
    text: [title, summary].filter(Boolean).join(', '),
    blocks: [
      header(`${signOf(record)} ${title}`),
      ...[state, reason && `Reason: ${shorten(reason, LONGEST_REASON)}`].flatMap((line) => (line ? section(line) : [])),
      ...code(summaryLines(record, changes), { url, command: `stackhand logs ${id}` }),
      ...(drifted ? driftButtons(drifted) : buttons(...decisionsOn(record))),
      context(facts.filter(Boolean).join(' · '), { url, label: 'Open' }),
    ],
  }
}

export function decisionsOn({ id, status, plan }: Pick<RequestRecord, 'id' | 'status' | 'plan'>): Button[] {
  if (isFinal(status)) return []
  if (status === 'awaiting_promotion')
    return [button('promote', 'Promote', [id], 'primary'), button('cancel', 'Fail canaries', [id], 'danger')]
  const cancel = button('cancel', 'Cancel', [id])
  if (status !== 'awaiting_approval') return [cancel]
  const values = [id, plan ?? '']
  return [
    button('approve', 'Approve', values, 'primary'),
    button('reject', 'Reject', values, 'danger'),
    button('decide', 'Give a reason', values),
    cancel,
  ]
}

function progressOf(planned: Change[], events: RequestEvent[]): string {
  const states = new Map(events.flatMap((event) => (event.type === 'step' ? [[event.name, event.state] as const] : [])))
  const named = (wanted: string): string[] => [...states].flatMap(([name, state]) => (state === wanted ? name : []))
  const now = named('started').slice(0, 5).join(', ')
  return `${summarize(planned, false)}; ${named('done').length} of ${planned.length} done${now && `, now at ${now}`}`
}

export function driftButtons({ id, name, revision }: Drifted): KnownBlock[] {
  const values = [name, id, revision]
  return buttons(button('repair', 'Repair', values, 'primary'), button('snooze', `Snooze ${SNOOZE_FOR}`, values))
}

export function aboutStack({ type, stackId, data }: Notice, publicUrl: string | undefined): Message {
  const { stack, target, owner, changes = [], cause, revision = 0, repairing, expiresAt } = data
  const [sign, headline] = STACK_EVENTS[type] ?? ['', type]
  const url = pageOf(publicUrl, 'stacks', stack)
  const lines = [
    cause,
    expiresAt && `It is destroyed at ${expiresAt}, unless someone extends it.`,
    changes.length > 0 && (repairing ? 'It is being repaired:' : 'A repair would do this:'),
  ]
  return {
    text: `${stack} ${headline}`,
    blocks: [
      header(`${sign} ${stack} ${headline}`),
      ...lines.flatMap((line) => (line ? section(line) : [])),
      ...code(changeLines(changes), { url, command: `stackhand drift ${stack}` }),
      ...(changes.length > 0 ? driftButtons({ id: stackId, name: stack, revision }) : []),
      context(`target ${target} · owned by ${owner}`, { url, label: 'Open' }),
    ],
  }
}
