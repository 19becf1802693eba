import type { Override } from '../../core/model/operation.ts'
import type { Difference } from '../../core/model/record.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { ResourceState } from '../state/entry.ts'
import type { ActionContext } from './action-context.ts'
import type { PlannedOperation } from './operation.ts'

export function overridesOn({ attempt, stack }: ActionContext, entry: ResourceState): Override[] {
  const keys = attempt.claimsOf(entry).map(({ key }) => key)
  return stack.record.overrides?.filter(({ object }) => keys.includes(object)) ?? []
}

/** For the scale that ends an override, gives its resource's present name, or throws if that override is no more. */
export function refuseIfOverriddenAgain({ attempt: { request }, stack }: ActionContext): string | undefined {
  if (!request.endsOverride) return undefined
  const override = stack.record.overrides?.find((one) => one.request === request.endsOverride)
  if (!override) throw new StackhandError('cancelled', 'the override was cleared or set again meanwhile')
  return override.resource
}

/** How a scale changes the time for which its count holds. */
export function overrideDifferences(
  context: ActionContext,
  entry: ResourceState,
  scaling: PlannedOperation['scaling'],
): Difference[] {
  if (!scaling) return []
  const { count, for: lasts } = context.attempt.request.operation ?? {}
  const old = overridesOn(context, entry).find(({ group }) => group === scaling.group)
  const from = old && `${old.count} until ${old.until ?? 'cleared'}`
  const to = count === null ? undefined : `${count} ${lasts ? `for ${lasts}` : 'until cleared'}`
  return [{ path: 'override', object: scaling.group, from, to }]
}

/** Sets or clears the override of a scale whose count the server has taken. */
export async function storeOverride(context: ActionContext, { entry, scaling }: PlannedOperation): Promise<void> {
  const { attempt, stack } = context
  if (!scaling) return
  const { count, for: lasts } = attempt.request.operation ?? {}
  const { group } = scaling
  const old = overridesOn(context, entry).find((one) => one.group === group)
  if (old?.request === attempt.id) return
  const overrides = stack.record.overrides?.filter((one) => one !== old) ?? []
  if (typeof count === 'number') {
    const until = lasts ? new Date(Date.now() + milliseconds(lasts)).toISOString() : null
    const place = { resource: entry.name, object: attempt.claimsOf(entry)[0]?.key ?? '', group }
    overrides.push({
      ...place,
      count,
      until,
      before: old?.before ?? scaling.from,
      by: attempt.principal.name,
      request: attempt.id,
    })
  }
  await stack.publish({ overrides })
  // A count that was drift may no longer be, with no event to tell of it.
  await attempt.store.checks.addLater(attempt.target.name, stack.record.name, 0)
}
