import type { RolloutRecord } from '../model/rollout.ts'
import { destroys } from './text.ts'

// The console's script holds these, so they import no schema.

export const countStacks = ({ length }: unknown[]): string => `${length} ${length === 1 ? 'stack' : 'stacks'}`

/** Such as "rollout over 3 stacks: failed", and "1 succeeded, 1 failed, 1 skipped". */
export function describeRollout({ action, status, stacks }: RolloutRecord): [title: string, summary: string] {
  const statuses = stacks.map((one) => (one.rollback?.status === 'succeeded' ? 'rolled back' : one.status))
  const counts = [...Map.groupBy(statuses, (one) => one)].map(([status, all]) => `${all.length} ${status}`)
  const title = `${action === 'plan' ? 'plan of a rollout' : 'rollout'} over ${countStacks(stacks)}: ${status}`
  return [title.replaceAll('_', ' '), counts.join(', ').replaceAll('_', ' ')]
}

export function destructiveFirst(groups: RolloutRecord['groups']): RolloutRecord['groups'] {
  return groups.toSorted((a, b) => Number(b.changes.some(destroys)) - Number(a.changes.some(destroys)))
}
