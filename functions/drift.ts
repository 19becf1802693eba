import type { Caller } from '../core/access/caller.ts'
import { unknownStack } from '../core/access/visibility.ts'
import { automaticRepair, refuseStaleRepair, repairOf, withdrawRepair } from '../core/drift/repair.ts'
import { summaryOf } from '../core/drift/state.ts'
import { canonicalJson } from '../core/json.ts'
import type { DriftView } from '../core/record.ts'
import { type ChangeRequest, staleRevision } from '../core/request.ts'
import type { Sight } from '../core/store/drift.ts'
import { placeOf } from '../core/store/stacks.ts'
import { demandAction } from '../stacks/intent.ts'

export function driftView({ stack, state }: Pick<Sight, 'stack' | 'state'>): DriftView {
  const { name, target, owner, settings } = stack
  return { stack: name, target, owner, ...summaryOf(state), settings: settings.drift ?? null, changes: state.changes }
}

export async function visibleDrift({ store, access }: Pick<Caller, 'store' | 'access'>, name: string): Promise<Sight> {
  const sight = await store.drift.look(name)
  if (!sight || !access.can('read', placeOf(sight.stack))) throw await unknownStack(store, access, name)
  return sight
}

/** Queues an apply of the stack's current revision. Gives its ID. */
export async function submitRepair(
  caller: Caller,
  name: string,
  fields: Pick<ChangeRequest, 'reason' | 'breakGlass' | 'ifRevision'>,
  key?: string,
): Promise<string> {
  const { config, store, access, channel } = caller
  const { principal } = access
  await store.admission.countCall(principal, config.limits.requestsPerMinute)
  const idempotency = key === undefined ? undefined : { key, body: canonicalJson({ repair: name, ...fields }) }
  const earlier = idempotency && (await store.admission.earlier(principal, idempotency))
  if (earlier) return earlier

  const { stack, isBusy } = await visibleDrift(caller, name)
  const request = { ...repairOf(stack, false), ...fields }
  demandAction(request, { access, config, place: placeOf(stack) })
  if (fields.ifRevision !== undefined && fields.ifRevision !== stack.revision) {
    throw staleRevision(fields.ifRevision, stack.revision)
  }
  // A change that is running is half-way too, so then it is left to the worker.
  if (request.repair && !isBusy) refuseStaleRepair(request.repair, stack)
  return store.admission.submit(request, { principal, channel, owner: stack.owner, idempotency }, config)
}

/** For `ms`, the stack's drift is neither reported nor repaired. 0 ends that. */
export async function snooze(caller: Caller, name: string, ms: number, reason?: string): Promise<DriftView> {
  const { store, access, channel } = caller
  const sight = await visibleDrift(caller, name)
  const { stack } = sight
  access.demand('apply', placeOf(stack))
  const due = Date.now() + ms
  const snoozedUntil = new Date(due).toISOString()
  const repair = ms > 0 ? await automaticRepair(store, sight.state) : undefined
  const state = { ...sight.state, snoozedUntil, ...(ms > 0 && { repair: undefined }) }
  const detail = [ms > 0 && `until ${snoozedUntil}`, reason].filter(Boolean).join(': ') || undefined
  const event = ms > 0 ? 'drift.snoozed' : 'drift.resumed'
  const audit = { event, by: access.name, channel, stack: name, target: stack.target, detail }
  if (!(await store.drift.write(sight, { state, due, audit }))) return snooze(caller, name, ms, reason)
  await withdrawRepair(store, repair, access.name, channel)
  return driftView({ stack, state })
}
