import { placeOf } from '../../core/access/access.ts'
import { Problems } from '../../core/input/problems.ts'
import type { DriftView } from '../../core/model/record.ts'
import { type ChangeRequest, staleRevision } from '../../core/model/request.ts'
import type { StackRecord } from '../../core/model/stack.ts'
import { acceptWindow, checkWindow, type Window } from '../../core/model/window.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { canonicalJson, own } from '../../core/util/json.ts'
import type { Queued } from '../../store/requests/admission.ts'
import { type Caller, countCall } from '../access/caller.ts'
import { enqueue } from '../requests/enqueue.ts'
import { requireAction } from '../requests/intent.ts'
import { enforcePolicy } from '../requests/policy.ts'
import { driftView, visibleDrift } from './queries.ts'
import { refuseStaleRepair, repairOf } from './repair.ts'
import { storeSnooze } from './snooze.ts'
import { readCoverage } from './watching.ts'

/** Queues an apply of the stack's current revision. */
export async function submitRepair(
  caller: Caller,
  name: string,
  fields: Pick<ChangeRequest, 'reason' | 'breakGlass' | 'ifRevision' | 'ifPlan'> &
    Window & { action?: 'apply' | 'plan' },
  key?: string,
): Promise<Queued> {
  const { config, access, channel } = caller
  await countCall(caller)
  const idempotency = key === undefined ? undefined : { key, body: canonicalJson({ repair: name, ...fields }) }
  return enqueue(caller, { principal: access.principal, channel, idempotency }, async () => {
    const { stack, isBusy } = await visibleDrift(caller, name)
    // The stack's receiver would take a plan's result for a repair.
    const asPlan = fields.action === 'plan' && { planOf: 'apply' as const, callback: undefined }
    const asked = { ...repairOf(stack, false), ...fields, ...asPlan }
    const problems = new Problems()
    checkWindow(asked, problems)
    const request = { ...asked, ...acceptWindow(asked, problems) }
    problems.throwIfAny('bad_request')
    requireAction(request, { access, config, place: placeOf(stack) })
    if (fields.ifRevision !== undefined && fields.ifRevision !== stack.revision) {
      throw staleRevision(fields.ifRevision, stack.revision)
    }
    // A change that is running is half-way too, so then it is left to the worker.
    if (request.repair && !isBusy) refuseStaleRepair(request.repair, stack)
    return { request, owner: stack.owner }
  })
}

/** Snoozes at once, unless that needs approval. It is then a request, which begins the snooze when it succeeds. */
export async function snooze(
  caller: Caller,
  name: string,
  length: string,
  reason?: string,
): Promise<{ drift: DriftView } | { request: Queued }> {
  const { config, store, access, channel } = caller
  await countCall(caller)
  const { stack } = await visibleDrift(caller, name)
  access.require('apply', placeOf(stack))
  const ms = milliseconds(length)
  if (ms === 0 || !snoozeNeedsApproval(caller, stack)) {
    const snoozed = await storeSnooze(store, name, { ms, by: access.name, channel, reason })
    return { drift: driftView(snoozed, await readCoverage(store.fleet, config)) }
  }
  const request = { stack: name, action: 'apply' as const, target: stack.target, reason, snooze: length }
  return {
    request: await enqueue(caller, { principal: access.principal, channel }, () => ({ request, owner: stack.owner })),
  }
}

/** Throws if the policy denies it. */
function snoozeNeedsApproval({ config, access, channel }: Caller, stack: StackRecord): boolean {
  const change = { action: 'apply', channel, template: stack.template?.name, plan: { silences: true } }
  const needs = enforcePolicy({ config, access, place: placeOf(stack) }, change)
  return needs.length > 0 || own(config.targets, stack.target)?.approval === 'always'
}
