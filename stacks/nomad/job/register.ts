import { changedMeanwhile, isRefusal } from '../../provider/api.ts'
import type { WriteContext } from '../../provider/resource.ts'
import { jobQuery, type NomadJob } from './model.ts'
import { type JobSource, submissionOf } from './source.ts'

export type JobSettings = JobSource & Record<'detach' | 'preserveCounts' | 'rerunIfDead' | 'policyOverride', boolean>

/**
 * Registers the job only if it is still at `index`, where 0 means that there is none. Gives the ID of its evaluation, which
 * is empty if it needs none. A job that is not what the file describes goes without its source.
 */
export async function registerJob(
  Job: NomadJob,
  index: number,
  settings: JobSettings,
  context: WriteContext,
  isFromSource = index === 0 || !context.ignores('jobspec'),
): Promise<string> {
  const { api, note, hasSecrets } = context
  // Nomad shows a submission to anyone who may read the job, unused variables included.
  const Submission = isFromSource && !hasSecrets ? submissionOf(settings) : undefined
  const body = { Job, EnforceIndex: true, JobModifyIndex: index, PolicyOverride: settings.policyOverride, Submission }
  const { EvalID, Warnings } = await api
    .put<{ EvalID: string; Warnings: string }>('/v1/jobs', body, jobQuery(Job))
    .catch((error) => {
      // Nomad answers 500 for a failed check-and-set as for much else.
      if (!isRefusal(error, /Enforcing job modify index/)) throw error
      throw changedMeanwhile(`the Nomad job "${Job.ID}" in namespace "${Job.Namespace}"`)
    })
  if (Warnings && isFromSource) note(`Nomad warns about job "${Job.ID}": ${Warnings.trim()}`)
  return EvalID
}
