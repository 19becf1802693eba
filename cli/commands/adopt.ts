import { globSync } from 'node:fs'
import { join } from 'node:path'
import type { Client } from '../../client/client.ts'
import type { Change, RequestRecord } from '../../core/model/record.ts'
import { printable, renderChanges } from '../../core/render/text.ts'
import { hasCode, messageOf, StackhandError } from '../../core/util/errors.ts'
import { forEachConcurrently, runWithBackoff } from '../bulk.ts'
import { connectClient } from '../connect.ts'
import { loadRequest } from '../request-file.ts'
import { EXIT, paint, print } from '../terminal.ts'

const OUTCOMES = ['adopted', 'adopted already', 'awaiting approval', 'left alone'] as const
type Result = [outcome: (typeof OUTCOMES)[number], ...details: string[]]

/** Applies the request files that only take over what exists. The stacks are all the progress, so a rerun resumes. */
export async function adopt(folder: string): Promise<void> {
  const files = globSync('*.{yaml,yml}', { cwd: folder }).sort()
  if (files.length === 0) {
    throw new StackhandError('not_found', `there is no request file in ${folder}; "stackhand import" writes them`)
  }
  const client = connectClient()
  const awaiting = await client.all<RequestRecord>('/v1/requests', { status: 'awaiting_approval' })
  const outcomes: Result[0][] = []
  await forEachConcurrently(files, async (name) => {
    const [outcome, ...details] = await adoptFile(client, join(folder, name), awaiting).catch((error): Result => {
      if (hasCode(error, 'unavailable', 'unauthorized')) throw error
      return ['left alone', printable(messageOf(error))]
    })
    outcomes.push(outcome)
    if (outcome === 'adopted already') return
    const verdict = paint(outcome === 'left alone' ? 'removed' : 'added', outcome)
    print(`[${outcomes.length}/${files.length}] ${printable(name)}: ${verdict}`, ...details.map((line) => `  ${line}`))
  })
  print(OUTCOMES.map((outcome) => `${outcomes.filter((one) => one === outcome).length} ${outcome}`).join(', '))
  if (outcomes.includes('left alone')) process.exitCode = EXIT.failed
  else if (outcomes.includes('awaiting approval')) process.exitCode = EXIT.awaitsApproval
}

async function adoptFile(client: Client, file: string, awaiting: RequestRecord[]): Promise<Result> {
  const { request } = loadRequest(file, { fields: { action: 'plan' } })
  const plan = await runWithBackoff(client, request)
  if (plan.status !== 'succeeded') return failure(plan)
  if (plan.changes.length === 0) return ['adopted already']
  const writes = plan.changes.filter(wouldWrite)
  if (writes.length > 0) return ['left alone', 'applying it would change what runs:', ...renderChanges(writes, paint)]
  const record =
    awaiting.find(({ stack, changes }) => stack === plan.stack && !changes.some(wouldWrite)) ??
    (await runWithBackoff(client, { ...request, action: 'apply', ifPlan: plan.plan }))
  if (record.status === 'awaiting_approval')
    return ['awaiting approval', `stackhand approve ${record.id} --plan ${record.plan}`]
  return record.status === 'succeeded' ? ['adopted'] : failure(record)
}

function wouldWrite({ op, diff }: Change): boolean {
  return op !== 'import' || diff.some(({ path }) => !path.startsWith('options.'))
}

function failure({ id, status, error }: RequestRecord): Result {
  return ['left alone', printable(`${id} ${error ? `failed: ${error.message}` : `was ${status}`}`)]
}
