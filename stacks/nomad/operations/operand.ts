import { suggest } from '../../../core/input/suggest.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import type { ReadApi } from '../../provider/api.ts'
import type { Operand, OperationContext } from '../../provider/operation.ts'
import { ofThisVersion } from '../job/deployment.ts'
import { findJob, type JobName, type NomadGroup, type NomadJob } from '../job/model.ts'
import { type JobSettings, registerJob } from '../job/register.ts'
import type { JobStatus } from '../job/shortfall.ts'

export type JobOperand = Operand<JobSettings, JobStatus>

export interface JobTask {
  job: JobName
  settings: JobSettings
}

export function refusal(field: string, message: string): StackhandError {
  return new StackhandError('invalid_document', `${field}: ${message}`)
}

function notRunning(id: string): StackhandError {
  return new StackhandError('not_found', `job "${id}" is stopped or gone; apply its stack to bring it back`)
}

export function runningJob({ instance, live }: JobOperand): JobStatus {
  if (!live || live.raw.job.Stop) throw notRunning(instance.id)
  return live.raw
}

export async function readRunning(api: ReadApi, name: JobName): Promise<NomadJob> {
  const job = await findJob(api, name)
  if (!job || job.Stop) throw notRunning(name.ID)
  return job
}

export function taskOn({ ID, Namespace, Region }: NomadJob, { instance }: JobOperand): JobTask {
  return { job: { ID, Namespace, Region }, settings: instance.inputs }
}

/** Whether the job is half-way between two versions, so that a new deployment would be one of the newer too. */
export function isMidDeployment(operand: JobOperand): boolean {
  const { job, latest } = runningJob(operand)
  return operand.instance.unfinished === true || (ofThisVersion(job, latest)?.Status ?? 'successful') !== 'successful'
}

/** The group of this name, or all of them. */
export function groupsNamed(job: NomadJob, name: string | undefined): NomadGroup[] {
  const all = job.TaskGroups ?? []
  const found = all.filter(({ Name }) => Name === (name ?? Name))
  if (found.length > 0) return found
  const names = all.map(({ Name }) => Name)
  throw refusal('group', `job "${job.ID}" has no group "${name}"${suggest(name ?? '', names)}`)
}

/** Registers the live job with some groups changed, unless someone changes it first. */
export async function editGroups(
  { job: name, settings }: JobTask,
  edit: (group: NomadGroup) => NomadGroup,
  context: OperationContext,
): Promise<void> {
  const live = await readRunning(context.api, name)
  // A tag names one version, and Nomad would give it to the next too.
  const edited = { ...live, VersionTag: undefined, TaskGroups: (live.TaskGroups ?? []).map(edit) }
  context.memo.evaluation = await registerJob(edited, live.JobModifyIndex, settings, context, false)
}
