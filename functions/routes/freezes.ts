import { z } from 'zod'
import type { Access } from '../../core/access/access.ts'
import { NAME, NAME_RULE } from '../../core/config/schema.ts'
import { duration, milliseconds } from '../../core/duration.ts'
import { StackhandError } from '../../core/errors.ts'
import { suggest } from '../../core/input/suggest.ts'
import { type Freeze, freezeSchema } from '../../core/record.ts'
import { runClockwork } from '../../core/store/clockwork.ts'
import { placeOf } from '../../core/store/stacks.ts'
import type { Store } from '../../core/store/store.ts'
import { checkedBody, defineRoute, pageOf } from '../route.ts'
import { visibleStack } from '../visibility.ts'

const freezing = z
  .strictObject({
    target: z.string().optional(),
    stack: z.string().regex(NAME, NAME_RULE).optional(),
    reason: z.string().trim().min(1).max(2000),
    for: duration.optional().describe('Until it is lifted, by default'),
  })
  .refine(({ target, stack }) => !target !== !stack, 'give either a target or a stack')

export const freezeRoutes = [
  defineRoute({
    method: 'get',
    path: '/v1/freezes',
    operation: 'listFreezes',
    summary: 'Lists the freezes that hold now',
    permission: 'read',
    response: pageOf(freezeSchema),
    async handle({ config, store, access }) {
      const all = await store.freezes.current(config.freezes)
      const seen = await Promise.all(all.map((freeze) => sees(freeze, store, access)))
      return { items: all.filter((_freeze, index) => seen[index]), next: null }
    },
  }),
  defineRoute({
    method: 'post',
    path: '/v1/freezes',
    operation: 'freeze',
    summary: 'Holds all changes on a target or a stack',
    permission: 'freeze',
    body: freezing,
    response: freezeSchema,
    async handle(call) {
      const { config, store, access, channel } = call
      const { target, stack, reason, for: length } = await checkedBody(freezing, call)
      if (target && !Object.hasOwn(config.targets, target)) {
        throw new StackhandError(
          'not_found',
          `there is no target "${target}"${suggest(target, Object.keys(config.targets))}`,
        )
      }
      const targets = [target ?? (await visibleStack(store, access, stack ?? '')).target]
      const until = length ? new Date(Date.now() + milliseconds(length)).toISOString() : null
      const freeze = { targets, stacks: [stack ?? '*'], reason, by: access.name, until }
      await demandOver(freeze, store, access)
      return store.freezes.add(freeze, channel)
    },
  }),
  defineRoute({
    method: 'post',
    path: '/v1/freezes/:id/lift',
    operation: 'liftFreeze',
    summary: 'Ends a freeze that was set by command',
    permission: 'freeze',
    response: freezeSchema,
    async handle({ config, store, access, channel, param }) {
      const freeze = (await store.freezes.current(config.freezes)).find(({ id }) => id === param('id'))
      if (!freeze || !(await sees(freeze, store, access)))
        throw new StackhandError('not_found', `there is no freeze "${param('id')}"`)
      if (isScheduled(freeze))
        throw new StackhandError('wrong_status', "it is in stackhand's config; change that, or break the glass")
      await demandOver(freeze, store, access)
      await store.freezes.lift(freeze, access.name, channel)
      await runClockwork(store, config)
      return freeze
    },
  }),
]

const isScheduled = ({ id }: Freeze): boolean => id.startsWith('config-')

async function placeOfFreeze(
  { stacks: [stack = '*'], targets: [target = '*'] }: Omit<Freeze, 'id'>,
  store: Store,
): Promise<ReturnType<typeof placeOf>> {
  const record = await store.stacks.get(stack)
  return record ? placeOf(record) : { stack, target, owner: '' }
}

async function sees(freeze: Freeze, store: Store, access: Access): Promise<boolean> {
  return isScheduled(freeze) || freeze.stacks[0] === '*' || access.can('read', await placeOfFreeze(freeze, store))
}

/** As a stack's name, `*` fits only the pattern `*`, so a whole target takes a grant on all its stacks. */
async function demandOver(freeze: Omit<Freeze, 'id'>, store: Store, access: Access): Promise<void> {
  access.demand('freeze', await placeOfFreeze(freeze, store))
}
