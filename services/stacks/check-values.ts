import { z } from 'zod'
import { Problems } from '../../core/input/problems.ts'
import { lifetimeOf } from '../../core/model/lifetime.ts'
import { hasCode, type Problem } from '../../core/util/errors.ts'
import { type Caller, countCall } from '../access/caller.ts'
import { intentOf } from '../requests/intent.ts'
import { offeredTemplate } from './templates.ts'

export const newStackValues = z.strictObject({
  stack: z.string().default(''),
  target: z.string().default(''),
  parameters: z.record(z.string(), z.unknown()).default({}),
  ttl: z.string().optional(),
})

/**
 * Intake stops at the first kind of fault, which would send someone back to a form once for each. This lists those of
 * the later kinds together: a name that is taken, the parameters, and a lifetime that is too long.
 */
export async function checkValues(
  caller: Caller,
  name: string,
  { stack, target, parameters, ttl }: z.output<typeof newStackValues>,
): Promise<{ problems: Problem[] }> {
  const { config, registry, store, access } = caller
  await countCall(caller)
  offeredTemplate(caller, name)
  const [problems, place] = [new Problems(), { stack, target }]
  const existing = await store.stacks.brief(stack)
  if (existing?.revision && access.can('read', { stack, target: existing.target, owner: existing.owner }))
    problems.add(['stack'], 'a stack of this name exists already')
  const request = { ...place, action: 'apply' as const, template: { name, parameters }, ttl }
  try {
    const template = intentOf(registry, request, undefined, { access, config, place }, problems)?.template
    lifetimeOf(request, { stack: undefined, template, previous: undefined, grants: access.grants('apply', place) })
  } catch (error) {
    if (!hasCode(error, 'forbidden')) throw error
    for (const { path, message } of error.problems ?? []) problems.add([path], message)
  }
  return { problems: problems.toError().problems ?? [] }
}
