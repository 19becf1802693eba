import type { StackRecord } from '../../core/model/stack.ts'
import { hasCode } from '../../core/util/errors.ts'
import { sameJson, unique } from '../../core/util/json.ts'
import { execute } from '../apply/execute.ts'
import { Suspended } from '../apply/wait.ts'
import { touchedBy } from '../plan/object-names.ts'
import { inOrder, type Plan } from '../plan/planner.ts'
import type { ActionContext } from './action-context.ts'
import { undoesStoppedChange } from './admit.ts'
import { decide } from './approval.ts'
import { noteOutputChanges } from './output-changes.ts'
import { adoptReady, joinChanges, overtake, stillToDo } from './passes.ts'
import { planFor, plannedOutputs, warnOfPlan } from './planning.ts'

/** Plans, decides and executes. Gives nothing if the plan has to be approved first. */
export async function planAndApply(context: ActionContext): Promise<Plan | undefined> {
  const { attempt, stack, outcome, lifetime, intent } = context
  const [known, { recovery }] = [attempt.notes.length, stack.record]
  if (recovery?.request === attempt.id) attempt.notes.push(...recovery.notes)
  if (await stack.recover(stack.notesAtStart)) {
    const notes = attempt.notes.slice(known)
    // This run will overwrite the notes, so what they told us is published first.
    await stack.publish({ recovery: notes.length > 0 ? { request: attempt.id, notes } : undefined })
    await stack.reconcile()
  }
  await adoptReady(context)
  const [earlier, hadBegun] = [{ ...outcome }, context.begun !== undefined]
  const [plan, readers] = await inOrder([planFor(context), attempt.store.stacks.readersOf(stack.record.name)])
  // A mistake in the outputs is found now rather than after the change.
  const changesOutputs = noteOutputChanges(context, plan, await plannedOutputs(context, plan, readers))
  const writes = plan.changes.length > 0
  // Before the decision, which notes the request as begun, and may end one that it gets past.
  if (writes || changesOutputs || context.settings.length > 0 || context.hasPassed) await stack.takeOver()
  const recheck = await decide(context, stillToDo(context, plan), changesOutputs)
  if (!recheck) {
    if (attempt.ready.length > 0) await stack.publish()
    await warnOfPlan(context, plan)
    outcome.changes = plan.changes
    return undefined
  }
  if (attempt.suspension) outcome.plan = earlier.plan
  else if (context.hasPassed) await overtake(context, hadBegun)
  // Before the first write, so that even a stack whose apply fails half-way expires, and keeps what it reads.
  const early: Partial<StackRecord> = {
    reads: unique([...(stack.record.reads ?? []), ...attempt.authorizer.reads]).sort(),
  }
  if (lifetime.change) early.expiresAt = lifetime.change.expiresAt
  // A rollback that undoes a stopped change leaves that one's mark, by which its later passes know what to restore.
  if (writes && !attempt.request.repair && !(await undoesStoppedChange(attempt, stack))) early.halfApplied = attempt.id
  // Storing it also voids any check that is under way.
  const hasChanged =
    writes || lifetime.change !== undefined || early.reads?.length !== (stack.record.reads?.length ?? 0)
  if (stack.isStored ? hasChanged : intent || writes) await stack.save(early, undefined, context.mostStacks)
  const touched = touchedBy(attempt, plan.steps)
  await attempt.store.objects.note(attempt.id, attempt.lease, touched)
  await savingOnFailure(context, async () => {
    const { entries, changes, settled, failure } = await execute(attempt, plan, context.pool, context.cipher, recheck)
    outcome.changes = attempt.suspension ? joinChanges(context, earlier.changes, changes) : changes
    // If this throws, the state keeps what was deleted, as it does when a worker is killed, for the next attempt to mark.
    const isTriedAgain = context.mayRetry && (!failure || hasCode(failure, 'target_unreachable', 'interrupted'))
    if (!hasCode(failure, 'lease_lost')) await stack.markLeftBehind(entries, isTriedAgain)
    stack.entries = entries
    const learnt = touchedBy(attempt, plan.steps, entries).filter((one, at) => !sameJson(one, touched[at]))
    await attempt.store.objects.note(attempt.id, attempt.lease, learnt)
    if (failure) throw failure
    if (attempt.waits.length === 0) return
    attempt.settled = new Set(settled)
    const steps = plan.changes.map(({ name, type, op }) => ({ name, type, op }))
    attempt.begunSoFar = { steps, ...context.begun, data: { ...context.begun?.data, ...plan.evaluation.data } }
    throw new Suspended()
  })
  return plan
}

/** If `step` fails or has to wait, stores as much as is known to have happened before passing the failure on. */
export async function savingOnFailure<Result>(
  { stack, mayRetry }: ActionContext,
  step: () => Promise<Result>,
): Promise<Result> {
  try {
    return await step()
  } catch (failure) {
    if (hasCode(failure, 'lease_lost')) throw failure
    // A call that went unanswered may still take effect, so the later it is looked into, the better.
    const later = mayRetry && hasCode(failure, 'target_unreachable')
    // With the target down too, the journal and the claims stay for the next run to recover from.
    const recovered =
      !later &&
      (await stack.recover().then(
        () => true,
        () => false,
      ))
    if (recovered && stack.entries.length === 0 && !stack.revision) await stack.remove()
    else {
      if (!stack.isPublished()) await stack.publish()
      if (recovered) await stack.reconcile()
    }
    throw failure
  }
}
