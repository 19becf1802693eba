import { supersededBy } from '../../core/lifecycle/completion.ts'
import type { Change } from '../../core/model/record.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { sameJson } from '../../core/util/json.ts'
import { applyJournal } from '../plan/journal.ts'
import type { Plan } from '../plan/planner.ts'
import { addressOf, type ResourceState } from '../state/entry.ts'
import type { ActionContext } from './action-context.ts'

// A change that has to wait is carried out in several passes, each of which plans what the last has left.

/** While a write was waited for, the state had it as cut off. This makes it a finished one. */
export async function adoptReady({ attempt, stack }: ActionContext): Promise<void> {
  const keys = (entry: ResourceState): string[] => attempt.keysOf(entry, attempt.claimsOf(entry))
  const entries = stack.entries.flatMap((entry) => {
    const made = attempt.ready.find((note) => addressOf(note.entry) === addressOf(entry))?.entry
    if (!made) return entry
    if (!entry.condemned) return { ...entry, unfinished: undefined }
    return sameJson(keys(entry), keys(made)) ? [] : entry
  })
  stack.entries = await applyJournal(attempt, entries, attempt.ready)
}

/** What a later pass has to get a decision on. A write that is still waited for has had its own. */
export function stillToDo({ attempt }: ActionContext, plan: Plan): Plan {
  const waiting = new Set(attempt.waits.flatMap(({ name, write }) => (write ? name : [])))
  const steps = plan.steps.map((step) =>
    waiting.has(step.name) ? { ...step, op: undefined, diff: [], overwrites: undefined, erases: [] } : step,
  )
  return { ...plan, steps }
}

/** What all passes did, in the order of the first plan. A step that was split keeps the name that it had there. */
export function joinChanges({ begun }: ActionContext, earlier: Change[], latest: Change[]): Change[] {
  const known = new Set(earlier.map(addressOf))
  const order = new Map(begun?.steps.map((step, place) => [addressOf(step), place]))
  const placeOf = (change: Change): number => order.get(addressOf(change)) ?? order.size
  return [...earlier, ...latest.filter((change) => !known.has(addressOf(change)))].sort(
    (a, b) => placeOf(a) - placeOf(b),
  )
}

/**
 * For a change that has got past canaries to be planned, and may now run: ends their request. If others were sent
 * before it, it goes back behind those, or they would undo it.
 */
export async function overtake({ attempt }: ActionContext, hadBegun: boolean): Promise<void> {
  const { id, lease, store } = attempt
  const ahead = () => store.suspensions.ahead(id, lease.stack)
  for (const earlier of await ahead()) {
    if (earlier.status !== 'awaiting_promotion') continue
    const { status, error } = supersededBy(id, false)
    await store.lifecycle.abandon(earlier, error, status)
  }
  const [first] = await ahead()
  if (!first) return
  if (!hadBegun) await store.lifecycle.noteBegun(id, lease, undefined)
  throw new StackhandError('interrupted', `${first.id} was sent before it, and comes first`)
}
