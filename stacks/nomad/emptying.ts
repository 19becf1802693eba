import { StackhandError } from '../../core/util/errors.ts'
import { isRefusal } from '../provider/api.ts'
import type { Claim } from '../provider/claim.ts'
import type { WriteContext } from '../provider/resource.ts'

/** Deletes what jobs run in. Stopped jobs are waited for; any other is a reason not to. */
export async function deleteOnceJobsStop(
  { title }: Claim,
  path: string,
  listJobs: () => Promise<{ ID: string; Stop: boolean; Status: string }[]>,
  { api, waitFor }: WriteContext,
  { isDraining, prepare }: { isDraining?(): Promise<boolean>; prepare?(): Promise<unknown> } = {},
): Promise<void> {
  await waitFor(`the jobs in ${title} to stop`, async () => {
    const jobs = await listJobs()
    const active = jobs.filter(({ Stop, Status }) => !Stop && Status !== 'dead').map(({ ID }) => ID)
    if (active.length > 0) {
      const message = `${title} still has the jobs ${active.join(', ')}`
      throw new StackhandError('in_use', `${message}; stop them first, or release it`)
    }
    if (jobs.some(({ Status }) => Status !== 'dead') || (await isDraining?.())) return undefined
    try {
      await prepare?.()
      await api.delete(path)
      return true
    } catch (error) {
      // Nomad answers 500 whatever stands in the way. Only stopping work goes away by itself.
      if (isRefusal(error, /non-terminal/)) return undefined
      // The wait repeats a delete whose answer was lost.
      if (isRefusal(error, /(namespace|node pool)( \S+)? not found/)) return true
      throw error
    }
  })
}
