import { fitsStack, type NotifyRoute } from '../../core/config/notify.ts'
import type { RolloutRecord } from '../../core/model/rollout.ts'
import { countStacks } from '../../core/render/rollout-brief.ts'
import type { Channel } from './channel.ts'

/** A rollout as one receiver hears of it: without the stacks that none of its routes reports on. */
export function routedRollout(
  record: RolloutRecord,
  routes: NotifyRoute[],
  channel: Channel,
  address: string,
): RolloutRecord {
  const own = routes.filter((route) => channel.addressIn(route) === address)
  const { shown: stacks = [], hidden } = Object.groupBy(record.stacks, (member) =>
    own.some((route) => fitsStack(route, member)) ? 'shown' : 'hidden',
  )
  if (!hidden) return record
  const names = new Set(stacks.map(({ stack }) => stack))
  const groups = record.groups.map((group) => ({ ...group, stacks: group.stacks.filter((name) => names.has(name)) }))
  const seeWhole = `"stackhand status ${record.id}" shows all of it`
  // Its own notes and error may tell of any of its stacks.
  return {
    ...record,
    stacks,
    groups: groups.filter((group) => group.stacks.length > 0),
    notes: [`it also takes ${countStacks(hidden)} outside this notify route; ${seeWhole}`],
    error: record.error && { ...record.error, message: `the rollout has halted; ${seeWhole}`, resource: null },
  }
}
