import type { Client } from '../client/client.ts'
import { describeNeed } from '../core/access/approvals.ts'
import { isSettled, type RequestEvent, type RequestRecord } from '../core/model/record.ts'
import { describeWindow } from '../core/model/window.ts'
import { decisionLines } from '../core/render/decision.ts'
import { describeResult, describeSetting, printable, renderChanges, type Tone } from '../core/render/text.ts'
import { EXIT, paint, print, printAside } from './terminal.ts'

const DOING = {
  create: 'creating',
  update: 'updating',
  replace: 'replacing',
  delete: 'deleting',
  import: 'importing',
  restart: 'restarting',
  scale: 'scaling',
  dispatch: 'dispatching',
}
const QUEUED_NOTICE_MS = 3000

type StopsAt = (record: RequestRecord) => boolean

/** Nothing more happens for now, unless someone acts or the request's window opens. */
export const isAtRest: StopsAt = ({ status, waiting }) => isSettled(status) || waiting?.reason === 'scheduled'

/** Follows a request until `stopsAt` accepts it, printing its plan and progress in one of these forms. */
export async function watch(
  client: Client,
  id: string,
  form: 'text' | 'json' | 'none' = 'text',
  stopsAt = isAtRest,
): Promise<RequestRecord> {
  const explain = async (): Promise<void> => {
    const { waiting } = await client.request(id)
    if (waiting) printAside(`request ${id} is queued: ${waiting.message}`)
  }
  const notice = setTimeout(() => explain().catch(() => {}), QUEUED_NOTICE_MS)
  const startedAt = new Map<string, number>()
  let kept = new Set<string>()
  let attempts = 0
  try {
    for await (const event of client.follow(id)) {
      if (event.type !== 'status' || event.status !== 'queued') clearTimeout(notice)
      if (event.type === 'plan') kept = new Set(event.changes.flatMap((change) => (change.kept ? change.name : [])))
      if (form === 'text') print(...describeEvent(event, startedAt, kept))
      if (form === 'json') print(JSON.stringify(event))
      if (event.type !== 'status') continue
      if (event.status === 'running') attempts++
      if (!isSettled(event.status) && !(event.status === 'queued' && attempts > 0)) continue
      const record = await client.request(id)
      // It may have moved on since, and then there is more to come.
      if (record.status !== event.status || (event.status === 'queued' && record.attempts.length > attempts)) continue
      if (stopsAt(record)) return record
      if (isSettled(record.status)) printAside(`request ${id} is ${record.status.replace('_', ' ')}`)
    }
    return await client.request(id)
  } finally {
    clearTimeout(notice)
  }
}

function describeEvent(event: RequestEvent, startedAt: Map<string, number>, kept: Set<string>): string[] {
  if (event.type === 'status' || event.type === 'approval') return []
  if (event.type === 'plan') return event.changes.length > 0 ? [...renderChanges(event.changes, paint), ''] : []
  if (event.type === 'log')
    return [paint('quiet', printable(`  ${event.name ? `${event.name}: ` : ''}${event.message}`))]
  const { name, op, state, at } = event
  if (op === 'delete' && kept.has(name) && state !== 'failed')
    return state === 'done' ? [paint('quiet', printable(`  ${name}: kept`))] : []
  const label = printable(`  ${name}: ${state === 'started' ? DOING[op] : op}`)
  if (state === 'started') {
    startedAt.set(name + op, Date.parse(at))
    return [paint('quiet', `${label}…`)]
  }
  const took = seconds(Date.parse(at) - (startedAt.get(name + op) ?? Date.parse(at)))
  return [`${label} ${paint(state === 'done' ? 'added' : 'removed', state)} ${paint('quiet', took)}`]
}

/** How a request ended, or where it stands. */
export function printResult(record: RequestRecord): void {
  const { id, status, waiting, unfinished, notes, outputs, error, createdAt, finishedAt } = record
  const tone = status === 'succeeded' ? 'added' : status === 'failed' ? 'removed' : 'changed'
  const [title, summary] = describeResult(record)
  const isScheduled = waiting?.reason === 'scheduled'
  const window = !finishedAt && !isScheduled && describeWindow(record)
  const took = finishedAt ? `, ${seconds(Date.parse(finishedAt) - Date.parse(createdAt))}` : ''
  const line = (tone: Tone, label: string, text: string): void => print(`${paint(tone, label)} ${printable(text)}`)
  for (const setting of record.settings) line('changed', `${setting.path}:`, describeSetting(setting))
  for (const { op, name, state } of unfinished) line('removed', `${state}:`, `${op} ${name}`)
  if (window) line('changed', 'window:', window)
  if (waiting) line('changed', 'waiting:', waiting.message)
  if (status !== 'awaiting_approval') print(...decisionLines(record).map(printable))
  for (const note of notes) line('changed', 'note:', note)
  for (const [name, value] of Object.entries(outputs)) line('quiet', 'output', `${name} = ${JSON.stringify(value)}`)
  if (record.action === 'plan' && status === 'succeeded') print(paint('quiet', `digest, for --if-plan: ${record.plan}`))
  print(`${paint(tone, title)}${summary ? `, ${summary}` : ''} ${paint('quiet', `(${id}${took})`)}`)
  if (status === 'awaiting_approval') {
    for (const need of record.approval?.needs ?? []) print(printable(`it needs ${describeNeed(need)}`))
    for (const { by, reason } of record.approval?.given ?? [])
      print(printable(`${by} has approved it${reason ? `: ${reason}` : ''}`))
    print(`someone else can approve it with: stackhand approve ${id} --plan ${record.plan}`)
  }
  if (status === 'awaiting_promotion')
    print(`go on with: stackhand canary promote ${id}`, `or stop with: stackhand canary fail ${id}`)
  if (isScheduled) print(`nothing has changed yet; follow it with: stackhand wait ${id}`)
  if (error) printAside(`error: ${error.resource ? `${error.resource}: ` : ''}${error.message} [${error.code}]`)
}

export function exitCodeOf(
  { status, action, changes }: Pick<RequestRecord, 'status' | 'action' | 'changes'>,
  detailed = false,
): number {
  if (status === 'awaiting_approval' || status === 'awaiting_promotion') return EXIT.awaitsApproval
  if (status === 'queued' || status === 'running') return EXIT.ok
  if (status !== 'succeeded') return EXIT.failed
  return changes.length > 0 && (action === 'check' || detailed) ? EXIT.differs : EXIT.ok
}

function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(ms < 1000 ? 2 : 1)} s`
}
