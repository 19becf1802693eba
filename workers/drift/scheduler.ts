import { type Schedule, scheduleOf, type TargetDrift } from '../../core/model/drift-schedule.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { messageOf } from '../../core/util/errors.ts'
import { sameJson } from '../../core/util/json.ts'
import { repeat } from '../../core/util/repeat.ts'
import type { LeaderLease } from '../../store/redis/leases.ts'
import type { WorkerContext } from '../context.ts'
import type { Target } from '../providers/target.ts'
import type { SlotShare } from './slot-shares.ts'
import { Watch } from './watch.ts'

interface SchedulerOptions {
  defaults: TargetDrift
  /** Whether the default checks run together, as they do where each might have to start a worker. */
  together: boolean
  /** With the bounds for checks. */
  rateLimited: Target
  /** For the calls that wait for events. Without it, none are followed. */
  forEvents: Target | undefined
  /** By product, how many of those calls it may have open. */
  shares: Record<string, SlotShare>
}

/** What the leader knows. A worker that gains the leader lease starts afresh. */
interface LeaderState {
  schedules: Map<string, Schedule>
  watch: Watch | undefined
  /** How far it has read the list of stacks that were stored. */
  place: string
  /** Stacks whose schedule and claims have yet to be read. */
  unread: Set<string>
}

const RECONCILE_MS = 250
const BATCH = 500

/** Keeps one target's schedules in line with its stacks, and follows its events, while this worker is its leader. */
export class DriftScheduler {
  private readonly context: WorkerContext
  private readonly lease: LeaderLease
  private readonly options: SchedulerOptions
  private readonly loop: { close(): void }
  private state: LeaderState | undefined
  private reconciling: Promise<unknown> = Promise.resolve()
  private isClosed = false

  constructor(context: WorkerContext, worker: string, options: SchedulerOptions) {
    this.context = context
    this.lease = { target: options.rateLimited.name, holder: worker }
    this.options = options
    this.loop = repeat(`tending the stacks of "${this.lease.target}"`, RECONCILE_MS, context.log, () =>
      this.reconcile(),
    )
  }

  reconcile(): Promise<void> {
    const round = this.reconciling.then(() => this.readChanges())
    this.reconciling = round.catch(() => {})
    return round
  }

  async close(): Promise<void> {
    this.isClosed = true
    this.loop.close()
    await this.reconciling
    this.dropState()
    // Otherwise it lapses after a lease.
    await this.context.store.leases.release(this.lease).catch(() => {})
  }

  private async readChanges(): Promise<void> {
    const { checks, leases } = this.context.store
    do {
      if (this.isClosed) return
      const leadership = await leases.lead(this.lease, milliseconds(this.context.config.limits.lease))
      if (leadership !== 'kept') this.dropState()
      if (!leadership) return
      this.state ??= await this.loadState()
      const { state } = this
      const { stacks, place } = await checks.savedAfter(this.lease.target, state.place)
      for (const name of stacks) state.unread.add(name)
      state.place = place
      await Promise.all([...state.unread].slice(0, BATCH).map((name) => this.readStack(state, name)))
    } while (this.state.unread.size > 0)
    this.state.watch?.adjust()
    await checks.addDue(this.lease.target)
  }

  private async loadState(): Promise<LeaderState> {
    const { store, log } = this.context
    const { rateLimited, forEvents, shares } = this.options
    const { place } = await store.checks.savedAfter(this.lease.target, '0')
    const [schedules, names] = await Promise.all([store.checks.schedules(this.lease.target), store.stacks.names()])
    const check = (stacks: string[], why: 'event' | 'sweep'): Promise<void> =>
      store.checks.add(this.lease.target, stacks, why)
    const watch = forEvents && new Watch({ forEvents, rateLimited, shares, check, log })
    return { schedules, watch, place, unread: new Set([...schedules.keys(), ...names]) }
  }

  private dropState(): void {
    this.state?.watch?.close()
    this.state = undefined
  }

  private async readStack({ schedules, watch, unread }: LeaderState, name: string): Promise<void> {
    const { store, log } = this.context
    const { defaults, together } = this.options
    const found = await store.stacks.get(name).catch((error) => {
      // One stack that cannot be read holds up no other.
      if (!['state_unreadable', 'wrong_key'].includes(error.code)) throw error
      log('warn', `a stack is not checked for drift: ${messageOf(error)}`, { stack: name })
    })
    const isOurs = found && found.target === this.lease.target && found.revision > 0
    const stack = isOurs && found.settings.drift !== false ? found : undefined
    const schedule = stack && scheduleOf(stack.settings.drift, defaults, together)
    if (!sameJson(schedule, schedules.get(name))) await store.checks.setSchedule(this.lease.target, name, schedule)
    if (schedule) schedules.set(name, schedule)
    else schedules.delete(name)
    watch?.set(name, stack ? await store.claims.keysOf(stack) : [])
    unread.delete(name)
  }
}
