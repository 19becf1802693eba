import type { Command } from 'commander'
import type { Client } from '../../client/client.ts'
import { suggest } from '../../core/input/suggest.ts'
import { describeDriftStatus } from '../../core/model/drift-status.ts'
import { describeOverride } from '../../core/model/operation.ts'
import { isFinal, isSettled, type RequestRecord, type StackView } from '../../core/model/record.ts'
import { isRolloutId } from '../../core/model/rollout.ts'
import { printable, renderChanges } from '../../core/render/text.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { connectClient } from '../connect.ts'
import { reporting } from '../options.ts'
import { exitCodeOf, isAtRest, printResult, watch } from '../report.ts'
import { decideOnRollout, showRollout } from '../rollout-report.ts'
import { type Cell, paint, print, printAside, printJson, printList, printTable } from '../terminal.ts'

const CANARIES = "a request's ID, or a stack for its request that awaits promotion"
const SUBJECT = 'a request ID, or a stack for its latest request'
const REASON = ['--reason <text>', 'why; the requester sees it, and the audit log keeps it'] as const
const STACK_HEADINGS = ['STACK', 'TARGET', 'OWNER', 'REVISION', 'RESOURCES', 'DRIFT', 'UPDATED', 'TEMPLATE', 'EXPIRES']

/** The commands that look at requests and stacks, or act on a request that exists. */
export function addInspectCommands(program: Command): void {
  reporting(program, 'status', 'show a request, or list the latest ones')
    .argument('[request]', SUBJECT)
    .action(async (subject, { json }) => {
      if (isRolloutId(subject)) return showRollout(subject, { json })
      const client = connectClient()
      if (subject) {
        const record = await findRequest(client, subject)
        process.exitCode = exitCodeOf(record)
        return showRecord(record, json)
      }
      const items = await latestRequests(client, !json)
      return printList(items, json, ['REQUEST', 'STACK', 'ACTION', 'STATUS', 'BY', 'CREATED', 'CHANGES'], requestRow)
    })

  reporting(program, 'logs', "show a request's progress, and follow it while it runs")
    .argument('<request>', SUBJECT)
    .action(async (subject, { json }) => {
      if (isRolloutId(subject)) return showRollout(subject, { json, until: isSettled })
      const client = connectClient()
      const { id } = await findRequest(client, subject)
      const record = await watch(client, id, json ? 'json' : 'text')
      if (!json) printResult(record)
      process.exitCode = exitCodeOf(record)
    })

  reporting(
    program,
    'wait',
    'follow a request through approval, promotion and its window, and exit with its final code',
  )
    .argument('<request>', SUBJECT)
    .action(async (subject, { json }) => {
      if (isRolloutId(subject)) return showRollout(subject, { json, until: isFinal })
      const client = connectClient()
      const { id } = await findRequest(client, subject)
      const record = await watch(client, id, json ? 'none' : 'text', ({ status }) => isFinal(status))
      if (json) printJson(record)
      else printResult(record)
      process.exitCode = exitCodeOf(record)
    })

  reporting(program, 'stacks [name]', "list the stacks, or one stack's resources")
    .option('--template <name>', 'only those that are made from this template')
    .option('--object <name>', 'only those that manage this key, job or other object')
    .option('--outdated', "only those that are not at their template's current version")
    .action(async (name, { json, ...filter }) => {
      if (!name)
        return printList(
          await connectClient().stacks({ ...filter, brief: String(!json) }),
          json,
          STACK_HEADINGS,
          stackRow,
        )
      const stack = await connectClient().stack(name)
      if (json) return printJson(stack)
      printTable([['RESOURCE', 'TYPE', 'ID'], ...stack.resources.map(({ name, type, id }) => [name, type, id])])
      for (const override of stack.overrides) printAside(describeOverride(override))
    })

  reporting(program, 'outputs <stack> [name]', "show a stack's outputs, or the bare value of one")
    .option('--reveal', 'show secrets too; this is audited')
    .action(async (stack, name, { json, reveal }) => {
      const outputs = await connectClient().outputs(stack, Boolean(reveal))
      if (name !== undefined && !Object.hasOwn(outputs, name)) {
        throw new StackhandError('not_found', `there is no output "${name}"${suggest(name, Object.keys(outputs))}`)
      }
      const value = name === undefined ? outputs : outputs[name]
      if (json || (name !== undefined && typeof value !== 'string')) printJson(value)
      else if (typeof value === 'string') print(process.stdout.isTTY ? printable(value) : value)
      else print(...Object.entries(outputs).map(([key, item]) => printable(`${key} = ${JSON.stringify(item)}`)))
    })

  reporting(program, 'export <stack>', "print a stack's current document, as a request file")
    .option('--reveal', 'show secrets too; this is audited')
    .action(async (stack, options) => (await import('./export.ts')).exportStack(stack, options))

  reporting(program, 'approve <id>', 'approve a plan, and follow the change')
    .requiredOption('--plan <digest>', 'the plan that you have read, as "status" shows it')
    .option(...REASON)
    .action(async (id, { json, plan, reason }) => {
      if (isRolloutId(id)) return decideOnRollout(id, 'approve', { json, plan, reason })
      const client = connectClient()
      await client.act(id, 'approve', { plan, reason })
      const record = await watch(client, id, 'none', (now) => isAtRest(now) || now.waiting?.reason === 'frozen')
      showRecord(record, json)
      process.exitCode = exitCodeOf(record)
    })
  addCanaryCommands(program.command('canary').description('decide on a request whose canaries await promotion'))
  const acts = {
    reject: 'reject a plan',
    cancel: 'cancel a request',
    redeliver: 'send the callback of a request or a rollout again',
  }
  for (const verb of ['reject', 'cancel', 'redeliver'] as const) {
    const command = reporting(program, `${verb} <id>`, acts[verb])
    if (verb === 'reject') command.option(...REASON)
    command.action(async (id, { json, reason }) => {
      if (isRolloutId(id)) return decideOnRollout(id, verb, { json, reason })
      const client = connectClient()
      const record = await client.act(id, verb, { reason })
      showRecord(record.status === 'running' ? await followDecision(client, record) : record, json)
    })
  }
}

function addCanaryCommands(canary: Command): void {
  reporting(canary, 'promote', 'promote the canaries, and follow the rest of the change')
    .argument('<request>', CANARIES)
    .action(async (subject, { json }) => {
      const client = connectClient()
      const { id } = await findCanaries(client, subject)
      const record = await followDecision(client, await client.act(id, 'promote'))
      showRecord(record, json)
      process.exitCode = exitCodeOf(record)
    })
  reporting(canary, 'fail', 'fail the deployment, and cancel the rest of the change')
    .argument('<request>', CANARIES)
    .action(async (subject, { json }) => {
      const client = connectClient()
      const { id, status } = await findCanaries(client, subject)
      if (status !== 'awaiting_promotion')
        throw new StackhandError('wrong_status', `the request's status is ${status}, so it has no canaries to fail`)
      showRecord(await followDecision(client, await client.act(id, 'cancel')), json)
    })
}

function requestRow({ id, stack, action, status, requester, createdAt, changes }: RequestRecord): Cell[] {
  return [id, stack, action, status, requester, createdAt, isSettled(status) ? changes.length : '']
}

function stackRow(stack: StackView): Cell[] {
  const { name, target, owner, revision, resources, resourceCount, drift, updatedAt, template, expiresAt } = stack
  const driftStatus = drift.watched ? drift.status : describeDriftStatus(drift)
  return [
    name,
    target,
    owner,
    revision,
    resourceCount ?? resources.length,
    driftStatus,
    updatedAt,
    template && `${template.name}@${template.version}`,
    expiresAt,
  ]
}

/** A page of large plans is short, so it may take several. */
async function latestRequests(client: Client, brief: boolean, wanted = 20, after?: string): Promise<RequestRecord[]> {
  const { items, next } = await client.requests({
    limit: String(wanted),
    brief: String(brief),
    ...(after && { after }),
  })
  if (!next || items.length === wanted) return items
  return [...items, ...(await latestRequests(client, brief, wanted - items.length, next))]
}

async function findRequest(client: Client, subject: string): Promise<RequestRecord> {
  if (/^req_[a-z0-9]{20,}$/.test(subject)) return client.request(subject)
  const [latest] = (await client.requests({ stack: subject, limit: '1' })).items
  if (!latest)
    throw new StackhandError('not_found', `there is no request "${subject}", and none for a stack of that name`)
  return latest
}

/** A plan, a check or a queued change may have come after the request that has the canaries. */
async function findCanaries(client: Client, subject: string): Promise<RequestRecord> {
  const latest = await findRequest(client, subject)
  if (latest.id === subject) return latest
  const { items } = await client.requests({ stack: subject, status: 'awaiting_promotion', limit: '1' })
  return items[0] ?? latest
}

/** Only a worker can carry a decision out, so the command says if there is none. */
function followDecision(client: Client, { id, waiting, deadline }: RequestRecord): Promise<RequestRecord> {
  if (waiting?.reason === 'no_worker')
    printAside(`${waiting.message}; request ${id} waits for one until ${deadline}, even if you stop this command`)
  return watch(client, id, 'none')
}

function showRecord(record: RequestRecord, json: boolean | undefined): void {
  if (json) {
    printJson(record)
    return
  }
  const { requester, target, createdAt, reason, changes, callback } = record
  print(paint('quiet', printable(`asked by ${requester} on ${target} at ${createdAt}${reason ? `: ${reason}` : ''}`)))
  print(...renderChanges(changes, paint))
  for (const { type, status, attempts, nextAttemptAt } of callback?.deliveries ?? []) {
    print(`callback ${type} to ${callback?.url}: ${status}${nextAttemptAt ? `, next attempt at ${nextAttemptAt}` : ''}`)
    print(
      ...attempts.map(({ at, status, error }) => paint('quiet', printable(`  ${at} ${error ?? `answered ${status}`}`))),
    )
  }
  printResult(record)
}
