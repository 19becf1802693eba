import type { UpstreamDrift } from '../../core/model/drift-state.ts'
import type { ChangeRequest } from '../../core/model/request.ts'
import type { Forecast } from '../../store/rollouts/rollouts.ts'
import type { ApplyContext } from '../apply/context.ts'
import type { WorkerContext } from '../context.ts'
import { planContext } from '../plan/context.ts'
import type { Note } from '../plan/journal.ts'
import type { PlannedOperation } from './operation.ts'
import type { Suspension } from './suspend.ts'

/** One attempt at a request. */
export interface AttemptContext extends ApplyContext {
  id: string
  request: ChangeRequest
  channel: string
  /** It is a look at what the request waits for, which the record does not count as an attempt. */
  isWake: boolean
  /** Set if the request has been suspended before. */
  suspension: Suspension | undefined
  /** How many promotions have been asked for. */
  promotions: number
  /** The writes that this attempt has found ready. */
  ready: Note[]
  /** What the next pass is held to, if there has to be one. */
  begunSoFar?: object
  /** The operation that the request has sent, if it has. */
  operation?: PlannedOperation
  /** What a check has found of the stacks that this one reads. */
  upstreamDrift?: UpstreamDrift
  /** What a plan has found that its rollout has to know. */
  forecast?: Omit<Forecast, 'reads'>
  /** Resolves when all that was reported has been stored. */
  reported(): Promise<unknown>
}

type Given =
  | 'id'
  | 'request'
  | 'channel'
  | 'principal'
  | 'lease'
  | 'target'
  | 'stopwatch'
  | 'signal'
  | 'confirm'
  | 'isWake'
  | 'suspension'
  | 'promotions'

export function attemptContext(worker: WorkerContext, details: Pick<AttemptContext, Given>): AttemptContext {
  const { store, catchUp } = worker
  const { id, request, lease } = details
  const isCheck = request.action === 'check'
  const planning = planContext(worker, { ...details, stackName: request.stack, isCheck, catchUp })
  const { redactor } = planning
  redactor.recall(details.suspension?.secrets ?? [])
  const holder = { id, caller: details.principal.name }
  const unsent: string[] = []
  let reported: Promise<unknown> = Promise.resolve()
  return {
    ...planning,
    ...details,
    store,
    waits: details.suspension?.waits ?? [],
    memo: details.suspension?.memo ?? {},
    settled: new Set(details.suspension?.settled),
    writtenEarlier: new Set(),
    ready: [],
    report(progress) {
      const clean = progress.type === 'log' ? { ...progress, message: redactor.clean(progress.message) } : progress
      // What comes while a call is under way goes with the next one.
      if (unsent.push(store.events.stamp(clean)) > 1) return
      // Progress that cannot be stored is no reason to stop a change half-way.
      reported = reported.then(() => store.events.add(holder, lease, unsent.splice(0))).catch(() => {})
    },
    reported: () => reported,
  }
}
