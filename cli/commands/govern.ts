import type { Command } from 'commander'
import { describeFreeze } from '../../core/model/freeze.ts'
import type { AuditEntry, Freeze, Page } from '../../core/model/record.ts'
import type { Grant } from '../../core/model/roles.ts'
import { describeAudited, describeGrounds, printable } from '../../core/render/text.ts'
import { badRequest } from '../../core/util/errors.ts'
import { connectClient } from '../connect.ts'
import { reporting } from '../options.ts'
import { print, printJson, printTable } from '../terminal.ts'

type Me = { name: string; groups: string[]; grants: (Grant & { role: string })[] }

const EXPORT_PAGE = 2000

/** The commands about permissions, freezes and the audit log. */
export function addGoverningCommands(program: Command): void {
  reporting(program, 'whoami', 'show who you are and what you may do').action(async ({ json }) => {
    const me = await connectClient().get<Me>('/v1/me')
    if (json) return printJson(me)
    print(printable(`${me.name}${me.groups.length > 0 ? `, of ${me.groups.join(', ')}` : ''}`))
    const rows = me.grants.map(({ role, stacks, own, targets, templates, permissions }) =>
      [[role], own ? [...stacks, '(own)'] : stacks, targets, templates, permissions].map((names) => names.join(' ')),
    )
    return printTable([['ROLE', 'STACKS', 'TARGETS', 'TEMPLATES', 'PERMISSIONS'], ...rows])
  })

  reporting(program, 'freeze', 'hold all changes on a target or a stack; without either, list the freezes')
    .option('--target <name>', 'hold every stack on this target')
    .option('--stack <name>', 'hold this stack')
    .option('--reason <text>', 'why; each request that is held shows it')
    .option('--for <duration>', 'how long the freeze lasts; by default, until it is lifted')
    .action(async ({ json, ...wanted }) => {
      const client = connectClient()
      const isListing = Object.keys(wanted).length === 0
      const freezes = isListing
        ? (await client.get<Page<Freeze>>('/v1/freezes')).items
        : [await client.post<Freeze>('/v1/freezes', wanted)]
      if (json) printJson(isListing ? freezes : freezes[0])
      else print(...(freezes.length > 0 ? freezes.map(lineOf) : ['nothing is frozen']))
    })
  reporting(program, 'unfreeze <id>', 'lift a freeze; what it held then runs').action(async (id, { json }) => {
    const freeze = await connectClient().post<Freeze>(`/v1/freezes/${encodeURIComponent(id)}/lift`, {})
    if (json) printJson(freeze)
    else print(`lifted ${lineOf(freeze)}`)
  })

  program
    .command('audit')
    .description('show who did what, newest first')
    .option('--stack <name>', 'only about this stack')
    .option('--object <name>', 'only changes to this key, job or other object')
    .option('--by <name>', 'only by this principal')
    .option('--event <pattern>', 'such as request.approved, or "token.*"')
    .option('--request <id>', 'only about this request')
    .option('--since <time>', 'only from this date or time, such as 2030-01-01T12:00:00Z')
    .option('--until <time>', 'only up to this date or time')
    .option('--limit <number>', 'how many entries to show; 50 by default, or all with --jsonl')
    .option('--jsonl', 'export as JSON Lines')
    .action(showAudit)
}

function lineOf(freeze: Freeze): string {
  return printable(
    `${freeze.id}: stacks ${freeze.stacks.join(' ')} on ${freeze.targets.join(' ')}, ${describeFreeze(freeze)}`,
  )
}

async function showAudit({ jsonl, limit, ...filter }: Record<string, string | undefined>): Promise<void> {
  if (limit !== undefined && !/^[1-9]\d*$/.test(limit)) throw badRequest('--limit must be a number above 0')
  const client = connectClient()
  const shown: AuditEntry[] = []
  let left = Number(limit ?? (jsonl ? Number.POSITIVE_INFINITY : 50))
  for (let after: string | null = ''; after !== null && left > 0; ) {
    const query = new URLSearchParams({
      ...filter,
      limit: String(Math.min(left, EXPORT_PAGE)),
      ...(after && { after }),
    })
    const page: Page<AuditEntry> = await client.get(`/v1/audit?${query}`)
    if (jsonl) print(...page.items.map((entry) => JSON.stringify(entry)))
    else shown.push(...page.items)
    ;[after, left] = [page.next, left - page.items.length]
  }
  const rows = shown.map((entry) => {
    const { at, by, channel = '', event, stack = '', token, detail, changes = [] } = entry
    const what = [token, detail, changes.map(describeAudited).join(', '), ...describeGrounds(entry)]
    return [at, by, channel, event, stack, what.filter(Boolean).join('; ')]
  })
  if (!jsonl) printTable([['AT', 'BY', 'CHANNEL', 'EVENT', 'STACK', 'WHAT'], ...rows])
}
