import type { Command } from 'commander'
import type { Page } from '../../core/model/record.ts'
import { badRequest } from '../../core/util/errors.ts'
import type { Properties } from '../../core/util/json.ts'
import type { Receipt } from '../../store/outbox/receipts.ts'
import { connectClient } from '../connect.ts'
import { configured } from '../options.ts'
import { printList } from '../terminal.ts'

export function addHookCommands(program: Command): void {
  const hooks = program.command('hooks').description('work with Slack, git hosts and other senders')
  hooks
    .command('list [source]')
    .description('show what became of the latest deliveries')
    .option('--outcome <outcome>', 'accepted, duplicate, ignored, refused, unverified or undelivered')
    .option('--limit <number>', 'the default is 50')
    .option('--json', 'print JSON')
    .action(listDeliveries)
  configured(
    hooks,
    'test <source> <payload>',
    "show what a payload's file would do, going by the local config; nothing is sent. With the source notify, show the messages for a callback's file",
  )
    .option('--header <line>', 'as "Name: value"; may be repeated', header)
    .option('--current <name=value>', 'a value that the stack has now; may be repeated', currentValue)
    .option('--json', 'print JSON')
    .action(async (source, file, options) => (await import('./hooks-test.ts')).testHook(source, file, options))
}

function header(line: string, earlier: [string, string][] = []): [string, string][] {
  const [, name, value] = /^([\w-]+):\s*([\x20-\x7e]*)$/.exec(line) ?? []
  if (name === undefined || value === undefined) throw badRequest('--header takes "Name: value"')
  return [...earlier, [name, value]]
}

/** As a request file would have it: 4 is a number, and "4" is text. */
function currentValue(pair: string, earlier: Properties = {}): Properties {
  const [, name, text] = /^([^=]+)=(.*)$/s.exec(pair) ?? []
  if (name === undefined || text === undefined) throw badRequest('--current takes name=value')
  try {
    return { ...earlier, [name]: JSON.parse(text) }
  } catch {
    return { ...earlier, [name]: text }
  }
}

async function listDeliveries(source: string | undefined, { json, ...filter }: Record<string, string>): Promise<void> {
  const query = new URLSearchParams({ ...filter, ...(source && { source }) })
  const { items } = await connectClient().get<Page<Receipt>>(`/v1/hooks/deliveries?${query}`)
  printList(items, json, ['AT', 'SOURCE', 'OUTCOME', 'EVENT', 'BY', 'DETAIL'], ({ request, reason, ...one }) => {
    return [one.at, one.source, one.outcome, one.event, one.by, [request, reason].filter(Boolean).join(': ')]
  })
}
