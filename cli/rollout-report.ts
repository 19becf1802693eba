import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../client/client.ts'
import { isFinal, isSettled, type Status } from '../core/model/record.ts'
import type { RolloutRecord } from '../core/model/rollout.ts'
import { groupLines, intentLines, statusLines } from '../core/render/rollout.ts'
import { describeRollout } from '../core/render/rollout-brief.ts'
import { printable, renderChanges } from '../core/render/text.ts'
import { connectClient } from './connect.ts'
import { exitCodeOf } from './report.ts'
import { paint, print, printJson } from './terminal.ts'

export interface Following {
  json?: boolean
  detailedExitcode?: boolean
  /** Without it, the rollout is shown as it is. */
  until?: (status: Status) => boolean
}

const LOOK_EVERY_S = 1

export function planLines(record: RolloutRecord): string[] {
  const groups = groupLines(record, (changes) => renderChanges(changes, paint), Number.POSITIVE_INFINITY)
  const reason = record.reason ? [printable(`reason: ${record.reason.replace(/\s+/g, ' ')}`)] : []
  return [...groups, '', ...intentLines(record), ...reason, '']
}

/** Prints a rollout's plan, each stack's result as it comes, and how the whole has ended or stands. */
export async function followRollout(client: Client, first: RolloutRecord, options: Following): Promise<void> {
  const { json, until = () => true } = options
  const printed = new Set<string>()
  let [record, hasShownPlan] = [first, false]
  for (;;) {
    if (!json && !hasShownPlan && record.groups.length > 0) print(...planLines(record))
    hasShownPlan = record.groups.length > 0
    const news = progressLines(record).filter((line) => !printed.has(line))
    for (const line of news) printed.add(line)
    if (!json) print(...news)
    if (until(record.status)) break
    // The API answers at once for one that awaits a person.
    if (isSettled(record.status)) await sleep(LOOK_EVERY_S * 1000)
    record = await client.rollout(record.id, LOOK_EVERY_S)
  }
  if (json) printJson(record)
  else printStatus(record)
  const changes = record.groups.flatMap((group) => group.changes)
  process.exitCode = exitCodeOf({ ...record, changes }, options.detailedExitcode)
}

/** What `status`, `logs` and `wait` do with a rollout's ID. */
export async function showRollout(id: string, options: Following): Promise<void> {
  const client = connectClient()
  await followRollout(client, await client.rollout(id), options)
}

/** What `approve`, `reject`, `cancel` and `redeliver` do with one. Only an approval exits with the rollout's own code. */
export async function decideOnRollout(
  id: string,
  verb: 'approve' | 'reject' | 'cancel' | 'redeliver',
  { json, ...body }: { json?: boolean; plan?: string; reason?: string },
): Promise<void> {
  const client = connectClient()
  const record = await client.actOnRollout(id, verb, body)
  const until = { approve: isSettled, reject: isFinal, cancel: isFinal, redeliver: undefined }[verb]
  await followRollout(client, record, { json, until })
  if (verb !== 'approve') process.exitCode = 0
}

function progressLines({ action, stacks }: RolloutRecord): string[] {
  const lines = (action === 'plan' ? [] : stacks).flatMap(({ stack, wave, status, request, waiting, rollback }) => [
    waiting && `  wave ${wave}, ${stack}: ${waiting}`,
    status !== 'skipped' && isFinal(status) && `  wave ${wave}, ${stack}: ${status} (${request})`,
    rollback?.status === 'succeeded' && `  wave ${wave}, ${stack}: rolled back (${rollback.request})`,
  ])
  return lines.flatMap((line) => (line ? printable(line) : []))
}

function printStatus(record: RolloutRecord): void {
  const { id, action, status, plan, stacks } = record
  const [title, summary] = describeRollout(record)
  const tone = status === 'succeeded' ? 'added' : status === 'failed' ? 'removed' : 'changed'
  print(...statusLines(record))
  if (action === 'plan' && status === 'succeeded') print(paint('quiet', `digest, for --if-plan: ${plan}`))
  print(`${paint(tone, title)}, ${summary} ${paint('quiet', `(${id})`)}`)
  if (status === 'awaiting_approval') print(`someone else can approve it with: stackhand approve ${id} --plan ${plan}`)
  for (const { request } of stacks.filter((one) => one.status === 'awaiting_promotion'))
    print(`go on with: stackhand canary promote ${request}`)
}
