import { StackhandError } from '../../../core/util/errors.ts'
import { type ReadApi, route } from '../../provider/api.ts'
import type { WriteContext } from '../../provider/resource.ts'
import type { Evaluation } from './allocations.ts'
import { isPerNode, type JobName, jobQuery, type NomadJob } from './model.ts'

interface GroupProgress {
  AutoPromote: boolean
  Promoted: boolean
  DesiredCanaries: number
  DesiredTotal: number
  PlacedAllocs: number
  HealthyAllocs: number
  RequireProgressBy?: string | null
}

export interface Deployment {
  ID: string
  JobVersion: number
  JobCreateIndex: number
  CreateIndex: number
  Status: string
  StatusDescription: string
  TaskGroups: Record<string, GroupProgress>
}

/** The oldest first. */
export async function listDeployments(api: ReadApi, job: NomadJob): Promise<Deployment[]> {
  const all = await api.get<Deployment[] | null>(route`/v1/job/${job.ID}/deployments`, jobQuery(job))
  const own = all?.filter(({ JobCreateIndex }) => JobCreateIndex === job.CreateIndex) ?? []
  return own.sort((a, b) => a.CreateIndex - b.CreateIndex)
}

/** The job's newest deployment, which may be of an earlier version. */
export async function latestDeployment(api: ReadApi, job: NomadJob): Promise<Deployment | undefined> {
  return (await listDeployments(api, job)).at(-1)
}

export function ofThisVersion(job: NomadJob, deployment: Deployment | undefined): Deployment | undefined {
  return deployment?.JobVersion === job.Version ? deployment : undefined
}

export function isUnderWay(job: NomadJob, deployment: Deployment | undefined): boolean {
  if (!deployment || ['successful', 'failed', 'cancelled'].includes(deployment.Status)) return false
  // That of a system job can stay open for good when a node has no room for it.
  const isThrough = (group: GroupProgress): boolean =>
    !hasUnpromoted(group) && group.HealthyAllocs >= group.DesiredTotal
  return !(isPerNode(job) && Object.values(deployment.TaskGroups).every(isThrough))
}

export function isIdle({ Status, TaskGroups }: Deployment): boolean {
  return Status === 'running' && Object.values(TaskGroups).every((group) => group.HealthyAllocs >= group.PlacedAllocs)
}

export function hasUnpromoted({ DesiredCanaries, Promoted }: GroupProgress): boolean {
  return DesiredCanaries > 0 && !Promoted
}

/** Every group has come as far as it can. Nomad promotes by itself only when all that have canaries ask for that. */
export function awaitsPromotion({ Status, TaskGroups }: Deployment): boolean {
  const groups = Object.values(TaskGroups)
  const healthy = groups.every(
    (group) => group.HealthyAllocs >= (hasUnpromoted(group) ? group.DesiredCanaries : group.DesiredTotal),
  )
  return Status === 'running' && healthy && groups.some((group) => hasUnpromoted(group) && !group.AutoPromote)
}

export function promotionNote({ ID, Namespace }: JobName, deployment: Deployment): string {
  const command = `nomad deployment promote -namespace ${Namespace} ${deployment.ID}`
  return `the canaries of job "${ID}" are healthy and await promotion: ${command}`
}

/** Waits in place until the scheduler has dealt with an evaluation, which takes a moment. */
export async function awaitEvaluation(job: JobName, id: string, { api, waitFor }: WriteContext): Promise<void> {
  const evaluation = await waitFor(`Nomad to schedule job "${job.ID}"`, async () => {
    const now = await api.get<Evaluation>(route`/v1/evaluation/${id}`, jobQuery(job))
    return now.Status === 'pending' ? undefined : now
  })
  refuseIfFailed(job, evaluation)
}

export function refuseIfFailed(job: JobName, evaluation: Evaluation | undefined): void {
  if (evaluation?.Status !== 'failed') return
  const message = `Nomad could not schedule job "${job.ID}": ${evaluation.StatusDescription}`
  throw new StackhandError('deployment_failed', message)
}
