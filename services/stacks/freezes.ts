import { z } from 'zod'
import { type Place, placeOf } from '../../core/access/access.ts'
import { suggest } from '../../core/input/suggest.ts'
import { NAME, NAME_RULE } from '../../core/model/identity.ts'
import type { Freeze } from '../../core/model/record.ts'
import { duration, milliseconds } from '../../core/util/duration.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Store } from '../../store/store.ts'
import type { Caller } from '../access/caller.ts'
import { visibleBrief } from '../access/visibility.ts'
import { runScheduledTasks } from './scheduled-tasks.ts'

export const freezing = z
  .strictObject({
    target: z.string().optional(),
    stack: z.string().regex(NAME, NAME_RULE).optional(),
    reason: z.string().trim().min(1).max(2000),
    for: duration.optional().describe('Until it is lifted, by default'),
  })
  .refine(({ target, stack }) => !target !== !stack, 'give either a target or a stack')

/** Those that hold now. */
export async function visibleFreezes({ config, store, access }: Caller): Promise<Freeze[]> {
  const sees = async (freeze: Freeze): Promise<boolean> =>
    isScheduled(freeze) || freeze.stacks[0] === '*' || access.can('read', await placeOfFreeze(freeze, store))
  const all = await store.freezes.current(config.freezes)
  const seen = await Promise.all(all.map(sees))
  return all.filter((_freeze, index) => seen[index])
}

export async function setFreeze(caller: Caller, fields: z.output<typeof freezing>): Promise<Freeze> {
  const { config, store, access, channel } = caller
  const { target, stack, reason, for: length } = fields
  if (target && !Object.hasOwn(config.targets, target)) {
    throw new StackhandError(
      'not_found',
      `there is no target "${target}"${suggest(target, Object.keys(config.targets))}`,
    )
  }
  const targets = [target ?? (await visibleBrief(store, access, stack ?? '')).target]
  const until = length ? new Date(Date.now() + milliseconds(length)).toISOString() : null
  const freeze = { targets, stacks: [stack ?? '*'], reason, by: access.name, until }
  access.require('freeze', await placeOfFreeze(freeze, store))
  return store.freezes.add(freeze, channel)
}

export async function liftFreeze(caller: Caller, id: string): Promise<Freeze> {
  const { config, store, access, channel } = caller
  const freeze = (await visibleFreezes(caller)).find((one) => one.id === id)
  if (!freeze) throw new StackhandError('not_found', `there is no freeze "${id}"`)
  if (isScheduled(freeze)) {
    throw new StackhandError('wrong_status', "it is in stackhand's config; change that, or break the glass")
  }
  access.require('freeze', await placeOfFreeze(freeze, store))
  await store.freezes.lift(freeze, access.name, channel)
  await runScheduledTasks(store, config)
  return freeze
}

const isScheduled = ({ id }: Freeze): boolean => id.startsWith('config-')

/** As a stack's name, `*` fits only the pattern `*`, so a whole target takes a grant on all its stacks. */
async function placeOfFreeze(
  { stacks: [stack = '*'], targets: [target = '*'] }: Omit<Freeze, 'id'>,
  store: Store,
): Promise<Place> {
  const record = await store.stacks.brief(stack)
  return record ? placeOf(record) : { stack, target, owner: '' }
}
