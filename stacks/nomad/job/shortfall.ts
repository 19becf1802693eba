import type { Difference } from '../../../core/record.ts'
import { route } from '../../api.ts'
import type { Comparison, ReadContext } from '../../resource.ts'
import { awaitsPromotion, type Deployment, isDown, ofThisVersion } from './deployment.ts'
import { jobQuery, type NomadJob } from './model.ts'
import { asRetry, isAutoscaled, planJob, withLiveCounts, withLiveRetryMark, withScaledCounts } from './plan.ts'
import { type JobSource, parseJob } from './source.ts'

export interface JobStatus {
  job: NomadJob
  latest: Deployment | undefined
}

type Settings = JobSource & Record<'detach' | 'preserveCounts' | 'rerunIfDead' | 'policyOverride', boolean>

const MOST_REREADS = 3

/** How the live job falls short, and what to register to put that right, if waiting is not enough. `before` was applied last. */
export async function shortfallOf(
  inputs: Settings,
  { job: live, latest }: JobStatus,
  before: JobSource,
  context: ReadContext & Comparison,
  rereads = 0,
): Promise<{ differences: Difference[]; register?: NomadJob }> {
  if (context.ignores('jobspec') && !live.Stop) return { differences: [] }
  const declared = withLiveRetryMark(await parseJob(inputs, context), live)
  const scaled = isAutoscaled(declared) ? withScaledCounts(declared, live, await parseJob(before, context)) : declared
  const wanted = inputs.preserveCounts ? withLiveCounts(declared, live) : scaled
  const retry = asRetry(wanted, live)
  const { differences, index } = await planJob(context.api, wanted, inputs.policyOverride)
  if (differences.length > 0) {
    // The counts in `wanted` are stale if the job was scaled after we read it, and would pass for drift.
    const isStale = index !== live.JobModifyIndex && rereads < MOST_REREADS
    const job = isStale && (await context.api.find<NomadJob>(route`/v1/job/${live.ID}`, jobQuery(live)))
    if (job) return shortfallOf(inputs, { job, latest }, before, context, rereads + 1)
    // A change that leaves the tasks alone would not start the ones that failed.
    const failed = !inputs.detach && (latest?.Status === 'failed' || isDown(live))
    return { differences, register: failed ? retry : wanted }
  }

  const deployment = inputs.detach ? undefined : ofThisVersion(live, latest)
  const unmet = [{ path: 'deploymentStatus', from: deployment?.Status, to: 'successful' }]
  if (deployment?.Status === 'failed') return { differences: unmet, register: retry }
  const mustRun = inputs.rerunIfDead ? live.Status === 'dead' && !live.Stop : !inputs.detach && isDown(live)
  if (mustRun) return { differences: [{ path: 'status', from: 'dead', to: 'running' }], register: retry }
  const underWay =
    deployment && !['successful', 'cancelled'].includes(deployment.Status) && !awaitsPromotion(deployment)
  return { differences: underWay && context.unfinished ? unmet : [] }
}
