import type { OperationName } from '../../core/model/operation.ts'
import type { Change } from '../../core/model/record.ts'
import { asStackhandError, messageOf, StackhandError } from '../../core/util/errors.ts'
import { NotReady } from '../../stacks/provider/not-ready.ts'
import type { OperationContext, OperationPlan, Operator } from '../../stacks/provider/operation.ts'
import type { StepContext } from '../apply/write-context.ts'
import type { ResourceState } from '../state/entry.ts'
import type { AttemptContext } from './context.ts'
import { reach } from './reach.ts'

/** An operation as it is noted with its request. It is enough to follow it without its stack, which may be gone by then. */
export interface PlannedOperation extends Pick<OperationPlan, 'task' | 'scaling' | 'isDestructive'> {
  change: Change & { op: OperationName }
  entry: ResourceState
  digest: string
  isSent?: boolean
}

export function reachOperand(
  attempt: AttemptContext,
  { entry, change }: PlannedOperation,
): [Operator, OperationContext & StepContext] {
  const [{ lifecycle }, context] = reach(attempt, entry)
  const operator = lifecycle.operations?.[change.op]
  if (!operator) throw new StackhandError('unsupported', `a ${entry.type} takes no ${change.op}`)
  for (const marked of [entry.inputs, entry.outputs]) attempt.redactor.learnSecretsIn(marked)
  return [operator, { ...context, request: attempt.id, memo: attempt.memo }]
}

/** Throws `NotReady` until the operation that the request has sent is done. */
export async function finishOperation(attempt: AttemptContext): Promise<void> {
  if (!attempt.operation) return
  const { task, change } = attempt.operation
  const [operator, context] = reachOperand(attempt, attempt.operation)
  await (task && operator.requireDone(task, context))?.catch((error) => {
    if (error instanceof NotReady) error.found.freesStack = operator.freesStack
    throw asStackhandError(error, change.name)
  })
  attempt.report({ type: 'step', name: change.name, op: change.op, state: 'done' })
}

/** Stops what a cancelled request has sent, where that can be done, and says what becomes of it. */
export async function haltOperation(attempt: AttemptContext): Promise<string | undefined> {
  const { operation } = attempt
  if (!operation?.task) return undefined
  const [operator, context] = reachOperand(attempt, operation)
  return operator
    .halt(operation.task, { ...context, ...context.forRollback() })
    .catch((error) => `it could not be stopped, and may go on: ${messageOf(error)}`)
}
