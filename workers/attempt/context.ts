import type { UpstreamDrift } from '../../core/model/drift-state.ts'
import type { ChangeRequest } from '../../core/model/request.ts'
import type { ApplyContext } from '../apply/context.ts'
import type { WorkerContext } from '../context.ts'
import { planContext } from '../plan/context.ts'

/** One attempt at a request. */
export interface AttemptContext extends ApplyContext {
  id: string
  request: ChangeRequest
  channel: string
  /** What a check has found of the stacks that this one reads. */
  upstreamDrift?: UpstreamDrift
  /** Resolves when all that was reported has been stored. */
  reported(): Promise<unknown>
}

type Given = 'id' | 'request' | 'channel' | 'principal' | 'lease' | 'target' | 'stopwatch' | 'signal' | 'confirm'

export function attemptContext(worker: WorkerContext, details: Pick<AttemptContext, Given>): AttemptContext {
  const { store, catchUp } = worker
  const { id, request, lease } = details
  const isCheck = request.action === 'check'
  const planning = planContext(worker, { ...details, stackName: request.stack, isCheck, catchUp })
  const { redactor } = planning
  const unsent: string[] = []
  let reported: Promise<unknown> = Promise.resolve()
  return {
    ...planning,
    ...details,
    store,
    report(progress) {
      const clean = progress.type === 'log' ? { ...progress, message: redactor.clean(progress.message) } : progress
      // What comes while a call is under way goes with the next one.
      if (unsent.push(store.events.seal(id, clean)) > 1) return
      // Progress that cannot be stored is no reason to stop a change half-way.
      reported = reported.then(() => store.events.add(id, lease, unsent.splice(0))).catch(() => {})
    },
    reported: () => reported,
  }
}
