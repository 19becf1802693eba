import type { WriteContext } from '../../provider/resource.ts'
import { awaitDeployment, awaitsPromotion } from './deployment.ts'
import { getJob, type JobName, type NomadJob } from './model.ts'
import { awaitOutcome } from './outcome.ts'
import { purge, recreate } from './recreate.ts'
import { type JobSettings, registerJob } from './register.ts'
import { revive } from './repair.ts'
import type { Shortfall } from './shortfall.ts'

/** Makes up a shortfall of `live`, or registers a new job. If its outcome is still to be awaited, gives what could not be placed. */
export async function writeJob(
  name: JobName,
  shortfall: Shortfall,
  live: NomadJob | undefined,
  settings: JobSettings,
  context: WriteContext,
): Promise<string | undefined> {
  const { api } = context
  const start = async (index: number): Promise<string | undefined> => {
    let unplaced = shortfall.register ? await registerJob(shortfall.register, index, settings, context) : ''
    if (settings.detach) return undefined
    if (shortfall.revive) {
      // The new version goes first, since it may replace the failed allocations by itself.
      const deployment = shortfall.register && (await awaitDeployment(await getJob(api, name), unplaced, context))
      if (!deployment || !awaitsPromotion(deployment)) unplaced = await revive(shortfall.revive, settings, context)
    }
    return unplaced
  }
  if (!live || !shortfall.differences.some(({ replaces }) => replaces)) return start(live?.JobModifyIndex ?? 0)
  if (live.Status === 'dead' || live.Stop) return purge(live, context).then(() => start(0))
  // The old job is put back if the new one does not come up, so this wait is part of the write.
  const startAndWait = async (): Promise<void> => {
    const unplaced = await start(0)
    if (unplaced !== undefined) await awaitOutcome(name, unplaced, context)
  }
  await recreate(live, startAndWait, settings, context)
  return undefined
}
