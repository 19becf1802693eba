import { sameJson } from '../../core/util/json.ts'
import type { Note } from '../plan/journal.ts'
import { markOutputs } from '../plan/marking.ts'
import type { Plan } from '../plan/planner.ts'
import { addressOf, type ResourceState } from '../state/entry.ts'
import type { ApplyContext } from './context.ts'

/** A note that records no write, and so may be replaced by a later one of its kind. */
type Observation = Note & { observed?: true }

/**
 * Keeps the outputs that a plan or check has seen of objects that the server will forget, such as a certificate.
 * Neither writes the state, so they go into the journal, from where the next apply publishes them.
 */
export async function keepObservations(
  context: Pick<ApplyContext, 'store' | 'lease' | 'redactor'>,
  plan: Plan,
): Promise<void> {
  const { ownership } = plan
  const entries = observationsIn(context, plan)
  if (entries.length === 0) return
  const { claims } = context.store
  const writes = (await claims.journal<Observation>(ownership.stack)).filter(({ observed }) => !observed)
  for (const entry of entries) {
    if (writes.some((note) => addressOf(note.entry) === addressOf(entry))) continue
    const note: Observation = { entry, update: true, done: true, observed: true }
    await claims.take(context.lease, ownership.stack, [], addressOf(entry), note)
  }
}

export function observationsIn(context: Pick<ApplyContext, 'redactor'>, { steps }: Plan): ResourceState[] {
  return steps.flatMap(({ resource, entry, live }) => {
    if (!resource.lifecycle.garbageCollected || !entry || !live || entry.condemned) return []
    if (sameJson(live.outputs, entry.outputs.values)) return []
    return {
      ...entry,
      outputs: markOutputs(context.redactor, resource, live.outputs, entry.inputs, entry.outputs.secrets),
    }
  })
}
