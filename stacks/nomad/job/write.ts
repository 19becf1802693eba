import type { WriteContext } from '../../provider/resource.ts'
import { haltRollout } from './canaries.ts'
import { awaitsPromotion } from './deployment.ts'
import { requireDeployed } from './follow.ts'
import type { JobName, NomadJob } from './model.ts'
import { requireOutcome } from './outcome.ts'
import { recreate, restore } from './recreate.ts'
import { type JobSettings, registerJob } from './register.ts'
import { revive } from './repair.ts'
import { notReady, type Rollout } from './rollout.ts'
import type { Shortfall } from './shortfall.ts'

/** Makes up a shortfall of `live`, or registers a new job. Gives what is still to be seen through. */
export async function writeJob(
  shortfall: Shortfall,
  live: NomadJob | undefined,
  settings: JobSettings,
  context: WriteContext,
): Promise<Rollout> {
  const start = async (index: number): Promise<Rollout> => {
    const { register, revive: failed } = shortfall
    // The new version goes first, since it may replace the failed allocations by itself.
    if (register) return { evaluation: await registerJob(register, index, settings, context), revive: failed }
    return { evaluation: failed && (await revive(failed, settings, context)) }
  }
  if (!live || !shortfall.differences.some(({ replaces }) => replaces)) return start(live?.JobModifyIndex ?? 0)
  return recreate(live, () => start(0), settings, context)
}

/** Throws `NotReady` until what `writeJob` began is through, and its canaries are promoted. */
export async function requireRolledOut(
  name: JobName,
  rollout: Rollout,
  settings: JobSettings,
  context: WriteContext,
): Promise<void> {
  if (rollout.revive) {
    const { deployment } = await requireDeployed(name, rollout, context)
    if (!deployment || !awaitsPromotion(deployment)) {
      rollout.evaluation = await revive(rollout.revive, settings, context)
      rollout.followed = undefined
    }
    rollout.revive = undefined
  }
  const canaries = await requireOutcome(name, rollout, context)
  if (!canaries) {
    if (rollout.canaries) context.note(`the canaries of job "${name.ID}" were promoted in Nomad`)
    return
  }
  rollout.canaries = canaries.ID
  const what = `the promotion of job "${name.ID}"`
  throw notReady(name, { what, progress: 'the canaries are healthy, and await promotion', awaitsPromotion: true })
}

export async function abandonRollout(
  name: JobName,
  rollout: Rollout,
  { stops, hasFailed }: { stops: boolean; hasFailed: boolean },
  settings: JobSettings,
  context: WriteContext,
): Promise<string | undefined> {
  const restored = rollout.replaces && (await restore(rollout.replaces, hasFailed || stops, settings, context))
  return restored ?? (stops ? haltRollout(name, rollout, context) : undefined)
}
