import { UNCHECKED } from '../../core/model/drift-state.ts'
import { type DriftStatus, driftStatusOf } from '../../core/model/drift-status.ts'
import { mapValues } from '../../core/util/json.ts'
import type { Store } from '../../store/store.ts'
import { type Coverage, isWatched, lapsesAt, scalesToZero } from './watching.ts'

/** How many stacks have each drift status, by target. A pair may come more than once. */
export async function countByDrift(
  { census }: Store,
  coverage: Coverage,
): Promise<{ target: string; drift: DriftStatus; count: number }[]> {
  const rules = mapValues(coverage.targets, ({ watch, drift }, name) => [watch, drift, scalesToZero(coverage, name)])
  const counts = await census.count(JSON.stringify(rules), (stack) => {
    const drift = driftStatusOf({ ...UNCHECKED, ...stack.drift, watched: isWatched(stack, coverage) })
    return { group: `${drift} ${stack.target}`, until: lapsesAt(stack, coverage) }
  })
  return counts.map(({ group, isPast, count }) => {
    const [drift, target] = group.split(' ') as [DriftStatus, string]
    return { target, drift: isPast && !coverage.served.has(target) ? 'not_watched' : drift, count }
  })
}
