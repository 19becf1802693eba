import { asStackhandError, messageOf } from '../../../core/util/errors.ts'
import type { WriteContext } from '../../provider/resource.ts'
import { isAlive, listAllocations } from './allocations.ts'
import { awaitEvaluation } from './deployment.ts'
import { fixedDifferences } from './fixed.ts'
import { findJob, type NomadJob } from './model.ts'
import { type JobSettings, registerJob } from './register.ts'
import type { Registration } from './registration.ts'
import { stopJob } from './stop.ts'

/** Purges a job so that `start` can register another kind under its ID. If that does not come up, the old one is put back. */
export async function recreate(
  old: NomadJob,
  start: () => Promise<Registration>,
  settings: JobSettings,
  context: WriteContext,
): Promise<Registration> {
  const replaces = old.Status === 'dead' || old.Stop ? undefined : old
  try {
    await purge(old, context)
    return { ...(await start()), replaces }
  } catch (error) {
    const failure = asStackhandError(error)
    const outcome = replaces && (await restore(replaces, false, settings, context.forRollback()))
    if (outcome) failure.message += `; ${outcome}`
    throw failure
  }
}

/** Puts back a job that was purged for another, unless that is running and has not failed. Says what came of it. */
export function restore(
  old: NomadJob,
  hasFailed: boolean,
  settings: JobSettings,
  context: WriteContext,
): Promise<string | undefined> {
  // Waiting rides out a short outage, which may be the very reason for the failure.
  return context
    .waitFor(`job "${old.ID}" to be put back`, () => putBack(old, hasFailed, settings, context))
    .then(
      (isBack) => (isBack ? 'the job that it was to replace is registered again' : undefined),
      (reason) => `the job that it was to replace could not be registered again: ${messageOf(reason)}`,
    )
}

async function purge(job: NomadJob, context: WriteContext): Promise<void> {
  const evaluation = await stopJob(job, true, context)
  // Or the old type's scheduler could get to work on the new job.
  if (evaluation) await awaitEvaluation(job, evaluation, context)
}

async function putBack(
  old: NomadJob,
  hasFailed: boolean,
  settings: JobSettings,
  context: WriteContext,
): Promise<boolean> {
  const { api } = context
  const now = await findJob(api, old)
  const isNew = now !== undefined && fixedDifferences(old, now).length > 0
  if (now && !isNew && !now.Stop) return false
  if (isNew && !hasFailed && (await listAllocations(api, now)).some(isAlive)) return false
  if (isNew) await purge(now, context)
  await registerJob(old, now && !isNew ? now.JobModifyIndex : 0, settings, context, false)
  return true
}
