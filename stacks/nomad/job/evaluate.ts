import { route } from '../../provider/api.ts'
import type { WriteContext } from '../../provider/resource.ts'
import { readWorkload } from './allocations.ts'
import { jobQuery, type NomadJob } from './model.ts'
import type { Registration } from './registration.ts'

/** Has the scheduler look at a job again, and at its failed allocations too. Gives the ID of the evaluation. */
export async function requestEvaluation(job: NomadJob, { api }: WriteContext): Promise<string> {
  const body = { JobID: job.ID, EvalOptions: { ForceReschedule: true } }
  return (await api.upsert<{ EvalID: string }>(route`/v1/job/${job.ID}/evaluate`, body, jobQuery(job))).EvalID
}

/**
 * Nomad takes the next step in the deployment of a system job when a new allocation is healthy. A step that only clears a node
 * which the job no longer fits places none, and so would be the last. This is for a time when nothing is starting: it asks
 * for the next step, and says whether the job has been cleared from every node.
 */
export async function driveDeployment(
  job: NomadJob,
  registration: Registration,
  context: WriteContext,
): Promise<boolean> {
  const { groups, isScheduling } = await readWorkload(context.api, job)
  if (isScheduling) return false
  const alive = groups.flatMap((group) => group.alive)
  const outdated = alive.filter(({ JobVersion }) => JobVersion < job.Version).length
  if (outdated > 0 && outdated < (registration.outdated ?? Infinity)) await requestEvaluation(job, context)
  registration.outdated = outdated
  return alive.length === 0
}
