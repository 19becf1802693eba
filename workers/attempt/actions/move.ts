import { describeNeed } from '../../../core/access/approvals.ts'
import { WINDOW_MISSED } from '../../../core/lifecycle/hold.ts'
import type { Move } from '../../../core/model/move.ts'
import type { StackDocument } from '../../../core/model/request.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import { canonicalJson, filterValues, sameJson, unique } from '../../../core/util/json.ts'
import { analyzeDocument } from '../../../stacks/document/analyze.ts'
import { strictly } from '../../plan/evaluation.ts'
import type { ResourceState } from '../../state/entry.ts'
import { type ActionContext, type Ending, nextRevision } from '../action-context.ts'
import { mustWait } from '../approval.ts'
import { declarationOf } from '../move/declaration.ts'
import { type Destination, withDestination } from '../move/destination.ts'
import { type Review, reviewMove } from '../move/review.ts'
import { digestOf, refuseOtherPlan } from '../plan-digest.ts'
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
    if (hasArrived && begun?.move) Object.assign(outcome, begun.move)
    else {
      const review = await reviewMove(context, to, arriving)
      const document = hasArrived ? undefined : documentWith(context, to, entry, as)
      await refuseIfHeldElsewhere(context, to, entry)
      const ending = decide(context, to, entry, review)
      if (ending) return ending
      const { plan, changes } = outcome
      await attempt.store.lifecycle.noteBegun(attempt.id, attempt.lease, {
        steps: [],
        data: {},
        move: { plan, changes },
      })
      if (document) await receive(context, to, arriving, document, review)
    }
    const keys = attempt.keysOf(entry, attempt.claimsOf(entry))
    await attempt.store.claims.transfer(attempt.lease, stack.record, to.stack.record, keys)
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

/** Checks and repairs go by a stack's document, so that has to declare the resource from now on. */
function documentWith(
  { attempt, stack }: ActionContext,
  to: Destination,
  entry: ResourceState,
  as: string,
): StackDocument {
  const { record, revision, entries } = to.stack
  if (to.stack.exists && !revision && entries.length > 0)
    throw new StackhandError('in_use', `"${record.name}" has no successful apply yet; finish that first`)
  const document = revision?.document ?? { variables: {}, resources: {}, outputs: {} }
  // A resource that has left it is still in its document, and may come back.
  const isFree = !Object.hasOwn(document.resources, as) || Object.hasOwn(revision?.released ?? {}, as)
  if (!isFree || entries.some(({ name }) => name === as))
    throw new StackhandError('already_exists', `"${record.name}" has a resource "${as}"; give another name with "as"`)
  const declaration = declarationOf(attempt.registry, entry, stack.revision?.document)
  const wanted = { ...document, resources: { ...document.resources, [as]: declaration } }
  strictly((problems) => analyzeDocument(attempt.registry, wanted, record.name, problems, { limits: attempt.limits }))
  return wanted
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

/** Gives how the attempt ends, unless the move may be made now. */
function decide(context: ActionContext, to: Destination, entry: ResourceState, { needs }: Review): Ending | undefined {
  const { attempt, outcome } = context
  const { request, store } = attempt
  const { record, exists } = to.stack
  const { type, name } = entry
  const as = request.move?.as ?? name
  const renaming = as === name ? [] : [{ path: '(name)', from: name, to: as }]
  outcome.plan = store.db.keyring.digest(
    canonicalJson([digestOf(context, []), request.move, entry.id, entry.inputs, exists && record.id, record.revision]),
  )
  refuseOtherPlan(context)
  if (context.isLate) throw new StackhandError(WINDOW_MISSED.code, WINDOW_MISSED.message)
  const diff = [{ path: '(stack)', from: request.stack, to: record.name }, ...renaming]
  outcome.changes = [{ op: 'update', type, name, diff }]
  if (!exists) attempt.notes.push(`"${record.name}" is a new stack`)
  if (request.action !== 'plan') return mustWait(context, needs) ? 'awaiting_approval' : undefined
  attempt.notes.push(...needs.map((need) => `a move would need ${describeNeed(need)}`))
  return 'succeeded'
}

async function receive(
  context: ActionContext,
  to: Destination,
  arriving: ResourceState,
  document: StackDocument,
  { expiresAt, mostStacks }: Review,
): Promise<void> {
  const { id, request, principal, channel, store } = context.attempt
  const { record, revision: last } = to.stack
  if (!to.stack.isStored) await to.stack.save({ expiresAt }, undefined, mostStacks)
  const overrides = context.stack.record.overrides?.filter(({ resource }) => resource === request.move?.resource) ?? []
  const content = {
    ...last,
    document,
    data: last?.data ?? {},
    released: filterValues(last?.released ?? {}, (_, name) => name !== arriving.name),
    authority: last ? (last.authority ?? last.author) : principal,
  }
  const detail = `${arriving.name} from ${request.stack}`
  const about = { by: principal.name, channel, stack: record.name, target: record.target, request: id }
  to.stack.entries = [...to.stack.entries, arriving]
  await to.stack.publish(
    {
      overrides: [...(record.overrides ?? []), ...overrides],
      received: unique([...(record.received ?? []), arriving.name]),
    },
    nextRevision({ ...context, ...to }, content),
  )
  await store.audit.add({ event: 'stack.received', ...about, detail })
}

async function finish({ attempt, stack, outcome }: ActionContext): Promise<Ending> {
  const { request, store } = attempt
  const { resource, to, as = resource } = request.move as Move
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
