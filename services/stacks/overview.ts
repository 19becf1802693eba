import { z } from 'zod'
import { placeOf } from '../../core/access/access.ts'
import { freezeSchema, type Page, type RequestRecord, recordSchema, stackSchema } from '../../core/model/record.ts'
import type { StackBrief } from '../../core/model/stack.ts'
import { milliseconds } from '../../core/util/duration.ts'
import type { Found } from '../../store/requests/requests.ts'
import type { Briefed } from '../../store/stacks/briefs.ts'
import type { Caller } from '../access/caller.ts'
import { readable, seeable, seesRequest, targetsIn } from '../access/visibility.ts'
import { readCoverage, scalesToZero } from '../drift/watching.ts'
import { choicesOn } from '../requests/choices.ts'
import { isFixed } from '../requests/fixed.ts'
import { briefRecord } from '../requests/list.ts'
import { visibleFreezes } from './freezes.ts'
import { viewsOf } from './views.ts'

const FIRST_FEW = 8
const DAY_MS = 86_400_000

const requests = z.object({ items: z.array(recordSchema), more: z.boolean() })
const stacks = z.object({ items: z.array(stackSchema), more: z.boolean() })

export const overviewSchema = z.object({
  toApprove: requests.describe("Requests that wait for the caller's approval"),
  underWay: requests.describe("Those that are queued or run, and the caller's own that await approval"),
  failed: requests.describe('Those of the last day that failed, apart from plans and what a later request has fixed'),
  rejected: requests.describe("The caller's own that were rejected in the last day"),
  drifted: stacks,
  expiring: stacks.describe('Stacks that expire within a day'),
  freezes: z.array(freezeSchema),
  targets: z.array(z.object({ name: z.string(), workers: z.int(), wakes: z.boolean() })),
})

export type Overview = z.output<typeof overviewSchema>

export async function overviewFor(caller: Caller, { brief }: { brief?: boolean }): Promise<Overview> {
  const { config, store, access } = caller
  const coverage = await readCoverage(store.fleet, config)
  const isReadable = (stack: StackBrief): boolean => access.can('read', placeOf(stack))
  const isDrifted = (stack: StackBrief): boolean => stack.drift?.status === 'drifted' && isReadable(stack)
  const shown = async (found: Page<Briefed>, wanted: typeof isReadable) =>
    some(await viewsOf(store, found, { brief, wanted, coverage }), (view) => view)
  const open = (which: 'awaiting' | 'underWay', wanted: (found: Found) => boolean | Promise<boolean>) =>
    store.requests.listOpen(which, FIRST_FEW, async (found) => seesRequest(access, found.head) && wanted(found))
  const [toApprove, running, waiting, failed, rejected, drifted, expiring, freezes, workers] = await Promise.all([
    access.can('approve')
      ? open('awaiting', async (found) => (await choicesOn(caller, found)).approve)
      : { items: [], next: null },
    open('underWay', () => true),
    open('awaiting', ({ record }) => record.requester === access.name),
    store.requests.list(
      { limit: FIRST_FEW, status: 'failed', since: Date.now() - DAY_MS, ...seeable(access) },
      async (head) => seesRequest(access, head) && head.action !== 'plan' && !(await isFixed(store, head)),
    ),
    store.requests.list({
      limit: FIRST_FEW,
      status: 'rejected',
      requester: access.name,
      since: Date.now() - milliseconds(config.limits.approval) - DAY_MS,
    }),
    store.stacks.list(FIRST_FEW, undefined, isDrifted, { ...readable(access), onlyDrifted: true }),
    store.stacks.listExpiring(Date.now() + DAY_MS, FIRST_FEW, isReadable, readable(access)),
    access.can('read') ? visibleFreezes(caller) : [],
    store.fleet.alive(),
  ])
  // A request that moves on while these are read can be in both.
  const underWay = new Map([...running.items, ...waiting.items].map((record) => [record.id, record]))
  return {
    toApprove: some(toApprove, briefRecord),
    underWay: some({ items: [...underWay.values()], next: running.next ?? waiting.next }, briefRecord),
    failed: some(failed, briefRecord),
    rejected: some({ ...rejected, items: rejected.items.filter(endedInLastDay) }, briefRecord),
    drifted: await shown(drifted, isDrifted),
    expiring: await shown(expiring, isReadable),
    freezes,
    targets: targetsIn(access.grants(), config).map((name) => ({
      name,
      workers: workers.filter(({ targets }) => targets.includes(name)).length,
      wakes: scalesToZero(config, name),
    })),
  }
}

function endedInLastDay({ finishedAt }: RequestRecord): boolean {
  return Date.parse(finishedAt ?? '') > Date.now() - DAY_MS
}

function some<Item, View>({ items, next }: Page<Item>, view: (item: Item) => View): { items: View[]; more: boolean } {
  return { items: items.map(view), more: next !== null }
}
