import { type JobsOptions, Queue, type RepeatStrategy } from 'bullmq'
import { nextCheck } from '../../core/model/drift-schedule.ts'
import type { Database } from './database.ts'
import { changeQueue, checkQueue, DELIVERY_QUEUE, QUEUE_PREFIX } from './queue-names.ts'
import { LAST_ROUND, TAKE_TURN } from './turns.ts'

/** A request that is first in its stack's queue, for a worker to take. */
export interface QueueHead {
  id: string
  target: string
  attempts: number
  /** Rises whenever a suspended request is due at another time, so that it gets another job. */
  wakes?: number
  /** What is left of its pause before a retry or a look, in ms. */
  delay: number
  /** Nothing but checks is in its queue, so it takes no slot from changes. */
  onlyChecks: boolean
}

/** In a queue of checks, the lowest goes first. Those that someone has asked for take their turns in between. */
export const PRIORITY = { event: 0, sweep: LAST_ROUND }

export const JOB_CLEAN_UP = { removeOnComplete: true, removeOnFail: true }

/** A job scheduler's pattern is a stack's schedule, and the name of its jobs is the stack's. */
export const repeatStrategy: RepeatStrategy = (after, { pattern = '', tz = 'UTC' }, stack = '') =>
  nextCheck({ schedule: pattern, timezone: tz }, stack, after)

export function jobIdOf({ id, attempts, wakes }: Pick<QueueHead, 'id' | 'attempts' | 'wakes'>): string {
  return `${id}-${attempts}${wakes ? `-${wakes}` : ''}`
}

/** Jobs carry only an ID, and only wake a worker: what is to be done is in the store, so a lost job loses nothing. */
export class Queues {
  /** Has to hear of each new job. */
  readonly onWork: () => void
  private readonly db: Database
  private readonly open = new Map<string, Queue>()

  constructor(db: Database, onWork: () => void) {
    this.db = db
    this.onWork = onWork
  }

  /** A sweep mostly finds the job there, and passes `ifMissing` to find that out without a write. */
  async dispatch(head: QueueHead | false | undefined, ifMissing = false): Promise<void> {
    if (!head) return
    const { id, target, attempts, delay, onlyChecks } = head
    const [queue, jobId] = [(onlyChecks ? checkQueue : changeQueue)(target), jobIdOf(head)]
    if (ifMissing && (await this.has(queue, jobId))) return
    // A retry has had its turn, and goes first once its pause is over. So does any job while Redis is full.
    const priority = delay > 0 ? 0 : await this.db.run(TAKE_TURN, { queue, id, attempts }).catch(() => 0)
    if (priority !== false) await this.add(queue, { id }, { jobId, delay, priority })
  }

  /** Removes the job of a request that has ended without it, which would stay for ever if no worker has the target. */
  async withdraw(head: Pick<QueueHead, 'id' | 'target' | 'attempts'>): Promise<void> {
    await Promise.all([changeQueue, checkQueue].map((queueOf) => this.remove(queueOf(head.target), jobIdOf(head))))
  }

  async withdrawDelivery(id: string, due: number): Promise<void> {
    await this.remove(DELIVERY_QUEUE, `${id}-${due}`)
  }

  async deliver(id: string, due: number, ifMissing = false): Promise<void> {
    const options = { jobId: `${id}-${due}`, delay: Math.max(0, due - Date.now()) }
    if (ifMissing && (await this.has(DELIVERY_QUEUE, options.jobId))) return
    await this.add(DELIVERY_QUEUE, { id, due }, options)
  }

  async has(name: string, jobId: string): Promise<boolean> {
    return (await this.db.redis.exists(`${QUEUE_PREFIX}:${name}:${jobId}`)) === 1
  }

  named(name: string): Queue {
    const known = this.open.get(name)
    if (known) return known
    const options = { prefix: QUEUE_PREFIX, skipVersionCheck: true, skipMetasUpdate: true, skipWaitingForReady: true }
    const queue = new Queue(name, { connection: this.db.redis, settings: { repeatStrategy }, ...options })
    queue.on('error', () => {})
    this.open.set(name, queue)
    return queue
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.open.values()].map((queue) => queue.close()))
  }

  private async add(name: string, data: object, options: JobsOptions): Promise<void> {
    this.onWork()
    // The sweeper makes up for a failure here; reporting one would disown a request that is already stored.
    await this.named(name)
      .add(name, data, { ...options, ...JOB_CLEAN_UP })
      .catch(() => this.open.delete(name))
  }

  /** A job that stays does nothing when it runs. */
  private async remove(name: string, jobId: string): Promise<void> {
    await this.named(name)
      .remove(jobId)
      .catch(() => {})
  }
}
