import { messageOf } from '../../../core/util/errors.ts'
import type { WriteContext } from '../../provider/resource.ts'
import { haltDeployment } from './canaries.ts'
import { awaitsPromotion } from './deployment.ts'
import { requireDeployed } from './follow.ts'
import { findJob, type JobName, type NomadJob } from './model.ts'
import { requireOutcome } from './outcome.ts'
import { withOverriddenCounts } from './plan.ts'
import { recreate, restore } from './recreate.ts'
import { type JobSettings, registerJob } from './register.ts'
import { notReady, type Registration } from './registration.ts'
import { revive } from './repair.ts'
import type { Shortfall } from './shortfall.ts'

/** Makes up a shortfall of `live`, or registers a new job. Gives what is still to be seen through. */
export async function writeJob(
  shortfall: Shortfall,
  live: NomadJob | undefined,
  settings: JobSettings,
  context: WriteContext,
): Promise<Registration> {
  const start = async (index: number): Promise<Registration> => {
    const { register, revive: failed } = shortfall
    // The new version goes first, since it may replace the failed allocations by itself.
    if (register) return { evaluation: await registerJob(register, index, settings, context), revive: failed }
    return { evaluation: failed && (await revive(failed, settings, context)) }
  }
  if (!live || !shortfall.differences.some(({ replaces }) => replaces)) return start(live?.JobModifyIndex ?? 0)
  return recreate(live, () => start(0), settings, context)
}

/** Throws `NotReady` until what `writeJob` began is through, and its canaries are promoted. */
export async function requireReady(
  name: JobName,
  registration: Registration,
  settings: JobSettings,
  context: WriteContext,
): Promise<void> {
  if (registration.revive) {
    const { deployment } = await requireDeployed(name, registration, context)
    if (!deployment || !awaitsPromotion(deployment)) {
      registration.evaluation = await revive(registration.revive, settings, context)
      registration.followed = undefined
    }
    registration.revive = undefined
  }
  const canaries = await requireOutcome(name, registration, context)
  if (!canaries) {
    if (registration.canaries) context.note(`the canaries of job "${name.ID}" were promoted in Nomad`)
    return
  }
  registration.canaries = canaries.ID
  const what = `the promotion of job "${name.ID}"`
  throw notReady(name, { what, progress: 'the canaries are healthy, and await promotion', awaitsPromotion: true })
}

export async function abandonRegistration(
  name: JobName,
  registration: Registration,
  { stops, hasFailed }: { stops: boolean; hasFailed: boolean },
  settings: JobSettings,
  context: WriteContext,
): Promise<string | undefined> {
  const restored =
    registration.replaces && (await restore(registration.replaces, hasFailed || stops, settings, context))
  const said = restored ?? (stops ? await haltDeployment(name, registration, context) : undefined)
  if (hasFailed || stops)
    await keepOverrides(name, settings, context).catch((error) =>
      context.note(`its override may no longer be in force: ${messageOf(error)}`),
    )
  return said
}

/** `auto_revert` goes back to a whole version, with the counts from before any scale since. */
async function keepOverrides(name: JobName, settings: JobSettings, context: WriteContext): Promise<void> {
  const live = context.overrides?.length ? await findJob(context.api, name) : undefined
  if (!live || live.Stop) return
  // A tag names one version, and Nomad would give it to the next too.
  const wanted = { ...withOverriddenCounts(live, context), VersionTag: undefined }
  const counts = ({ TaskGroups }: NomadJob): string | undefined => TaskGroups?.map(({ Count }) => Count).join()
  if (counts(wanted) === counts(live)) return
  await registerJob(wanted, live.JobModifyIndex, settings, context, false)
  context.note('Nomad went back to an earlier count, so the count of its override is set again')
}
