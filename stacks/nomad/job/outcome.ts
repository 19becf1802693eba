import { StackhandError } from '../../../core/util/errors.ts'
import type { WriteContext } from '../../provider/resource.ts'
import { type Allocation, type GroupState, readWorkload, type Workload } from './allocations.ts'
import { awaitsPromotion, type Deployment, hasUnpromoted } from './deployment.ts'
import { explainFailure, explainPlacement } from './failure.ts'
import { requireDeployed } from './follow.ts'
import { isBatch, isParent, isPerNode, type JobName, type NomadGroup, type NomadJob } from './model.ts'
import { notReady, type Registration } from './registration.ts'

/** How long a task has to stay up where nothing says how long, and Nomad does not judge its health. */
const STEADY_MS = 3000

export interface Outcome {
  state: 'done' | 'waiting' | 'failed'
  /** What is amiss. When it is done, that is only worth a note. */
  reason: string
}

/** Whether a running allocation, whose health Nomad has not judged, has stayed up long enough. */
type Steadiness = (allocation: Allocation, group: NomadGroup) => boolean

/** What has become of a registration, by its allocations. `deployment` is its own, and has come as far as it can. */
export function outcomeOf(
  job: NomadJob,
  workload: Workload,
  deployment: Deployment | undefined,
  isSteady: Steadiness,
): Outcome {
  const unplaced = explainPlacement(workload.unplaced)
  // Only its canaries are asked of a group until they are promoted.
  const groups = workload.groups.filter(({ group }) => {
    const progress = deployment?.TaskGroups[group.Name]
    return !progress || !hasUnpromoted(progress)
  })
  const lost = groups.filter(({ missing }) => missing > 0)
  if (lost.length > 0) return { state: 'failed', reason: lost.map((state) => describeLoss(job, state)).join('; ') }

  const isCurrent = ({ JobVersion }: Allocation): boolean => JobVersion >= job.Version
  const hasFinished = ({ group, alive, complete }: GroupState): boolean =>
    alive.length === 0 && (isPerNode(job) || complete.length >= group.Count)
  const isUp = ({ group, alive }: GroupState): boolean => {
    const isDeployed = deployment?.TaskGroups[group.Name] !== undefined
    const due = isDeployed ? alive : alive.filter(isCurrent)
    const up = due.filter(
      (one) =>
        one.ClientStatus === 'running' &&
        (one.DeploymentStatus?.Healthy || (hasStarted(one, group) && isSteady(one, group))),
    )
    return (
      up.length >= (isPerNode(job) ? due.filter(({ ClientStatus }) => ClientStatus !== 'unknown').length : group.Count)
    )
  }
  const behind = groups.filter((state) => !(isBatch(job) ? hasFinished(state) : isUp(state)))
  if (workload.isScheduling || behind.length > 0) {
    const troubles = explainFailure(behind.flatMap(({ alive, failed }) => [...failed, ...alive]))
    return { state: 'waiting', reason: [unplaced, troubles].filter(Boolean).join('; ') }
  }

  const placed = groups.flatMap(({ alive, complete }) => [...alive, ...(isBatch(job) ? complete : [])])
  if (!isPerNode(job) || groups.length === 0) return { state: 'done', reason: '' }
  const stopped = groups.flatMap(({ cutShort }) => cutShort).length
  if (stopped > 0) {
    const reason = `was stopped on ${stopped === 1 ? 'a node' : `${stopped} nodes`} before it had finished`
    return placed.some(isCurrent) ? { state: 'done', reason } : { state: 'failed', reason: `it ${reason}` }
  }
  const hadNodes = Object.values(workload.unplaced).some(({ NodesEvaluated }) => NodesEvaluated > 0)
  const hasCanaries = groups.length < workload.groups.length
  if (hadNodes && !hasCanaries && !placed.some(isCurrent))
    return { state: 'failed', reason: `no node takes it: ${unplaced}` }
  if (hadNodes) return { state: 'done', reason: `is not on every node: ${unplaced}` }
  const nowhere = 'runs nowhere yet: no node is eligible in its datacenters and node pool'
  return { state: 'done', reason: placed.length > 0 ? '' : nowhere }
}

/**
 * Throws `NotReady` until a job that was just registered runs, or has run if it is a batch job. Gives its deployment if
 * that has come as far as it can, but has canaries to promote.
 */
export async function requireOutcome(
  name: JobName,
  registration: Registration,
  context: WriteContext,
): Promise<Deployment | undefined> {
  const { job, deployment } = await requireDeployed(name, registration, context)
  if (isParent(job) || job.Stop) return undefined
  const waits: number[] = []
  const isSteady: Steadiness = (allocation, group) => {
    const left = timeToSteady(allocation, group, registration)
    if (left > 0) waits.push(left)
    return left <= 0
  }
  const { state, reason } = outcomeOf(job, await readWorkload(context.api, job), deployment, isSteady)
  if (state === 'failed') throw new StackhandError('deployment_failed', `job "${job.ID}" failed: ${reason}`)
  if (state === 'waiting') {
    const what = `job "${job.ID}" to ${isBatch(job) ? 'finish' : 'run'}`
    throw notReady(name, { what, progress: reason, withinMs: waits.length > 0 ? Math.max(...waits) : undefined })
  }
  if (reason) context.note(`job "${job.ID}" ${reason}`)
  return deployment && awaitsPromotion(deployment) ? deployment : undefined
}

function describeLoss(job: NomadJob, { group, missing, failed, cutShort }: GroupState): string {
  const reason =
    explainFailure(failed) || (cutShort.length > 0 ? 'an allocation was stopped before it had finished' : '')
  if (isBatch(job) && reason) return `in group "${group.Name}", ${reason}`
  const count = missing === 1 ? 'an allocation' : `${missing} allocations`
  return `group "${group.Name}" has lost ${count} that Nomad will not replace${reason && `: ${reason}`}`
}

/** An allocation counts as running from its first task on, which may only be preparing for the others. */
export function hasStarted({ TaskStates }: Allocation, { Tasks }: NomadGroup): boolean {
  return Tasks.every(({ Name, Lifecycle }) => Lifecycle?.Hook === 'poststop' || TaskStates?.[Name]?.State !== 'pending')
}

export function timeToSteady(
  { ID, TaskStates }: Allocation,
  { Update }: NomadGroup,
  registration: Registration,
): number {
  const run = [ID, ...Object.values(TaskStates ?? {}).map(({ Restarts }) => Restarts)].join()
  const since = registration.firstSeen?.[run] ?? Date.now()
  registration.firstSeen = { ...registration.firstSeen, [run]: since }
  return since + (Update ? Update.MinHealthyTime / 1e6 : STEADY_MS) - Date.now()
}
