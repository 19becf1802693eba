import { createHash } from 'node:crypto'
import { currentTraceparent } from '../../core/telemetry/trace.ts'
import { newId, StorePart } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import type { SyncLease } from '../redis/leases.ts'
import type { Deliveries, SyncTask } from './deliveries.ts'
import { KEPT_MS, PAUSE, POST, RELEASE, SAVE, TAKE } from './sync-scripts.ts'

export interface Taken<State, Event> {
  lease: SyncLease
  state: State
  inbox: Event[]
  failures: number
  /** The W3C `traceparent` of what posted it last. */
  trace: string | undefined
}

export interface Release {
  failures: number
  retryMs?: number
  /** Nothing makes it due before this much time has passed. */
  quietMs?: number
  forget?: boolean
}

/** The same names give the same task, and no names a new one. Its prefix says which integration runs it. */
export function syncTaskId(integration: string, ...names: (string | number)[]): string {
  if (names.length === 0) return newId(integration)
  return `${integration}_${createHash('sha256').update(JSON.stringify(names)).digest('hex').slice(0, 32)}`
}

export const integrationOf = (id: string): string => id.slice(0, id.lastIndexOf('_'))

export class SyncTasks extends StorePart<{ deliveries: Deliveries }> {
  /** Starts or schedules a task, with `event` for its inbox. Says false if the `seen` key has come before. */
  async post(task: SyncTask, event?: object, seen?: { key: string; ms: number }): Promise<boolean> {
    const { isNew, dueTasks } = await this.db.run(POST, {
      task: this.uses.deliveries.prepareTask(task),
      event: event && this.db.seal(event, KEYS.inbox(task.id)),
      seen,
      trace: currentTraceparent(),
    })
    await this.uses.deliveries.dispatch(dueTasks)
    return isNew
  }

  /** Gives nothing if it is not due, or another worker has it. */
  async take<State, Event>(id: string, due: number, ms: number): Promise<Taken<State, Event> | undefined> {
    const lease = { id, holder: newId('hold') }
    const taken = await this.db.run(TAKE, { id, lease, due, ms })
    if (!taken) return undefined
    const inbox = (taken.inbox || []).map((sealed) => this.db.open<Event>(sealed, KEYS.inbox(id)))
    const state = this.db.open<State>(taken.state, KEYS.syncTask(id))
    return { lease, state, inbox, failures: taken.failures, trace: taken.trace || undefined }
  }

  /** A task as it is, without taking it. The inbox is read first, so an event that is handled meanwhile is not missed. */
  async peek<State, Event>({ id, state }: SyncTask<State & object>): Promise<{ state: State; inbox: Event[] }> {
    const inbox = await this.db.redis.lrange(KEYS.inbox(id), 0, -1)
    const sealed = await this.db.redis.hget(KEYS.syncTask(id), 'state')
    return {
      state: sealed ? this.db.open(sealed, KEYS.syncTask(id)) : state,
      inbox: inbox.map((event) => this.db.open<Event>(event, KEYS.inbox(id))),
    }
  }

  /** Stores its state, and drops the first `handled` of its inbox. */
  async save(
    lease: SyncLease,
    state: object,
    { handled = 0, watches }: { handled?: number; watches?: string[] },
  ): Promise<void> {
    const { id } = lease
    await this.db.run(SAVE, { id, lease, state: this.db.seal(state, KEYS.syncTask(id)), handled, watches })
  }

  /** Keeps a task from being forgotten, though nothing has asked for it. */
  async keep({ id }: SyncLease): Promise<void> {
    await this.db.redis.pexpire(KEYS.syncTask(id), KEPT_MS)
  }

  /** Tells every worker to leave an API's method alone for a while. It never shortens a pause. */
  async pause(name: string, ms: number): Promise<void> {
    await this.db.run(PAUSE, { name, ms })
  }

  /** Says whether it began the pause, which only one of several workers does. */
  async pauseUnlessPaused(name: string, ms: number): Promise<boolean> {
    return (await this.db.redis.set(KEYS.rate(name), 1, 'PX', ms, 'NX')) !== null
  }

  async pausedFor(name: string): Promise<number> {
    return Math.max(0, await this.db.redis.pttl(KEYS.rate(name)))
  }

  async release(lease: SyncLease, { quietMs = 0, ...rest }: Release): Promise<void> {
    const due = await this.db.run(RELEASE, { id: lease.id, lease, quietMs, ...rest })
    if (due) await this.uses.deliveries.dispatch([{ id: lease.id, due }])
  }
}
