import { Access } from '../../core/access/access.ts'
import type { Config } from '../../core/config/schema.ts'
import { type Lifetime, lifetimeOf } from '../../core/model/lifetime.ts'
import type { Difference } from '../../core/model/record.ts'
import { intendedAction, staleRevision } from '../../core/model/request.ts'
import { decodeRequest, traitsOf } from '../../core/model/request-kinds.ts'
import { briefOf, type Revision } from '../../core/model/stack.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { sameJson } from '../../core/util/json.ts'
import { refuseStaleRepair } from '../../services/drift/repair.ts'
import { isOn } from '../../services/drift/silence.ts'
import { refuseConversion } from '../../services/requests/conversion.ts'
import { type Asker, type Intent, intentOf, mostStacksOf, requireAction } from '../../services/requests/intent.ts'
import { droppedValues } from '../../stacks/templates/dropped-values.ts'
import { isTooMany, refuseIfReserved, tooManyStacks } from '../../store/stacks/reservations.ts'
import { strictly } from '../plan/evaluation.ts'
import type { AttemptContext } from './context.ts'
import { mapAgain } from './map-again.ts'
import type { OpenStack } from './open-stack.ts'
import { trackSetValues } from './set-values.ts'
import { watchDifferences } from './watch-settings.ts'

/** A request that its sender may make, against the stack as it is now. */
export interface Admitted {
  asker: Asker
  /** Nothing for a request that has no document, such as one that only extends. */
  intent: Intent | undefined
  lifetime: Lifetime
  /** What it changes in the stack's own settings. */
  settings: Difference[]
  /** How many stacks its sender may own, if it makes one. */
  mostStacks: number | undefined
}

/** Checks again all that intake has, since the stack, the config or the sender's token may have changed. */
export async function admit(context: AttemptContext, stack: OpenStack, config: Config): Promise<Admitted> {
  await mapAgain(context, stack)
  const { request, principal, authorizer } = context
  const { record, exists } = stack
  const place = { stack: request.stack, target: request.target, owner: exists ? record.owner : undefined }
  const { repair } = request
  const [decoded, traits] = [decodeRequest(request), traitsOf(request)]
  // An attempt that follows one of its own must not take that one's revision for someone else's.
  const isOwn = stack.revision?.request === context.id
  if (repair && !isOwn) refuseStaleRepair(repair, record)
  if ((decoded.kind === 'remediate' || decoded.kind === 'follow') && !isOn(record.settings.drift, decoded.kind)) {
    throw new StackhandError('cancelled', `drift.${decoded.kind} was turned off meanwhile`)
  }
  // To the policy, an automatic repair comes from whoever applied the revision.
  const requester = (repair?.isAutomatic && (stack.revision?.onBehalfOf ?? stack.revision?.author)) || principal
  const asker = { access: new Access(requester, config), place, config }
  if (decoded.kind === 'expiry' && (record.id !== decoded.id || record.expiresAt !== decoded.at)) {
    throw new StackhandError('cancelled', 'the stack was extended or destroyed meanwhile')
  }
  const grants = traits.isAutomatic ? [] : requireAction(request, asker)
  const { ifRevision } = request
  if (ifRevision !== undefined && ifRevision !== record.revision && !isOwn)
    throw staleRevision(ifRevision, record.revision)
  if (exists) await refuseConversion(context.store, request, principal.name, briefOf(record))
  else if (traits.writes && !request.breakGlass)
    await refuseIfReserved(context.store.db, context.id, request.stack, principal.name)

  const action = intendedAction(request)
  const base = action === 'rollback' && !isOwn ? await revisionToRestore(context, stack) : stack.revision
  const intent = strictly((problems) => intentOf(context.registry, request, base, asker, problems))
  if (intent) authorizer.holdTo({ access: new Access(intent.authority, config), place, isTemplate: !!intent.template })
  if (intent) intent.setBy = trackSetValues(context, base, intent)
  context.notes.push(...droppedValues(base?.template, intent?.template))
  const wantsState = action === 'apply'
  if (wantsState && !intent && !exists) throw new StackhandError('not_found', `there is no stack "${request.stack}"`)
  const template = (intent ?? base)?.template
  const situation = { stack: exists ? record : undefined, template, previous: record.template?.name, grants }
  const mostStacks = exists ? undefined : mostStacksOf(grants)
  const warnsOfLimit = request.action === 'plan' && mostStacks !== undefined
  if (warnsOfLimit && (await isTooMany(context.store.db, request.stack, principal.name, mostStacks)))
    context.notes.push(`an apply would be refused: ${tooManyStacks(principal.name, mostStacks).message}`)
  const lifetime = wantsState ? lifetimeOf(request, situation) : {}
  const drift = watchDifferences(request, stack, intent?.document, config)
  return { asker, intent, lifetime, settings: [lifetime.change?.difference ?? [], drift].flat(), mostStacks }
}

/**
 * Whether it is a rollback with no revision named, after a change that was stopped or still awaits promotion. That change
 * made no revision, so the one to go back to is the current one.
 */
export async function undoesStoppedChange({ id, request, store }: AttemptContext, stack: OpenStack): Promise<boolean> {
  const { halfApplied } = stack.record
  if (intendedAction(request) !== 'rollback' || request.revision !== undefined) return false
  const last = halfApplied && halfApplied !== id ? await store.requests.unlessPruned(halfApplied) : undefined
  return last !== undefined && last.record.status !== 'failed'
}

/** The one that was named, or the latest whose document is not the one that runs. */
async function revisionToRestore(context: AttemptContext, stack: OpenStack): Promise<Revision> {
  const { request, store } = context
  const isCurrent = request.revision === stack.revision?.number || (await undoesStoppedChange(context, stack))
  if (stack.revision && isCurrent) return stack.revision
  const { items: kept } = await store.revisions.numbers(stack.record)
  for (const number of kept) {
    if (request.revision === undefined ? number === stack.revision?.number : number !== request.revision) continue
    const found = await store.stacks.revision({ id: stack.record.id, revision: number })
    if (found && (number === request.revision || !sameJson(found.document, stack.revision?.document))) return found
  }
  const which = request.revision === undefined ? 'earlier revision' : `revision ${request.revision}`
  const numbers = kept.join(', ') || 'none'
  throw new StackhandError('not_found', `the stack has no ${which}; those that are kept are ${numbers}`)
}
