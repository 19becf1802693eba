import { type Command, InvalidArgumentError } from 'commander'
import type { Client } from '../client/client.ts'
import type { RequestRecord } from '../core/model/record.ts'
import type { Properties } from '../core/util/json.ts'
import { confirm, keyOfPlan, planOf } from './confirm.ts'
import { connectClient } from './connect.ts'
import { repeated } from './options.ts'
import { isInteractive } from './prompt.ts'
import { exitCodeOf, printResult, watch } from './report.ts'
import { printJson } from './terminal.ts'

export interface SendOptions {
  json?: boolean
  wait: boolean
  reason?: string
  callback?: string
  idempotencyKey?: string
  detailedExitcode?: boolean
  ifRevision?: string
  ifPlan?: string
  notBefore?: string
  notAfter?: string
  yes?: boolean
  breakGlass?: boolean
  ttl?: string
  rollbackOnFailure?: boolean
  replace?: string[]
  adopt?: boolean
  plan?: boolean
}

export const ONLY_PLAN = ['--plan', 'only show what it would change'] as const

/** A command that sends a request. */
export function sending(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .option('--reason <text>', 'why you make the change; it is stored with the request')
    .option('--callback <url>', 'where to report the result')
    .option('--idempotency-key <key>', 'makes a retry safe: the same key gives the same request again')
    .option('--no-wait', 'print the queued request and return')
    .option('--json', 'print only the record')
}

/** One whose request changes a stack. */
export function changing(program: Command, name: string, description: string): Command {
  return sending(program, name, description)
    .option('--if-revision <number>', 'refuse unless the stack is at this revision')
    .option('--if-plan <digest>', 'refuse any other plan than this one, and do not ask')
    .option('--not-before <time>', 'plan it now, and run it from this time, such as 2031-01-01T22:00:00+01:00')
    .option('--not-after <time>', 'let it expire unless it has begun by this time')
    .option('-y, --yes', 'do not ask before a destructive change; only a terminal is asked')
    .option('--break-glass', 'pass freezes and approval; needs --reason, and is audited')
}

/** One whose request is an apply. */
export function applying(program: Command, name: string, description: string): Command {
  return changing(program, name, description)
    .option('--ttl <duration>', 'destroy the stack this long from now; "none" clears that')
    .option('--replace <resource>', 'make a new object for it, as to rotate a token; may be repeated', repeated)
    .option('--rollback-on-failure', 'go back to the current revision if it fails')
}

export function fieldsOf(options: SendOptions): Properties {
  const { reason, callback, ifRevision, ifPlan, notBefore, notAfter, breakGlass, ttl, rollbackOnFailure, plan } =
    options
  return {
    ...(plan && { action: 'plan' }),
    reason,
    callback: callback && { url: callback },
    ifRevision,
    ifPlan,
    notBefore,
    notAfter,
    breakGlass,
    ttl: ttl === 'none' ? null : ttl,
    replace: options.replace,
    adopt: options.adopt,
    onFailure: rollbackOnFailure ? 'rollback' : undefined,
  }
}

/** The same for another action than an apply. */
export function fieldsFor(action: string, options: SendOptions): Properties {
  return { ...fieldsOf(options), ...(options.plan ? { planOf: action } : { action }) }
}

/** Collects `name=value` arguments. */
export function assignment(text: string, earlier?: Record<string, string>): Record<string, string> {
  const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(text) ?? []
  if (!name) throw new InvalidArgumentError('It must be name=value.')
  return { ...earlier, [name]: value }
}

type Post = (client: Client, request: Properties, idempotencyKey?: string) => Promise<RequestRecord>

const submit: Post = (client, request, key) => client.submit(request, key)

export async function send(request: Properties, options: SendOptions, post = submit): Promise<void> {
  conclude(await sendAndFollow(request, options, post), options)
}

/** On a terminal a change is planned first, and is then held to that plan, so that nothing destructive runs unseen. */
export async function sendAndFollow(request: Properties, options: SendOptions, post = submit): Promise<RequestRecord> {
  const client = connectClient()
  const { action } = request
  const { idempotencyKey: key, yes, ifPlan } = options
  const mayAsk = isInteractive() && !yes && ifPlan === undefined && action !== 'plan' && action !== 'check'
  if (!mayAsk) return follow(client, await post(client, request, key), options)

  const { id } = await post(client, planOf(request), keyOfPlan(key))
  const plan = await watch(client, id, 'none')
  if (plan.status !== 'succeeded') return plan
  if (plan.destructive || action === 'destroy') await confirm(plan, action)
  return follow(client, await post(client, { ...request, ifPlan: request.ifPlan ?? plan.plan }, key), options)
}

/** Follows a request that has just been sent, and prints how it went. */
export async function followRequest(client: Client, sent: RequestRecord, options: SendOptions): Promise<void> {
  conclude(await follow(client, sent, options), options)
}

async function follow(client: Client, sent: RequestRecord, { wait, json }: SendOptions): Promise<RequestRecord> {
  return wait ? whileFollowing('request', sent.id, () => watch(client, sent.id, json ? 'none' : 'text')) : sent
}

/** Meanwhile, Ctrl-C says that it stops nothing but the command. */
export function whileFollowing<Result>(what: string, id: string, following: () => Promise<Result>): Promise<Result> {
  function leave(): void {
    console.error(`\nthe ${what} goes on; "stackhand logs ${id}" follows it and "stackhand cancel ${id}" stops it`)
    process.exit(130)
  }
  process.once('SIGINT', leave)
  return following().finally(() => process.off('SIGINT', leave))
}

export function conclude(record: RequestRecord, options: SendOptions): void {
  if (options.json) printJson(record)
  else printResult(record)
  process.exitCode = exitCodeOf(record, options.detailedExitcode)
}
