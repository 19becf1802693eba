import { type JobsOptions, Queue } from 'bullmq'
import type { Redis } from 'ioredis'
import { PREFIX } from './keys.ts'
import type { Turn } from './request-scripts.ts'

export const QUEUE_PREFIX = `${PREFIX}:queue`
export const DELIVERY_QUEUE = 'deliveries'

export function changeQueue(target: string): string {
  return `changes.${target}`
}

/** Jobs carry only an ID, and only wake a worker: what is to be done is in the store, so a lost job loses nothing. */
export class Queues {
  private readonly redis: Redis
  private readonly open = new Map<string, Queue>()

  constructor(redis: Redis) {
    this.redis = redis
  }

  async dispatch(turn: Turn | false | undefined): Promise<void> {
    if (turn) await this.add(changeQueue(turn.target), turn.id, { jobId: `${turn.id}-${turn.attempts}` })
  }

  async deliver(id: string, due: number): Promise<void> {
    await this.add(DELIVERY_QUEUE, id, { jobId: `${id}-${due}`, delay: Math.max(0, due - Date.now()) })
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.open.values()].map((queue) => queue.close()))
  }

  private async add(name: string, id: string, options: JobsOptions): Promise<void> {
    // The sweeper makes up for a failure here; reporting one would disown a request that is already stored.
    await this.queue(name)
      .add(name, { id }, { ...options, removeOnComplete: true, removeOnFail: true })
      .catch(() => this.open.delete(name))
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
