import { z } from 'zod'
import { suggest } from '../core/input/suggest.ts'
import type { AuditEntry, Page } from '../core/model/record.ts'
import { StackhandError } from '../core/util/errors.ts'
import { fits } from '../core/util/glob.ts'
import { receiptSchema } from '../store/outbox/receipts.ts'
import type { Caller } from './access/caller.ts'
import { objectQuery, pageQuery } from './paging.ts'
import { partialQuery, textFilter } from './text-filter.ts'

const time = z
  .string()
  .refine((text) => !Number.isNaN(Date.parse(text)), 'must be a date or time such as 2030-01-31T12:00:00Z')

const SEARCHED = ['event', 'by', 'stack', 'request', 'token', 'reason', 'detail'] as const

export const auditQuery = z.strictObject({
  q: z.string().max(200).optional().describe('Part of the event, of any name in it, or of its reason or detail'),
  object: objectQuery,
  stack: z.string().optional(),
  by: z.string().optional(),
  event: z.string().optional().describe('May hold `*`, as in `request.*`'),
  request: z.string().optional(),
  partial: partialQuery('`stack`, `by` and `event`'),
  since: time.optional(),
  until: time.optional(),
  ...pageQuery,
  limit: z.int().min(1).max(5000).default(50),
})

export async function listAudit(
  { store, access }: Caller,
  query: z.output<typeof auditQuery>,
): Promise<Page<AuditEntry>> {
  const { limit, after, partial, since, until } = query
  const [stack, by] = [textFilter(query.stack, partial), textFilter(query.by, partial)]
  const { exact, part = '' } = textFilter(query.event, partial)
  const text = query.q?.trim().toLowerCase()
  const seesAll = access.canEverywhere('audit')
  const sees = ({ stack, target }: AuditEntry): boolean =>
    seesAll || (stack !== undefined && access.can('audit', { stack, target: target ?? '*', owner: '' }))
  const matches = (entry: AuditEntry): boolean =>
    stack.passes(entry.stack) &&
    by.passes(entry.by) &&
    [undefined, entry.request].includes(query.request) &&
    fits(exact ?? `*${part}*`, entry.event) &&
    (!text || SEARCHED.some((field) => entry[field]?.toLowerCase().includes(text))) &&
    !(Date.parse(entry.at) < Date.parse(since ?? '') || Date.parse(entry.at) >= Date.parse(until ?? ''))
  return store.audit.list(limit, after, (entry) => sees(entry) && matches(entry), {
    object: query.object,
    parts: [stack.exact ?? stack.part, by.exact ?? by.part, exact ?? part, query.request],
    text,
    since: since ? Date.parse(since) : undefined,
    until: until ? Date.parse(until) : undefined,
  })
}

export const deliveryQuery = z.strictObject({
  source: z.string().optional(),
  outcome: receiptSchema.shape.outcome.optional(),
  ...pageQuery,
})

export async function listHookDeliveries(
  { config, store, access }: Caller,
  { source, outcome, limit, after = '0' }: z.output<typeof deliveryQuery>,
): Promise<Page<z.output<typeof receiptSchema>>> {
  // A delivery that was ignored is about no stack in particular.
  access.require('audit', { stack: '*', target: '*', owner: '' })
  const sources = Object.keys(config.hooks)
  if (source !== undefined && !sources.includes(source)) {
    throw new StackhandError('not_found', `there is no hook "${source}"${suggest(source, sources)}`)
  }
  const end = Number(after) + limit
  const all = await store.receipts.list(source === undefined ? sources : [source], outcome ? undefined : end + 1)
  const wanted = all.filter((receipt) => [undefined, receipt.outcome].includes(outcome))
  return { items: wanted.slice(Number(after), end), next: end < wanted.length ? String(end) : null }
}
