import type { Outcome } from '../../core/lifecycle/completion.ts'
import type { Hold } from '../../core/lifecycle/hold.ts'
import type { Need, Op } from '../../core/model/record.ts'
import type { Revision, StackRecord } from '../../core/model/stack.ts'
import type { Approved } from '../../store/requests/requests.ts'
import type { WorkerContext } from '../context.ts'
import type { RunnerPool } from '../pulumi/runner-pool.ts'
import type { StateCipher } from '../state/cipher.ts'
import type { Admitted } from './admit.ts'
import type { AttemptContext } from './context.ts'
import type { OpenStack } from './open-stack.ts'
import type { PlannedOperation } from './operation.ts'

/** An approved or confirmed plan that an earlier attempt began to carry out. */
export interface Begun {
  steps: { name: string; type: string; op: Op }[]
  data: Revision['data']
  /** What the whole plan needed, which its approvers still have to meet. */
  needs?: Need[]
  /** The claims of the objects that `replace` is for, so that their successors are not replaced in turn. */
  replacing?: string[]
  operation?: PlannedOperation
  move?: Pick<Outcome, 'plan' | 'changes'>
}

/** What an action works with. */
export interface ActionContext extends Admitted {
  worker: WorkerContext
  attempt: AttemptContext
  stack: OpenStack
  pool: RunnerPool
  cipher: StateCipher
  approved: Approved | undefined
  begun: Begun | undefined
  /** With one, the request is only planned and decided. */
  hold: Hold | undefined
  /** This attempt started after the request's `notAfter`. */
  isLate: boolean
  /** It has got past a suspended request, and is not first in its stack's queue. */
  hasPassed: boolean
  /** Whether another attempt follows if the target cannot be reached. */
  mayRetry: boolean
  /** Filled in along the way, so that a failure still reports what was done. */
  outcome: Outcome
}

export type Ending = 'succeeded' | 'awaiting_approval'

export function nextRevision(
  { attempt, stack, asker }: ActionContext,
  content: Pick<Revision, 'document' | 'data' | 'released' | 'template' | 'authority' | 'setBy'>,
): Revision {
  const made = { request: attempt.id, author: attempt.principal, createdAt: new Date().toISOString() }
  const onBehalfOf = attempt.request.repair?.isAutomatic ? asker.access.principal : undefined
  return { ...content, ...made, onBehalfOf, number: stack.record.revision + 1 }
}

export function settingsAfter({ attempt: { request }, stack }: ActionContext): StackRecord['settings'] {
  const { callbackUrl, drift: before, pausedDrift } = stack.record.settings
  const drift = request.drift === undefined ? before : (request.drift ?? undefined)
  return {
    // A repair names the callback that the stack had when it was sent, which may be out of date by now.
    callbackUrl: request.repair ? callbackUrl : (request.callback?.url ?? callbackUrl),
    drift,
    pausedDrift: drift === false ? before || pausedDrift : undefined,
  }
}
