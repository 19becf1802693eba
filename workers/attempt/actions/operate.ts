import { asLostAnswer } from '../../apply/unclear-write.ts'
import { look, Suspended } from '../../apply/wait.ts'
import { objectsOf } from '../../plan/object-names.ts'
import { attributedTo } from '../../plan/planner.ts'
import { retryingForLag, unverified } from '../../plan/read-back.ts'
import type { ActionContext, Begun, Ending } from '../action-context.ts'
import { mustWait } from '../approval.ts'
import { finishOperation, type PlannedOperation, reachOperand } from '../operation.ts'
import { storeOverride } from '../overrides.ts'
import { planOperation } from '../plan-operation.ts'
import { refuseIfLate } from '../window.ts'

/** A restart, a scale or a dispatch. None changes the document, so none needs the engine. */
export async function operate(context: ActionContext): Promise<Ending> {
  const { attempt, stack, asker, outcome, begun, hold } = context
  const { operation, needs = [] } = begun?.operation ? begun : await planOperation(context)
  outcome.revision = stack.record.revision || null
  // There may be something to do by the time that its hold ends.
  if (!operation) return hold ? 'awaiting_approval' : 'succeeded'
  const { change, digest, isDestructive } = operation
  Object.assign(outcome, { plan: digest }, isDestructive && { destructive: true })
  refuseIfLate(context)
  // What is sent cannot be held back any more, and a scale still has its override to store.
  if (!operation.isSent && mustWait(context, needs)) {
    outcome.changes = [change]
    return 'awaiting_approval'
  }
  if (!begun) {
    const objects = stack.entries.flatMap((entry) => (entry.name === change.name ? objectsOf(attempt, entry) : []))
    await attempt.store.objects.note(attempt.id, attempt.lease, [[change.name, objects]])
    await note(context, { operation, needs })
  }
  attempt.report({ type: 'step', name: change.name, op: change.op, state: 'started' })
  // Storing it voids any check that is under way.
  await stack.save()
  const { task, isSent } = operation
  if (task && !isSent) operation.task = await attributedTo(change.name, send(context, operation, task))
  operation.isSent = true
  attempt.operation = operation
  outcome.changes = [change]
  outcome.outputs = (operation.task && reachOperand(attempt, operation)[0].outputs?.(operation.task)) ?? {}
  await note(context, { operation, needs })
  await storeOverride(context, operation)
  // Only the request's own deadline limits the wait.
  const wait = {
    name: change.name,
    op: change.op,
    since: Date.now(),
    limit: asker.config.limits.run,
    last: { what: '' },
  }
  if (await look(attempt, wait, () => finishOperation(attempt))) return 'succeeded'
  attempt.waits.push(wait)
  throw new Suspended()
}

/** What is noted is never planned again, so a later attempt goes on with this very operation. */
function note({ attempt }: ActionContext, noted: Pick<Begun, 'operation' | 'needs'>): Promise<void> {
  return attempt.store.lifecycle.noteBegun(attempt.id, attempt.lease, { steps: [], data: {}, ...noted })
}

/** Makes the write, unless an earlier attempt has, and reads it back. */
async function send({ attempt, begun }: ActionContext, operation: PlannedOperation, task: object): Promise<object> {
  const [operator, context] = reachOperand(attempt, operation)
  const earlier = begun && (await operator.findSent(task, context))
  if (earlier) return earlier
  const sent = await operator.send(task, context).catch(async (error) => {
    const hasHappened = async (): Promise<boolean> => (await operator.findSent(task, context)) !== undefined
    throw (context.leavesOpen(error) && (await asLostAnswer(error, hasHappened))) || error
  })
  return retryingForLag(async () => {
    const found = await operator.findSent(sent, context)
    if (found === undefined) throw unverified(`the server accepted the ${operation.change.op}, but shows nothing of it`)
    return found
  })
}
