import { describeNeed } from '../../../core/access/approvals.ts'
import type { Move } from '../../../core/model/move.ts'
import type { Change } from '../../../core/model/record.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import { canonicalJson, sameJson } from '../../../core/util/json.ts'
import type { ResourceState } from '../../state/entry.ts'
import type { ActionContext, Ending } from '../action-context.ts'
import { mustWait } from '../approval.ts'
import { type Destination, withDestination } from '../move/destination.ts'
import { documentWith, receive } from '../move/receive.ts'
import { type Review, reviewMove } from '../move/review.ts'
import { digestOf, refuseOtherPlan } from '../plan-digest.ts'
import { refuseIfLate } from '../window.ts'
import { forget, noSuchResource } from './release.ts'

/**
 * Hands a resource to another stack, and writes nothing to its object. The other stack's state gets it first, then the
 * claims change hands in one script, and then this stack forgets it. Only the holder of the claims can write or delete
 * the object, so it has one owner whenever a worker dies, and the next attempt goes on from there.
 */
export async function move(context: ActionContext): Promise<Ending> {
  const { attempt, stack, outcome, begun } = context
  const { resource: name, to: destination, as = name } = attempt.request.move as Move
  await stack.recover()
  const [entry, ...others] = stack.entries.filter((one) => one.name === name)
  if (!entry && begun?.move) {
    Object.assign(outcome, begun.move)
    await stack.reconcile()
    return finish(context)
  }
  if (!entry) throw noSuchResource(name, stack.entries)
  if (others.length > 0 || entry.condemned || entry.unfinished)
    throw new StackhandError(
      'in_use',
      `the last change to "${name}" did not finish; apply the stack before you move it`,
    )
  const arriving = { ...entry, name: as, dependencies: [] }

  return withDestination(context, destination, async (to) => {
    const hasArrived = to.stack.entries.some((one) => one.name === as && isSameObject(context, one, entry))
    const resumed = hasArrived ? begun?.move : undefined
    const { changes, plan } = resumed ?? { changes: changesOf(context, entry), plan: digestFor(context, to, entry) }
    outcome.plan = plan
    if (!resumed) {
      const review = await reviewMove(context, to, arriving)
      const document = hasArrived ? undefined : documentWith(context, to, entry, as)
      await refuseIfHeldElsewhere(context, to, entry)
      const ending = decide(context, to, review)
      if (ending) {
        outcome.changes = changes
        return ending
      }
      await attempt.store.lifecycle.noteBegun(attempt.id, attempt.lease, {
        steps: [],
        data: {},
        move: { plan, changes },
      })
      if (document) await receive(context, to, arriving, document, review)
    }
    const keys = attempt.keysOf(entry, attempt.claimsOf(entry))
    await attempt.store.claims.transfer(attempt.lease, stack.record, to.stack.record, keys)
    outcome.changes = changes
    // A journal may be emptied only once the state has what it says.
    if (to.stack.isPublished()) await to.stack.reconcile()
    await forget(context, [entry])
    return finish(context)
  })
}

function isSameObject({ attempt }: ActionContext, one: ResourceState, other: ResourceState): boolean {
  const identity = (entry: ResourceState): unknown => {
    const claims = attempt.claimsOf(entry)
    // What exists only in a state has no claim, and is told by its values.
    return [entry.type, entry.id, claims.length > 0 ? claims : entry.outputs.values]
  }
  return sameJson(identity(one), identity(other))
}

/** After a restore, a state may list an object that a third stack has taken since. */
async function refuseIfHeldElsewhere(
  { attempt, stack }: ActionContext,
  to: Destination,
  entry: ResourceState,
): Promise<void> {
  for (const key of attempt.keysOf(entry, attempt.claimsOf(entry))) {
    const holder = (await attempt.store.claims.findClash(stack.record, [key]))?.holder
    if (holder && holder.id !== to.stack.record.id)
      throw new StackhandError(
        'claimed',
        `"${entry.name}" is managed by the stack "${holder.name}"; release it from this one`,
      )
  }
}

function changesOf({ attempt: { request } }: ActionContext, { type, name }: ResourceState): Change[] {
  const { to, as = name } = request.move as Move
  const renaming = as === name ? [] : [{ path: '(name)', from: name, to: as }]
  return [{ op: 'update', type, name, diff: [{ path: '(stack)', from: request.stack, to }, ...renaming] }]
}

function digestFor(context: ActionContext, to: Destination, { id, inputs }: ResourceState): string {
  const { request, store } = context.attempt
  const { record } = to.stack
  // An earlier attempt may have stored a new stack's record, and no more.
  const destination = record.revision > 0 && [record.id, record.revision]
  return store.db.keyring.digest(canonicalJson([digestOf(context, []), request.move, id, inputs, destination]))
}

/** Gives how the attempt ends, unless the move may be made now. */
function decide(context: ActionContext, to: Destination, { needs }: Review): Ending | undefined {
  const { request, notes } = context.attempt
  refuseOtherPlan(context)
  refuseIfLate(context)
  if (!to.stack.exists) notes.push(`"${to.stack.record.name}" is a new stack`)
  if (request.action !== 'plan') return mustWait(context, needs) ? 'awaiting_approval' : undefined
  notes.push(...needs.map((need) => `a move would need ${describeNeed(need)}`))
  return 'succeeded'
}

async function finish({ attempt, stack, outcome }: ActionContext): Promise<Ending> {
  const { id, request, principal, channel, store } = attempt
  const { resource, to, as = resource } = request.move as Move
  const about = { by: principal.name, channel, stack: to, target: request.target, request: id }
  await store.audit.add({ event: 'stack.received', ...about, detail: `${as} from ${request.stack}` })
  // What each has last found of its drift may be about the object that has moved.
  const watched = [stack.record, await store.stacks.get(to)].flatMap((one) =>
    one && one.settings.drift !== false ? one.name : [],
  )
  await store.checks.add(request.target, watched, 'event')
  attempt.notes.push(
    `before their next apply, take "${resource}" out of the file of "${request.stack}", and declare "${as}" in that of "${to}"`,
  )
  outcome.revision = stack.record.revision || null
  return 'succeeded'
}
