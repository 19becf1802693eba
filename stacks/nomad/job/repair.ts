import type { WriteContext } from '../../provider/resource.ts'
import { type Allocation, type GroupState, readWorkload, type Workload } from './allocations.ts'
import { awaitEvaluation, type Deployment, latestDeployment, ofThisVersion } from './deployment.ts'
import { requestEvaluation } from './evaluate.ts'
import { getJob, isBatch, type NomadGroup, type NomadJob } from './model.ts'
import { type JobSettings, registerJob } from './register.ts'
import { asRetry } from './retry.ts'

/** Lets Nomad reschedule at all. The odd interval tells it from any policy that the job has. */
const ONE_MORE_TRY = {
  Attempts: 1,
  Interval: 86_401e9,
  Delay: 5e9,
  DelayFunction: 'constant',
  MaxDelay: 0,
  Unlimited: false,
}

export interface Repair {
  /** The job with a mark on whatever has to start anew as a whole, if anything has. */
  retry?: NomadJob
  /** Some allocations are to be replaced beside others that are healthy. */
  revives: boolean
}

/** How to bring back what has failed, without restarting what has not. `failed` is a deployment that did. */
export function repairOf(
  wanted: NomadJob,
  live: NomadJob,
  { groups }: Workload,
  failed: Deployment | undefined,
): Repair {
  const isBehind = ({ group }: GroupState): boolean => {
    const progress = failed?.TaskGroups[group.Name]
    return progress !== undefined && progress.HealthyAllocs < progress.DesiredTotal
  }
  const troubled = groups.filter((state) => state.missing > 0 || isBehind(state))
  if (troubled.length === 0) return { revives: failed !== undefined }
  if (isBatch(live)) {
    // Any new version runs all of it again, so only rescheduling can spare the parts that went well.
    const hasGoodParts = groups.some(({ alive, complete }) => alive.length + complete.length > 0)
    const isRevivable = ({ group, cutShort }: GroupState): boolean => mayReschedule(group) && cutShort.length === 0
    const revives = live.Type === 'batch' && hasGoodParts && troubled.every(isRevivable)
    return revives ? { revives } : { retry: asRetry(wanted, live), revives }
  }
  const isHealthy = ({ DeploymentStatus }: Allocation): boolean => DeploymentStatus?.Healthy !== false
  // A deployment that stopped half-way has to go on one at a time, beginning with those that failed.
  const isHalfWay = (state: GroupState): boolean =>
    isBehind(state) && state.alive.some(({ JobVersion }) => JobVersion < live.Version)
  const anew = troubled
    .filter((state) => !state.alive.some(isHealthy) || isHalfWay(state))
    .map(({ group }) => group.Name)
  const retry = anew.length > 0 ? asRetry(wanted, live, anew.length < groups.length ? anew : undefined) : undefined
  return { retry, revives: anew.length < troubled.length }
}

/**
 * Has Nomad replace the failed allocations of a job that is registered as `wanted`. It does so only for a group that may
 * reschedule, and never within a failed deployment. A version that differs in policy alone, which restarts nothing, and is
 * taken back at once, gets past both. Gives the ID of the evaluation to see through, if there is one.
 */
export async function revive(wanted: NomadJob, settings: JobSettings, context: WriteContext): Promise<string> {
  const { api } = context
  const live = await getJob(api, wanted)
  const hasFailed = ofThisVersion(live, await latestDeployment(api, live))?.Status === 'failed'
  const lacking = (await readWorkload(api, live)).groups.filter(({ missing }) => missing > 0)
  const isService = live.Type === 'service'
  // A worker may have died with the interim version registered.
  const isInterim = live.TaskGroups?.some(
    ({ ReschedulePolicy }) => ReschedulePolicy?.Interval === ONE_MORE_TRY.Interval,
  )
  const needsVersion = hasFailed || isInterim || (isService && lacking.some(({ group }) => !mayReschedule(group)))
  if (!needsVersion) return isService && lacking.length === 0 ? '' : requestEvaluation(live, context)

  const TaskGroups = (wanted.TaskGroups ?? []).map((group) => {
    if (isService) return { ...group, ReschedulePolicy: ONE_MORE_TRY }
    const Update = live.TaskGroups?.find(({ Name }) => Name === group.Name)?.Update
    return Update ? { ...group, Update: { ...Update, Stagger: Update.Stagger + 1 } } : group
  })
  const evaluation = await registerJob({ ...wanted, TaskGroups }, live.JobModifyIndex, settings, context, false)
  await awaitEvaluation(wanted, evaluation, context)
  const interim = await getJob(api, wanted)
  await awaitEvaluation(interim, await requestEvaluation(interim, context), context)
  return registerJob(wanted, interim.JobModifyIndex, settings, context)
}

function mayReschedule({ ReschedulePolicy }: NomadGroup): boolean {
  return Boolean(ReschedulePolicy?.Unlimited || ReschedulePolicy?.Attempts)
}
