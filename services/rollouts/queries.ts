import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import type { Access } from '../../core/access/access.ts'
import { rolloutRecord } from '../../core/lifecycle/rollout-record.ts'
import { isSettled, type Page, STATUSES } from '../../core/model/record.ts'
import type { Rollout, RolloutRecord } from '../../core/model/rollout.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Loaded } from '../../store/rollouts/rollouts.ts'
import type { Caller } from '../access/caller.ts'
import { pageQuery } from '../paging.ts'

const POLL_MS = 100

/** Its plan shows every stack's, so it takes the right to read them all. */
function seesRollout(access: Access, { principal, members }: Rollout): boolean {
  return principal.name === access.name || members.every((member) => access.can('read', member))
}

export async function visibleRollout({ store, access }: Caller, id: string): Promise<Loaded> {
  const loaded = await store.rollouts.load(id)
  if (loaded && seesRollout(access, loaded.rollout)) return loaded
  throw unknownRollout(id)
}

function unknownRollout(id: string): StackhandError {
  return new StackhandError('not_found', `there is no rollout "${id}"`)
}

/** A rollout's record. With `wait`, once it is settled, the time is up, or the caller has gone. */
export async function getRollout(
  caller: Caller,
  id: string,
  wait?: { seconds: number; signal: AbortSignal },
): Promise<RolloutRecord> {
  const { store, reauthenticate } = caller
  let record = await currentRecord(caller, id)
  if (!wait?.seconds || isSettled(record.status)) return record
  for (const end = Date.now() + wait.seconds * 1000; !wait.signal.aborted; await sleep(POLL_MS)) {
    const isLast = Date.now() >= end
    try {
      if (!isLast && !isSettled((await store.rollouts.status(id)) ?? 'expired')) continue
      await reauthenticate?.()
      record = await currentRecord(caller, id)
    } catch {
      // The rollout is stored, so an error now would wrongly tell its sender to try again.
      break
    }
    if (isLast || isSettled(record.status)) break
  }
  return record
}

/** Whoever has just promoted a canary must not hear that it still waits, though no worker has looked yet. */
async function currentRecord(caller: Caller, id: string): Promise<RolloutRecord> {
  const { rollouts } = caller.store
  const rollout = await rollouts.brief(id)
  if (!rollout || !seesRollout(caller.access, rollout)) throw unknownRollout(id)
  const waiting = rollout.members.flatMap(({ apply }) => (apply?.status === 'awaiting_promotion' ? apply : []))
  const now = await rollouts.statuses(waiting.map((sent) => sent.id))
  for (const [at, sent] of waiting.entries()) {
    if (now[at]?.status === sent.status) continue
    sent.status = 'running'
    if (rollout.status === 'awaiting_promotion') rollout.status = 'running'
  }
  return rollouts.record(rollout)
}

export const rolloutQuery = z.strictObject({ status: z.enum(STATUSES).optional(), ...pageQuery })

/** Without their plans, which can run to megabytes. */
export async function listRollouts(
  { store, access }: Caller,
  query: z.output<typeof rolloutQuery>,
): Promise<Page<RolloutRecord>> {
  const isWanted = (rollout: Rollout): boolean =>
    [undefined, rollout.status].includes(query.status) && seesRollout(access, rollout)
  const { items, next } = await store.rollouts.list(query, isWanted)
  return { items: items.map((rollout) => rolloutRecord(rollout, { groups: [], notes: [] })), next }
}
