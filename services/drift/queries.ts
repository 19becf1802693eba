import { z } from 'zod'
import { placeOf } from '../../core/access/access.ts'
import { editsOf, summaryOf, UNCHECKED } from '../../core/model/drift-state.ts'
import { DRIFT_STATUSES, hasDriftStatus } from '../../core/model/drift-status.ts'
import type { DriftView, driftEntrySchema, driftPatchSchema, Page, StackView } from '../../core/model/record.ts'
import type { StackRecord } from '../../core/model/stack.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { patchFor } from '../../stacks/document/live-patch.ts'
import type { DriftSnapshot } from '../../store/stacks/drift.ts'
import type { Caller } from '../access/caller.ts'
import { unknownStack, visibleStack } from '../access/visibility.ts'
import { pageQuery } from '../paging.ts'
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
  const { items, next } = await store.stacks.list(
    limit,
    after,
    (stack) =>
      access.can('read', placeOf(stack)) &&
      [undefined, stack.target].includes(target) &&
      hasDriftStatus(driftOf(stack, coverage), status),
  )
  const snapshots = await Promise.all(items.map(({ name }) => store.drift.snapshot(name)))
  return {
    items: snapshots.flatMap((snapshot, at) =>
      snapshot && snapshot.stack.id === items[at]?.id ? driftView(snapshot, coverage) : [],
    ),
    next,
  }
}

export async function getDrift(caller: Caller, name: string): Promise<DriftView> {
  return driftView(await visibleDrift(caller, name), await readCoverage(caller.store.fleet, caller.config))
}

export async function listDriftHistory(
  { store, access }: Caller,
  name: string,
): Promise<Page<z.output<typeof driftEntrySchema>>> {
  return { items: await store.drift.history(await visibleStack(store, access, name)), next: null }
}

export async function getDriftPatch(caller: Caller, name: string): Promise<z.output<typeof driftPatchSchema>> {
  const { stack, state } = await visibleDrift(caller, name)
  const revision = await caller.store.stacks.revision(stack)
  if (!revision || state.status === 'unknown') {
    throw new StackhandError(
      'wrong_status',
      `its live values are not known: ${state.cause ?? 'it has not been checked'}`,
    )
  }
  return {
    revision: revision.number,
    checkedAt: state.checkedAt,
    ...patchFor(caller.registry, revision, editsOf(state)),
  }
}

export function driftView({ stack, state }: Pick<DriftSnapshot, 'stack' | 'state'>, coverage: Coverage): DriftView {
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

export function driftOf(stack: StackRecord, coverage: Coverage): StackView['drift'] {
  const watched = isWatched(stack, coverage)
  const drift = { ...UNCHECKED, ...stack.drift, watched, settings: stack.settings.drift ?? null }
  if (!watched || !hasLapsed(stack, coverage)) return drift
  return { ...drift, watched: false, cause: drift.cause ?? `no worker is running for the target "${stack.target}"` }
}
