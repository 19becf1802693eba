import { setTimeout as sleep } from 'node:timers/promises'
import { endRollout } from '../../core/lifecycle/rollout-record.ts'
import { isFinal } from '../../core/model/record.ts'
import type { Rollout } from '../../core/model/rollout.ts'
import { hasCode, messageOf } from '../../core/util/errors.ts'
import { type Handler, Postponed } from '../../integrations/common/sync-context.ts'
import { windDown } from './halting.ts'
import { Pass } from './pass.ts'
import { planStacks } from './planning.ts'
import { applyWave } from './waves.ts'

const RETRY_MS = 2000
const WHILE_HELD_MS = 86_400_000

/** A pass reads the whole rollout, so the more requests it has open, the longer it lets their results gather. */
const PAUSE_MS = { perPlan: 3, perChange: 25, longest: 1000 }

/** Takes a rollout one step further. It runs whenever the rollout, or a request that it has sent, has changed. */
export const rolloutHandler: Handler<{ id: string }> = (task) =>
  runPass(task).catch((error) => {
    // Unlike a message, a rollout is never given up.
    if (error instanceof Postponed || hasCode(error, 'lease_lost')) throw error
    throw new Postponed(RETRY_MS, `the rollout ${task.state.id} cannot go on: ${messageOf(error)}`)
  })

const runPass: Handler<{ id: string }> = async (task) => {
  const { rollouts } = task.store
  const loaded = await rollouts.load(task.state.id)
  if (!loaded || isFinal(loaded.rollout.status)) return 'over'
  const { rollout } = loaded
  const before = JSON.stringify(rollout)
  const pass = new Pass(task, rollout)
  const wasInWaves = isInWaves(rollout)
  await advance(pass)
  const onlyWaits = wasInWaves && isInWaves(rollout) && pass.sent.length === 0
  // First, so that every request which the stored rollout knows is watched. Saving it then makes for another pass.
  if (pass.sent.length > 0) await task.save({ watches: pass.sent })
  if (JSON.stringify(rollout) !== before) await rollouts.save(loaded, { shown: pass.shown, onlyWaits })

  if (rollout.deadline) throw new Postponed(Math.max(1, Date.parse(rollout.deadline) - Date.now()))
  if (pass.isThrottled) throw new Postponed(RETRY_MS)
  const queued = pass.openRequests().filter(({ status, waiting }) => status === 'queued' && !waiting).length
  await sleep(Math.min(queued * (rollout.plan ? PAUSE_MS.perChange : PAUSE_MS.perPlan), PAUSE_MS.longest))
  if (!pass.openRequests().some(({ waiting }) => waiting)) return undefined
  // A freeze can outlast an idle task, and nothing would then take the rollout on.
  await task.store.syncTasks.keep(task.lease)
  throw new Postponed(WHILE_HELD_MS)
}

const isInWaves = ({ status, plan, ending }: Rollout): boolean => status === 'running' && !!plan && !ending

async function advance(pass: Pass): Promise<void> {
  const { rollout } = pass
  // This is stored before anything is sent, so that a rollout which is queued can be cancelled at once.
  if (rollout.status === 'queued') rollout.status = 'running'
  else if (rollout.status === 'awaiting_approval') {
    if (Date.parse(rollout.deadline ?? '') <= Date.now()) endRollout(rollout, 'expired')
  } else {
    const ended = await pass.refresh()
    if (!rollout.plan) await planStacks(pass, ended)
    else await (rollout.ending ? windDown(pass) : applyWave(pass))
  }
}
