import type { StackRecord } from '../../core/model/stack.ts'
import { hasCode } from '../../core/util/errors.ts'
import type { LeftBehind, LeftObjects } from '../../store/stacks/claims.ts'
import type { PlanContext } from '../plan/context.ts'
import { Ownership } from '../plan/ownership.ts'
import { GONE } from '../plan/step.ts'
import { instanceOf, type ResourceState } from '../state/entry.ts'

/**
 * What still exists of the objects that a stack had `before` and does not have `after`. One that cannot be read needs
 * an import later, so with `mayRetry` this throws while the target is down.
 */
export async function findLeftBehind(
  context: PlanContext,
  record: StackRecord,
  { before, after }: Record<'before' | 'after', ResourceState[]>,
  mayRetry: boolean,
): Promise<LeftObjects> {
  const now = new Ownership(context, record, after)
  const by = { stack: { id: record.id, name: record.name }, owner: record.owner, at: new Date().toISOString() }
  const marksOf = async (entry: ResourceState): Promise<[string, LeftBehind][]> => {
    const live = await context.registry.resourceOf(entry).read(instanceOf(entry), context.readContext(entry))
    const gone = entry.importId === undefined ? [] : context.claimsOf(entry).map((claim) => ({ claim, mark: GONE }))
    return [...gone, ...(live?.objects ?? [])]
      .filter(({ claim }) => !now.holds(entry, claim))
      .map(({ claim, mark }) => [context.keyOf(entry, claim), { ...by, mark }])
  }
  const dropped = before.filter((entry) => context.claimsOf(entry).some((claim) => !now.holds(entry, claim)))
  const marks = dropped.map((entry) =>
    marksOf(entry).catch((error) => (mayRetry && hasCode(error, 'target_unreachable') ? Promise.reject(error) : [])),
  )
  return Object.fromEntries((await Promise.all(marks)).flat())
}
