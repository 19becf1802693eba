import { z } from 'zod'
import { placeOf } from '../../core/access/access.ts'
import { type DriftState, editsOf, summaryOf, UNCHECKED } from '../../core/model/drift-state.ts'
import { DRIFT_STATUSES, hasDriftStatus } from '../../core/model/drift-status.ts'
import type { DriftView, driftEntrySchema, driftPatchSchema, Page, StackView } from '../../core/model/record.ts'
import type { StackBrief, StackRecord } from '../../core/model/stack.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { patchFor } from '../../stacks/document/live-patch.ts'
import type { DriftSnapshot } from '../../store/stacks/drift.ts'
import type { Caller } from '../access/caller.ts'
import { readable, unknownStack, visibleBrief } from '../access/visibility.ts'
import { pageQuery, type shortListQuery } from '../paging.ts'
import { type Coverage, hasLapsed, isWatched, readCoverage } from './watching.ts'

export const driftQuery = z.strictObject({
  status: z.enum(DRIFT_STATUSES).optional(),
  target: z.string().optional(),
  ...pageQuery,
  after: z.string().optional(),
})

export async function listDrift(
  { config, store, access }: Caller,
  query: z.output<typeof driftQuery>,
): Promise<Page<DriftView>> {
  const { limit, after, status, target } = query
  const coverage = await readCoverage(store.fleet, config)
  const allowed = readable(access)
  const { items, next } = await store.stacks.list(
    limit,
    after,
    (stack) =>
      access.can('read', placeOf(stack)) &&
      [undefined, stack.target].includes(target) &&
      hasDriftStatus(driftOf(stack, coverage), status),
    { ...allowed, hints: { ...allowed.hints, target: { exact: target } }, onlyDrifted: status === 'drifted' },
  )
  const each = items.map(async ({ brief: stack }) =>
    driftView({ stack, state: await store.drift.state(stack) }, coverage),
  )
  return { items: await Promise.all(each), next }
}

export async function getDrift({ config, store, access }: Caller, name: string): Promise<DriftView> {
  const stack = await visibleBrief(store, access, name)
  return driftView({ stack, state: await store.drift.state(stack) }, await readCoverage(store.fleet, config))
}

export async function listDriftHistory(
  { store, access }: Caller,
  name: string,
  query: z.output<typeof shortListQuery>,
): Promise<Page<z.output<typeof driftEntrySchema>>> {
  return store.drift.history(await visibleBrief(store, access, name), query)
}

export async function getDriftPatch(caller: Caller, name: string): Promise<z.output<typeof driftPatchSchema>> {
  const { registry, store, access } = caller
  const stack = await visibleBrief(store, access, name)
  const state = await store.drift.state(stack)
  const unknown = (): StackhandError =>
    new StackhandError('wrong_status', `its live values are not known: ${state.cause ?? 'it has not been checked'}`)
  if (stack.revision === 0 || state.status === 'unknown') throw unknown()
  const [found, edits] = [{ revision: stack.revision, checkedAt: state.checkedAt }, editsOf(state)]
  if (edits.length === 0) return { ...found, patch: [], manual: [] }
  const revision = await store.stacks.revision(stack)
  if (!revision) throw unknown()
  return { ...found, ...patchFor(registry, revision, edits) }
}

export function driftView(
  { stack, state }: { stack: StackRecord | StackBrief; state: DriftState },
  coverage: Coverage,
): DriftView {
  const { name, target, owner } = stack
  return {
    stack: name,
    target,
    owner,
    ...driftOf({ ...stack, drift: summaryOf(state) }, coverage),
    changes: state.changes,
  }
}

export async function visibleDrift({ store, access }: Caller, name: string): Promise<DriftSnapshot> {
  const snapshot = await store.drift.snapshot(name)
  if (!snapshot || !access.can('read', placeOf(snapshot.stack))) throw await unknownStack(store, access, name)
  return snapshot
}

export function driftOf(stack: StackRecord | StackBrief, coverage: Coverage): StackView['drift'] {
  const watched = isWatched(stack, coverage)
  const { drift: settings = null, pausedDrift } = stack.settings
  const drift = { ...UNCHECKED, ...stack.drift, watched, settings, ...(pausedDrift && { pausedSettings: pausedDrift }) }
  if (!watched || !hasLapsed(stack, coverage)) return drift
  return { ...drift, watched: false, cause: drift.cause ?? `no worker is running for the target "${stack.target}"` }
}
