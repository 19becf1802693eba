import { StackhandError } from '../../../core/errors.ts'
import { type ReadApi, route } from '../../api.ts'
import type { WriteContext } from '../../resource.ts'
import { explainFailure, explainPlacement, type PlacementFailures } from './failure.ts'
import { type JobName, jobQuery, type NomadJob } from './model.ts'

interface GroupProgress {
  AutoPromote: boolean
  Promoted: boolean
  DesiredCanaries: number
  DesiredTotal: number
  HealthyAllocs: number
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

interface Evaluation {
  Status: string
  StatusDescription: string
  FailedTGAllocs?: PlacementFailures | null
}

/** The job's newest deployment, which may be of an earlier version. */
export async function latestDeployment(api: ReadApi, job: NomadJob): Promise<Deployment | undefined> {
  const all = await api.get<Deployment[] | null>(route`/v1/job/${job.ID}/deployments`, jobQuery(job))
  const own = all?.filter(({ JobCreateIndex }) => JobCreateIndex === job.CreateIndex) ?? []
  return own.sort((a, b) => a.CreateIndex - b.CreateIndex).at(-1)
}

export function ofThisVersion(job: NomadJob, deployment: Deployment | undefined): Deployment | undefined {
  return deployment?.JobVersion === job.Version ? deployment : undefined
}

/** A service that should run, was not stopped, and has nothing left that Nomad will try again. */
export function isDown({ Type, Status, Stop, TaskGroups }: NomadJob): boolean {
  return Type === 'service' && Status === 'dead' && !Stop && (TaskGroups ?? []).some(({ Count }) => Count > 0)
}

/** Nomad promotes by itself only when every group with canaries asks for that. */
export function awaitsPromotion({ Status, TaskGroups }: Deployment): boolean {
  const waiting = Object.values(TaskGroups).filter(({ DesiredCanaries, Promoted }) => DesiredCanaries > 0 && !Promoted)
  const healthy = waiting.every(({ HealthyAllocs, DesiredCanaries }) => HealthyAllocs >= DesiredCanaries)
  return Status === 'running' && healthy && waiting.some(({ AutoPromote }) => !AutoPromote)
}

export function promotionNote({ ID, Namespace }: JobName, deployment: Deployment): string {
  const command = `nomad deployment promote -namespace ${Namespace} ${deployment.ID}`
  return `the canaries of job "${ID}" are healthy and await promotion: ${command}`
}

/** Waits until the scheduler has dealt with a registration, and says what it could not place. */
export async function awaitEvaluation(job: JobName, id: string, { api, waitFor }: WriteContext): Promise<string> {
  const evaluation = await waitFor(`Nomad to schedule job "${job.ID}"`, async () => {
    const now = await api.get<Evaluation>(route`/v1/evaluation/${id}`, jobQuery(job))
    return now.Status === 'pending' ? undefined : now
  })
  if (evaluation.Status === 'failed') {
    const message = `Nomad could not schedule job "${job.ID}": ${evaluation.StatusDescription}`
    throw new StackhandError('deployment_failed', message)
  }
  return explainPlacement(evaluation.FailedTGAllocs ?? {})
}

/** Waits until the job's deployment has succeeded or needs a person. `unplaced` is why it may never finish. */
export async function awaitDeployment(job: NomadJob, unplaced: string, context: WriteContext): Promise<void> {
  const { api, log, note, waitFor } = context
  if (unplaced) log(unplaced)
  const first = ofThisVersion(job, await latestDeployment(api, job))
  if (!first) {
    if (isDown(job))
      throw new StackhandError('deployment_failed', `job "${job.ID}" is registered, but none of its tasks runs`)
    const runsNow = !job.Periodic && !job.ParameterizedJob && job.TaskGroups?.some(({ Count }) => Count > 0)
    const unchecked = runsNow && 'Nomad makes no deployment for it, so its tasks were not checked'
    if (unplaced || unchecked) note(`job "${job.ID}" is registered, but ${unplaced || unchecked}`)
    return
  }
  let shown = ''
  const what = `the deployment of job "${job.ID}"${unplaced && ` (${unplaced})`}`
  const ended = await waitFor(what, async () => {
    const now = await api.get<Deployment>(route`/v1/deployment/${first.ID}`, jobQuery(job))
    const progress = Object.entries(now.TaskGroups)
      .map(([group, { HealthyAllocs, DesiredTotal }]) => `${group}: ${HealthyAllocs} of ${DesiredTotal} healthy`)
      .join(', ')
    if (progress !== shown) log(progress)
    shown = progress
    return ['successful', 'failed', 'cancelled'].includes(now.Status) || awaitsPromotion(now) ? now : undefined
  })
  if (awaitsPromotion(ended)) note(promotionNote(job, ended))
  else if (ended.Status !== 'successful') {
    const reason = (await explainFailure(api, job, ended.ID)) || unplaced
    const message = `the deployment of job "${job.ID}" ${ended.Status === 'failed' ? 'failed' : 'was cancelled'}`
    throw new StackhandError('deployment_failed', `${message} (${ended.StatusDescription})${reason && `: ${reason}`}`)
  }
}
