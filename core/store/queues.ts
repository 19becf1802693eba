import { type JobsOptions, Queue } from 'bullmq'
import type { Redis } from 'ioredis'
import { PREFIX } from './keys.ts'
import type { Turn } from './request-scripts.ts'

export const QUEUE_PREFIX = `${PREFIX}:queue`
export const DELIVERY_QUEUE = 'deliveries'

export function changeQueue(target: string): string {
  return `changes.${target}`
}

function jobIdOf({ id, attempts }: Pick<Turn, 'id' | 'attempts'>): string {
  return `${id}-${attempts}`
}

/** Jobs carry only an ID, and only wake a worker: what is to be done is in the store, so a lost job loses nothing. */
export class Queues {
  private readonly redis: Redis
  private readonly onWork: () => void
  private readonly open = new Map<string, Queue>()

  constructor(redis: Redis, onWork: () => void) {
    this.redis = redis
    this.onWork = onWork
  }

  /** A sweep mostly finds the job there, and passes `ifMissing` to find that out without a write. */
  async dispatch(turn: Turn | false | undefined, ifMissing = false): Promise<void> {
    if (!turn) return
    await this.add(changeQueue(turn.target), { id: turn.id }, { jobId: jobIdOf(turn), delay: turn.delay }, ifMissing)
  }

  /** Removes the job of a request that has ended without it, which would stay for ever if no worker has the target. */
  async withdraw(turn: Omit<Turn, 'delay'>): Promise<void> {
    await this.remove(changeQueue(turn.target), jobIdOf(turn))
  }

  async withdrawDelivery(id: string, due: number): Promise<void> {
    await this.remove(DELIVERY_QUEUE, `${id}-${due}`)
  }

  async deliver(id: string, due: number, ifMissing = false): Promise<void> {
    await this.add(
      DELIVERY_QUEUE,
      { id, due },
      { jobId: `${id}-${due}`, delay: Math.max(0, due - Date.now()) },
      ifMissing,
    )
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.open.values()].map((queue) => queue.close()))
  }

  private async add(name: string, data: object, options: JobsOptions, ifMissing: boolean): Promise<void> {
    if (ifMissing && (await this.redis.exists(`${QUEUE_PREFIX}:${name}:${options.jobId}`))) return
    this.onWork()
    // The sweeper makes up for a failure here; reporting one would disown a request that is already stored.
    await this.queue(name)
      .add(name, data, { ...options, removeOnComplete: true, removeOnFail: true })
      .catch(() => this.open.delete(name))
  }

  /** A job that stays does nothing when it runs. */
  private async remove(name: string, jobId: string): Promise<void> {
    await this.queue(name)
      .remove(jobId)
      .catch(() => {})
  }

  private queue(name: string): Queue {
    const known = this.open.get(name)
    if (known) return known
    const options = { prefix: QUEUE_PREFIX, skipVersionCheck: true, skipMetasUpdate: true, skipWaitingForReady: true }
    const queue = new Queue(name, { connection: this.redis, ...options }).on('error', () => {})
    this.open.set(name, queue)
    return queue
  }
}
