import { z } from 'zod'
import { briefChanges } from '../../core/lifecycle/completion.ts'
import { type Page, type RequestRecord, STATUSES } from '../../core/model/record.ts'
import { ACTIONS } from '../../core/model/request.ts'
import type { Caller } from '../access/caller.ts'
import { seeable, seesRequest } from '../access/visibility.ts'
import { pageQuery } from '../paging.ts'
import { partialQuery, textFilter } from '../text-filter.ts'

export const requestQuery = z.strictObject({
  q: z.string().max(200).optional().describe("Part of the ID, or of the stack's or the requester's name"),
  stack: z.string().optional(),
  status: z.enum(STATUSES).optional(),
  action: z.enum(ACTIONS).optional(),
  requester: z.string().optional(),
  open: z.boolean().optional().describe('Only those that have not ended'),
  plans: z.boolean().optional().describe('With false, leaves out those whose action is `plan`'),
  partial: partialQuery('`stack` and `requester`'),
  brief: z.boolean().default(false).describe('Leaves out outputs and the diff of each change'),
  ...pageQuery,
})

/** How much of large plans one page of the API holds. The rest follows under `next`. */
export const PAGE_BYTES = 4 * 1024 * 1024

export async function listRequests(
  { store, access }: Caller,
  query: z.output<typeof requestQuery>,
  mostBytes?: number,
): Promise<Page<RequestRecord>> {
  const { q, brief, partial, ...filter } = query
  const [stack, requester] = [textFilter(filter.stack, partial), textFilter(filter.requester, partial)]
  const text = q?.trim() || stack.part || requester.part
  const reading = { extent: brief ? 'brief' : 'details', mostBytes } as const
  const page = await store.requests.list(
    { ...filter, ...reading, stack: stack.exact, requester: requester.exact, text, ...seeable(access) },
    (head) => stack.passes(head.stack) && requester.passes(head.principal.name) && seesRequest(access, head),
  )
  return brief ? { ...page, items: page.items.map(briefRecord) } : page
}

/** A plan's diff can run to megabytes, which a list has no use for. */
export function briefRecord(record: RequestRecord): RequestRecord {
  return {
    ...record,
    inputs: undefined,
    outputs: {},
    changes: briefChanges(record.changes),
  }
}
