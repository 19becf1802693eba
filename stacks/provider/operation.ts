import type { Operation, Override } from '../../core/model/operation.ts'
import type { Difference } from '../../core/model/record.ts'
import type { Properties } from '../../core/util/json.ts'
import type { Instance, Live, ReadContext, WriteContext } from './resource.ts'

/** The object that an operation is for. */
export interface Operand<Inputs = Properties, Raw = unknown> {
  instance: Instance<Inputs>
  live: Live<Inputs, Properties, Raw> | undefined
  overrides: Override[]
  /** The inputs that a waiting request has written. The instance gets them only once they are ready. */
  pendingInputs?: Inputs
}

export interface OperationPlan<Task = object> {
  diff: Difference[]
  /** All that it takes to carry it out, as JSON. Nothing if no object has to change. */
  task?: Task
  isDestructive?: boolean
  notes?: string[]
  /** What policy sees of the object as it will be. */
  facts?: Properties
  /** For a scale: the group, and the count that it had and is to have. */
  scaling?: { group: string; from: number; to: number }
}

export interface OperationContext extends WriteContext {
  /** The request's ID, which marks what it has sent. */
  request: string
  /** Whatever is put here is still there when a wait is over. */
  memo: Properties
}

/** How a type carries out one operation. A worker may die between any two calls, and another then goes on. */
export interface Operator<Task = object, Inputs = Properties, Raw = unknown> {
  /** Throws if the object does not allow it. */
  plan(operand: Operand<Inputs, Raw>, asked: Operation, context: ReadContext): Promise<OperationPlan<Task>>
  /** Makes the write, and gives the task with what the server answered. */
  send(task: Task, context: OperationContext): Promise<Task>
  /** Looks whether the write was made, and if so gives what `send` gives. */
  findSent(task: Task, context: OperationContext): Promise<Task | undefined>
  /** Throws `NotReady` until what was sent has had its effect. */
  requireDone(task: Task, context: OperationContext): Promise<void>
  /** Stops it after a cancel, as far as that can be done, and says what becomes of it. */
  halt(task: Task, context: OperationContext): Promise<string>
  /** Other requests may change the stack once it is sent. */
  freesStack?: boolean
  /** The request's outputs, once it is sent. */
  outputs?(task: Task): Properties
}
