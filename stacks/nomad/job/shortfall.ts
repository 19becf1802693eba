import type { Difference } from '../../../core/model/record.ts'
import { formatPath } from '../../../core/util/paths.ts'
import type { Comparison, OwnDifference, ReadContext } from '../../provider/resource.ts'
import { type GroupState, isAlive, listAllocations, readWorkload, type Workload } from './allocations.ts'
import { awaitsPromotion, type Deployment, isUnderWay, ofThisVersion } from './deployment.ts'
import { jobDifferences } from './differences.ts'
import { findJob, isBatch, isParent, type NomadJob } from './model.ts'
import { outcomeOf } from './outcome.ts'
import { isAutoscaled, type JobPlan, planJob, withLiveCounts, withOverriddenCounts, withScaledCounts } from './plan.ts'
import type { JobSettings } from './register.ts'
import { repairOf } from './repair.ts'
import { asRetry, withLiveRetryMarks } from './retry.ts'
import { type JobSource, parseJob } from './source.ts'

export interface JobStatus {
  job: NomadJob
  latest: Deployment | undefined
}

/** With differences but none of the rest, waiting is enough. */
export interface Shortfall {
  differences: OwnDifference[]
  register?: NomadJob
  /** The job, as it is registered by then, whose failed allocations are to be replaced. */
  revive?: NomadJob
}

const MOST_REREADS = 3

/** How the live job falls short, and what puts that right. `before` was applied last. */
export async function shortfallOf(
  inputs: JobSettings,
  { job: live, latest }: JobStatus,
  before: JobSource,
  context: ReadContext & Comparison,
  rereads = 0,
): Promise<Shortfall> {
  // Whatever is registered is then right, but it still has to run.
  const isAsIs = context.ignores('jobspec') && !live.Stop
  const declared = withLiveRetryMarks(await parseJob(inputs, context), live)
  const scaled = isAutoscaled(declared) ? withScaledCounts(declared, live, await parseJob(before, context)) : declared
  const counted = inputs.preserveCounts ? withLiveCounts(declared, live) : scaled
  const wanted = isAsIs ? live : withOverriddenCounts(counted, context)
  const plan = (): Promise<JobPlan> => planJob(context.api, wanted, inputs.policyOverride)
  const planned = await plan()
  const edits = isAsIs ? [] : jobDifferences(wanted, live, planned)
  if (edits.length > 0 && planned.index !== live.JobModifyIndex && rereads < MOST_REREADS) {
    // The counts in `wanted` are stale if the job was scaled after we read it, and would pass for drift.
    const job = await findJob(context.api, live)
    if (job) return shortfallOf(inputs, { job, latest }, before, context, rereads + 1)
  }
  const edited = { differences: edits, register: edits.length > 0 ? wanted : undefined }
  // A write has watched the allocations itself, and what happens to them afterwards is not its doing.
  if (context.justWritten || edits.some(({ replaces }) => replaces)) return edited
  const hasEnded = live.Status === 'dead' && !live.Stop && live.TaskGroups?.some(({ Count }) => Count > 0)
  if (edits.length === 0 && inputs.rerunIfDead && hasEnded) {
    return { differences: [{ path: 'status', from: 'dead', to: 'running' }], register: asRetry(wanted, live) }
  }
  if (inputs.detach || isParent(live)) return edited
  if (live.Stop) {
    if (wanted.Stop) return edited
    // What had failed before the stop would still not be replaced.
    const register = latest?.Status === 'failed' || live.Type === 'sysbatch' ? asRetry(wanted, live) : wanted
    return { differences: edits, register, revive: live.Type === 'service' ? register : undefined }
  }

  const deployment = ofThisVersion(live, latest)
  const failed = deployment?.Status === 'failed' ? deployment : undefined
  const unmet = [{ path: 'deploymentStatus', from: deployment?.Status, to: 'successful' }]
  const isRolling = deployment && isUnderWay(live, deployment) && (context.unfinished || !awaitsPromotion(deployment))
  if (isRolling && edits.length === 0) return { differences: context.unfinished ? unmet : [] }

  const allocations = await listAllocations(context.api, live)
  const alive = Map.groupBy(allocations.filter(isAlive), ({ TaskGroup }) => TaskGroup)
  const isWhole =
    live.Type === 'service' && live.TaskGroups?.every(({ Name, Count }) => (alive.get(Name)?.length ?? 0) >= Count)
  if (isWhole && !failed && !context.unfinished) return edited
  const seen = await readWorkload(context.api, live, allocations)
  const workload = live.Type === 'system' && edits.length === 0 ? await withBareNodes(seen, planned, plan) : seen

  const { retry, revives } = repairOf(wanted, live, workload, failed)
  const register = retry ?? edited.register
  // A new version of a batch job runs it again anyway.
  const repair = { register, revive: revives && !(register && isBatch(live)) ? (register ?? wanted) : undefined }
  if (edits.length > 0) return { differences: edits, ...repair }
  if (failed) return { differences: unmet, ...repair }
  const lacking = workload.groups.filter(({ missing }) => missing > 0)
  if (lacking.length > 0 && !isUnderWay(live, deployment)) return { differences: losses(live, lacking), ...repair }

  const state = context.unfinished ? outcomeOf(live, workload, deployment, () => false).state : 'done'
  if (state === 'done') return edited
  const status = { path: 'status', from: 'pending', to: isBatch(live) ? 'complete' : 'running' }
  // It has finished nowhere, and Nomad would pass over a node on which it was stopped.
  if (live.Type === 'sysbatch' && state === 'failed') return { differences: [status], register: asRetry(wanted, live) }
  // Only a new evaluation says where a system job can go now.
  return { differences: [status], revive: live.Type === 'system' ? wanted : undefined }
}

function losses(job: NomadJob, lacking: GroupState[]): Difference[] {
  if (isBatch(job)) return [{ path: 'status', from: 'failed', to: 'complete' }]
  if (job.Status === 'dead') return [{ path: 'status', from: 'dead', to: 'running' }]
  return lacking.map(({ group, alive, missing }) => {
    return { path: formatPath(['allocations', group.Name]), from: alive.length, to: alive.length + missing }
  })
}

/** Once Nomad has forgotten the failed allocation of a system job, only a plan shows that a node lacks one. */
async function withBareNodes(workload: Workload, first: JobPlan, plan: () => Promise<JobPlan>): Promise<Workload> {
  const bare = ({ group, alive, isBlocked }: GroupState, { places }: JobPlan): number =>
    isBlocked || workload.isScheduling ? 0 : places(group.Name) - alive.length
  if (!workload.groups.some((state) => bare(state, first) > 0)) return workload
  // A node may have come or gone between the plan and the allocations.
  const second = await plan()
  const groups = workload.groups.map((state) => {
    return { ...state, missing: Math.max(state.missing, Math.min(bare(state, first), bare(state, second))) }
  })
  return { ...workload, groups }
}
