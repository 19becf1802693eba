import type { Command } from 'commander'
import { describeDriftStatus, driftStatusOf } from '../../core/model/drift-status.ts'
import type { DriftEntry, DriftPatch, DriftView, Page, RequestRecord } from '../../core/model/record.ts'
import { describeWatch, printable, renderChanges, summarize } from '../../core/render/text.ts'
import { badRequest } from '../../core/util/errors.ts'
import { checkAll } from '../check-all.ts'
import { connectClient } from '../connect.ts'
import { changing, fieldsOf, followRequest, ONLY_PLAN, send, sending } from '../sending.ts'
import { EXIT, paint, print, printAside, printJson, printTable } from '../terminal.ts'

const TONES = { in_sync: 'added', drifted: 'changed', unknown: 'removed' } as const

const pathOf = (stack: string, rest: string): string => `/v1/stacks/${encodeURIComponent(stack)}/${rest}`

/** The commands that find, show and repair drift. */
export function addDriftCommands(program: Command): void {
  sending(program, 'check [stack]', 'look for drift now; exits with 2 if there is any')
    .option('--all', 'check every stack that you can see')
    .option('--target <name>', 'with --all, only the stacks on this target')
    .action((stack, options) => {
      if (Boolean(stack) === Boolean(options.all)) throw badRequest('name a stack, or give --all')
      const fields = { action: 'check', ...fieldsOf(options) }
      return stack
        ? send({ stack, target: options.target, ...fields }, options)
        : checkAll(connectClient(), fields, options)
    })

  program
    .command('drift [stack]')
    .description('show what the last checks found; exits with 2 if there is drift')
    .option('--all', 'list the stacks that are in sync too')
    .option('--history', "list each change in the stack's drift")
    .option('--patch', 'print the live values as a JSON Patch to its document')
    .option('--json', 'print JSON')
    .action((stack, { all, history, patch, json }) => {
      if (!stack && (history || patch)) throw badRequest('--history and --patch need a stack')
      if (history) return showHistory(stack, json)
      if (patch) return showPatch(stack, json)
      return stack ? showStack(stack, json) : showFleet(all, json)
    })

  changing(program, 'watch <stack>', "replace a stack's drift settings")
    .option('--schedule <when>', 'a duration, a cron line or "never"; the target\'s by default')
    .option('--timezone <zone>', 'the time zone in which a cron line is read')
    .option('--remediate', 'repair without being asked, which overwrites manual edits')
    .option('--follow', 'apply again when an output changes that it reads from another stack')
    .option('--reset', 'clear the settings, so that it is watched as its target says')
    .option('--off', 'stop watching it')
    .option('--resume', 'watch it again, with the settings that it had before --off')
    .action(async (stack, { schedule, timezone, remediate, follow, reset, off, resume, ...options }) => {
      const settings = { schedule, timezone, remediate, follow }
      if ([off, reset, resume, Object.values(settings).some(Boolean)].filter(Boolean).length > 1)
        throw badRequest(`${off ? '--off' : reset ? '--reset' : '--resume'} takes no settings`)
      const drift = reset ? null : resume ? await settingsToResume(stack) : settings
      return send({ stack, drift: off ? false : drift, ...fieldsOf(options) }, options)
    })

  changing(program, 'repair <stack>', "make the objects match the stack's current revision again")
    .option(...ONLY_PLAN)
    .action((stack, options) =>
      send(fieldsOf(options), options, (client, { planOf: _, ...fields }, key) => client.repair(stack, fields, key)),
    )

  program
    .command('snooze <stack> <duration>')
    .description('hold back drift messages and automatic repairs for a while; "off" ends that')
    .option('--reason <text>', 'why, for the audit log')
    .option('--json', 'print JSON')
    .action(async (stack, length, { reason, json }) => {
      const client = connectClient()
      const drift = await client.post<DriftView | RequestRecord>(pathOf(stack, 'snooze'), {
        for: length === 'off' ? '0' : length,
        reason,
      })
      // It is a request if it needs approval.
      if ('id' in drift) await followRequest(client, drift, { json, wait: true })
      else if (json) printJson(drift)
      else print(`${drift.stack} is ${drift.snoozedUntil ? `snoozed until ${drift.snoozedUntil}` : 'not snoozed'}`)
    })
}

async function settingsToResume(stack: string): Promise<DriftView['settings']> {
  const { settings, pausedSettings = null } = await connectClient().get<DriftView>(pathOf(stack, 'drift'))
  return settings === false ? pausedSettings : settings
}

async function showFleet(all: boolean, json: boolean): Promise<void> {
  const fleet = await connectClient().all<DriftView>('/v1/drift')
  const shown = fleet.filter((one) => all || driftStatusOf(one) !== 'in_sync')
  const count = (status: string): number => fleet.filter((one) => driftStatusOf(one) === status).length
  if (fleet.some(({ status }) => status === 'drifted')) process.exitCode = EXIT.differs
  if (json) return printJson(shown)
  const rows = shown.map((one) => [
    one.stack,
    one.target,
    one.owner,
    one.watched ? one.status : 'not watched',
    one.watched ? (one.since ?? '') : '',
    [
      ...(one.watched || !one.checkedAt ? [] : [`${one.status} when last checked, at ${one.checkedAt}`]),
      ...remarksOn(one),
    ].join('; '),
  ])
  if (rows.length > 0) printTable([['STACK', 'TARGET', 'OWNER', 'DRIFT', 'SINCE', 'DETAILS'], ...rows])
  const unwatched = count('not_watched') > 0 ? `, ${count('not_watched')} not watched` : ''
  print(`${count('drifted')} drifted, ${count('unknown')} unknown, ${count('in_sync')} in sync${unwatched}`)
}

async function showStack(stack: string, json: boolean): Promise<void> {
  const drift = await connectClient().get<DriftView>(pathOf(stack, 'drift'))
  const { status, since, checkedAt, changes, settings, watched } = drift
  if (status === 'drifted') process.exitCode = EXIT.differs
  if (json) return printJson(drift)
  const when = watched && since ? ` since ${since}, last seen at ${checkedAt}` : ''
  print(
    ...renderChanges(changes, paint),
    `${stack}: ${paint(watched ? TONES[status] : 'strong', describeDriftStatus(drift))}${when}`,
    ...[...remarksOn(drift), `drift: ${describeWatch(settings)}`].map((line) => paint('quiet', printable(line))),
  )
}

async function showHistory(stack: string, json: boolean): Promise<void> {
  const { items } = await connectClient().get<Page<DriftEntry>>(pathOf(stack, 'drift/history'))
  if (json) return printJson(items)
  for (const { at, status, changes, cause, request } of items) {
    const details = [cause, request].filter(Boolean).join(' ')
    print(`${at} ${paint(TONES[status], status.replace('_', ' '))} ${paint('quiet', printable(details))}`.trimEnd())
    print(...renderChanges(changes, paint).map((line) => `  ${line}`))
  }
}

async function showPatch(stack: string, json: boolean): Promise<void> {
  const answer = await connectClient().get<DriftPatch>(pathOf(stack, 'drift/patch'))
  printJson(json ? answer : answer.patch)
  for (const { resource, path, object, from, reason } of json ? [] : answer.manual) {
    const live = from === undefined ? '' : ` is ${JSON.stringify(from)}`
    const place = [resource, path, object && `(${object})`].filter(Boolean).join(' ')
    printAside(`not in the patch: ${place}${live}; ${reason}`)
  }
}

function remarksOn({ changes, cause, checkedAt, snoozedUntil, repairStopped }: DriftView): string[] {
  return [
    changes.length > 0 && `a repair has ${summarize(changes, false)}`,
    cause ?? (!checkedAt && 'never checked'),
    snoozedUntil && `snoozed until ${snoozedUntil}`,
    repairStopped && `repairs have stopped: ${repairStopped}`,
  ].flatMap((remark) => remark || [])
}
