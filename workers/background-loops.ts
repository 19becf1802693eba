import { earlyPruningOf } from '../core/lifecycle/storage.ts'
import { milliseconds } from '../core/util/duration.ts'
import { hasCode, StackhandError } from '../core/util/errors.ts'
import { repeat } from '../core/util/repeat.ts'
import { schedulePolls } from '../integrations/git/poll.ts'
import { runScheduledTasks } from '../services/stacks/scheduled-tasks.ts'
import { updateAuditIndex } from '../store/audit-index.ts'
import { makeRoom } from '../store/maintenance/make-room.ts'
import { prune } from '../store/maintenance/prune.ts'
import type { Member } from '../store/requests/fleet.ts'
import { completeStatusIndex } from '../store/status-index.ts'
import type { WorkerContext } from './context.ts'
import { removeAbandonedScratch } from './pulumi/scratch.ts'

export interface BackgroundLoops {
  /** Leaves the fleet, unless there is work for this worker now or within a lease. Says whether it did. */
  leaveIfIdle(): Promise<boolean>
  /** False from the moment that it asks to leave, unless it then has to stay. */
  isPresent(): boolean
  /** Resolves if Redis turns out to hold data that this worker's keys cannot read. */
  fatalError: Promise<Error>
  close(): Promise<void>
}

const SWEEP_MS = 1000
const CATCH_UP_MS = 10_000
const PRUNE_MS = 60_000
const PRUNE_BACKEND_MS = 3_600_000

/** Joins the fleet, and starts the loops that every worker runs, so that none depends on another. */
export async function startBackgroundLoops(
  { store, config, backend, catchUp, log }: WorkerContext,
  member: Member,
): Promise<BackgroundLoops> {
  const { fleet, lifecycle, deliveries, installation, db } = store
  const leaseMs = milliseconds(config.limits.lease)
  let pruning: Promise<void> | undefined
  const pruneEarly = async (): Promise<void> => {
    for (const [caller, requests] of await makeRoom(db, earlyPruningOf(config)))
      log('info', 'pruned requests that changed nothing, to stay within limits.storage', { caller, requests })
  }
  const cleanUp = async (): Promise<void> => {
    removeAbandonedScratch()
    pruning = prune(db, config.retention).then(pruneEarly)
    await pruning
  }
  const mismatched = await fleet.announce(member, leaseMs, true)
  if (mismatched) {
    const message = `the worker ${mismatched.name} keeps its state elsewhere than ${backend.title}`
    throw new StackhandError('invalid_config', `${message}; all workers need one state.backend, such as an s3:// URL`)
  }
  // A Redis that is full must not keep out the worker that would make room.
  await Promise.allSettled([
    installation.upgrade(),
    store.publications.noteBackend({ id: member.backend, title: backend.title }),
    catchUp.run(),
  ])
  const forgetRemovals = (): Promise<void> =>
    backend.forgetRemovals(new Date(Date.now() - milliseconds(config.retention.requests)))

  let present = true
  const fatalError = Promise.withResolvers<Error>()
  async function heartbeat(): Promise<void> {
    await installation.verify().catch((error) => {
      if (hasCode(error, 'wrong_key')) fatalError.resolve(error)
      throw error
    })
    if (present) await fleet.announce(member, leaseMs)
  }
  const loops = [
    repeat('the heartbeat', Math.min(SWEEP_MS, leaseMs / 4), log, heartbeat),
    repeat('ending overdue requests', SWEEP_MS, log, () => lifecycle.expire()),
    repeat('freezes and expiry', SWEEP_MS, log, () => runScheduledTasks(store, config)),
    repeat('polling git hosts', SWEEP_MS, log, () => schedulePolls(store, config)),
    repeat('the sweep', SWEEP_MS, log, () => Promise.all([lifecycle.sweep(), deliveries.sweep()])),
    repeat('comparing Redis with the state', CATCH_UP_MS, log, () => catchUp.run()),
    repeat('indexing the audit log', PRUNE_MS, log, () => updateAuditIndex(db)),
    repeat('indexing requests by status', PRUNE_MS, log, () => completeStatusIndex(db)),
    repeat('pruning', PRUNE_MS, log, cleanUp),
    repeat('dropping notices from the state backend', PRUNE_MS, log, () => backend.forgetOldNotices()),
    repeat('pruning the state backend', PRUNE_BACKEND_MS, log, forgetRemovals),
  ]
  return {
    fatalError: fatalError.promise,
    isPresent: () => present,
    async leaveIfIdle() {
      // Where all workers drain, none may live long enough for a second round.
      await Promise.allSettled([pruning])
      present = false
      present = !(await fleet.leave(member, leaseMs).catch(() => false))
      return !present
    },
    async close() {
      present = false
      for (const loop of loops) loop.close()
      // Otherwise it is taken for gone after a lease.
      await fleet.leave(member).catch(() => {})
    },
  }
}
