import { StackhandError } from '../../../core/util/errors.ts'
import { type ReadApi, route } from '../../provider/api.ts'
import type { WriteContext } from '../../provider/resource.ts'
import { type Allocation, type Evaluation, listAllocations, readWorkload } from './allocations.ts'
import { awaitsPromotion, type Deployment, isIdle, isUnderWay, listDeployments, refuseIfFailed } from './deployment.ts'
import { driveDeployment } from './evaluate.ts'
import { explainFailure, explainPlacement, explainTrouble } from './failure.ts'
import { findJob, getJob, isPerNode, type JobName, jobQuery, type NomadJob } from './model.ts'
import { following, notReady, type Registration } from './registration.ts'

/** A registered job, with its deployment if it has one. */
export interface Deployed {
  job: NomadJob
  deployment: Deployment | undefined
}

/** Throws `NotReady` until the job is scheduled and its deployment, if it has one, has succeeded or needs a person. */
export async function requireDeployed(
  name: JobName,
  registration: Registration,
  context: WriteContext,
): Promise<Deployed> {
  const { api } = context
  const first = registration.followed ? undefined : await getJob(api, name)
  if (first) registration.followed = following(first)
  if (first?.Stop) return { job: first, deployment: undefined }
  if (registration.evaluation) {
    const evaluation = await api.find<Evaluation>(route`/v1/evaluation/${registration.evaluation}`, jobQuery(name))
    if (evaluation?.Status === 'pending') throw notReady(name, { what: `Nomad to schedule job "${name.ID}"` })
    refuseIfFailed(name, evaluation)
    registration.evaluation = undefined
  }
  const { job, deployment } = await follow(api, name, registration)
  if (!deployment || !isUnderWay(job, deployment) || awaitsPromotion(deployment)) return { job, deployment }
  if (isPerNode(job) && isIdle(deployment) && (await driveDeployment(job, registration, context)))
    return { job, deployment }

  const groups = Object.entries(deployment.TaskGroups)
  const counts = groups.map(([group, one]) => `${group}: ${one.HealthyAllocs} of ${one.DesiredTotal} healthy`)
  const allocations = await listAllocations(api, job)
  const { unplaced } = await readWorkload(api, job, allocations)
  const trouble = explainTrouble(allocations.filter(({ JobVersion }) => JobVersion >= job.Version))
  const pause = deployment.Status === 'paused' && 'the deployment is paused in Nomad'
  const deadlines = groups.map(([, one]) => Date.parse(one.RequireProgressBy ?? '')).filter((at) => at > Date.now())
  throw notReady(name, {
    what: `the deployment of job "${job.ID}"`,
    progress: [pause, explainPlacement(unplaced), trouble, counts.join(', ')].filter(Boolean).join('; '),
    failsAt: deadlines.length > 0 ? Math.min(...deadlines) : undefined,
  })
}

/** The job as it is now, unless its deployment has failed or it is no longer ours. A version that is only scaled still is. */
async function follow(api: ReadApi, name: JobName, registration: Registration): Promise<Deployed> {
  const failed = (reason: string): StackhandError =>
    new StackhandError('deployment_failed', `job "${name.ID}" failed: ${reason}`)
  const job = await findJob(api, name)
  const { followed } = registration
  if (!job || job.CreateIndex !== followed?.created) throw failed('someone has stopped it')
  const deployments = await listDeployments(api, job)
  const of = (version: number): Deployment | undefined => deployments.findLast((one) => one.JobVersion === version)
  const [own, now] = [of(followed.version), following(job)]
  if (own?.Status === 'failed') throw await deploymentFailure(api, job, own)
  if (job.Stop) throw failed('someone has stopped it')
  if (now.spec !== followed.spec) throw failed(`someone has registered another version, ${job.Version}`)
  registration.followed = now
  const deployment = of(job.Version)
  if (deployment?.Status === 'failed') throw await deploymentFailure(api, job, deployment)
  // A new version is what cancels a deployment, and the job was read before that one came.
  if (deployment?.Status === 'cancelled') {
    if ((await findJob(api, name))?.Version !== job.Version) return follow(api, name, registration)
    throw await deploymentFailure(api, job, deployment)
  }
  return { job, deployment }
}

async function deploymentFailure(api: ReadApi, job: NomadJob, ended: Deployment): Promise<StackhandError> {
  const placed = await api.list<Allocation>(route`/v1/deployment/allocations/${ended.ID}`, jobQuery(job))
  const reason =
    explainFailure(placed.filter(({ DeploymentStatus }) => DeploymentStatus?.Healthy !== true)) ||
    explainPlacement((await readWorkload(api, job)).unplaced)
  const message = `the deployment of job "${job.ID}" ${ended.Status === 'failed' ? 'failed' : 'was cancelled'}`
  return new StackhandError('deployment_failed', `${message} (${ended.StatusDescription})${reason && `: ${reason}`}`)
}
