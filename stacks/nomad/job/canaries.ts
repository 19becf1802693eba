import { route } from '../../provider/api.ts'
import type { WriteContext } from '../../provider/resource.ts'
import { isAlive, listAllocations } from './allocations.ts'
import {
  awaitEvaluation,
  awaitsPromotion,
  type Deployment,
  isUnderWay,
  latestDeployment,
  ofThisVersion,
} from './deployment.ts'
import { findJob, isBatch, type JobName, jobQuery, type NomadJob } from './model.ts'
import { following, type Registration } from './registration.ts'

/** Promotes the canaries that were shown, if they still await that. */
export async function promoteCanaries(
  name: JobName,
  registration: Registration,
  { api, log }: WriteContext,
): Promise<void> {
  const { canaries: id } = registration
  const deployment = id && (await api.find<Deployment>(route`/v1/deployment/${id}`, jobQuery(name)))
  if (deployment && awaitsPromotion(deployment)) {
    await api.put(route`/v1/deployment/promote/${id}`, { DeploymentID: id, All: true }, jobQuery(name))
    log('promoted the canaries')
  }
  registration.canaries = undefined
}

/** Fails the deployment of a registration, where there is one to fail, and says what runs then. */
export async function haltDeployment(
  name: JobName,
  registration: Registration,
  context: WriteContext,
): Promise<string> {
  const { api } = context
  // Until it is scheduled, there is no deployment to fail.
  if (registration.evaluation) await awaitEvaluation(name, registration.evaluation, context)
  const job = await findJob(api, name)
  if (!job || job.Stop) return `job "${name.ID}" is stopped`
  const isOurs = [undefined, following(job).spec].includes(registration.followed?.spec)
  const deployment = ofThisVersion(job, await latestDeployment(api, job))
  const version = `version ${job.Version} of job "${job.ID}"`
  if (!isOurs) return `${version} has taken its place; ${await whatRuns(job, context)}`
  if (!deployment || !isUnderWay(job, deployment)) {
    const why = deployment
      ? `its deployment has ended as ${deployment.Status}`
      : `${isBatch(job) ? 'a batch job' : 'it'} has no deployment to fail`
    return `${version} cannot be stopped, since ${why}; ${await whatRuns(job, context)}`
  }
  const { EvalID, RevertedJobVersion: reverted } = await api.put<{
    EvalID: string
    RevertedJobVersion?: number | null
  }>(route`/v1/deployment/fail/${deployment.ID}`, { DeploymentID: deployment.ID }, jobQuery(job))
  // That is what stops the canaries.
  if (EvalID) await awaitEvaluation(name, EvalID, context)
  const next =
    typeof reverted === 'number'
      ? `Nomad goes back to version ${reverted}, as version ${job.Version + 1}`
      : 'it stays registered until the next apply or rollback'
  return `the deployment of ${version} is failed, and ${next}; ${await whatRuns(job, context)}`
}

async function whatRuns(job: NomadJob, { api }: WriteContext): Promise<string> {
  const alive = (await listAllocations(api, job)).filter(isAlive).sort((a, b) => a.JobVersion - b.JobVersion)
  const versions = [...Map.groupBy(alive, ({ JobVersion }) => JobVersion)].map(
    ([version, { length }]) => `version ${version} runs in ${length === 1 ? '1 allocation' : `${length} allocations`}`,
  )
  return versions.join(', and ') || 'nothing of it runs'
}
