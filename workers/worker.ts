import { setTimeout as sleep } from 'node:timers/promises'
import { DelayedError, type Job, Worker } from 'bullmq'
import type { Config } from '../core/config/schema.ts'
import { parseDuration } from '../core/duration.ts'
import { messageOf } from '../core/errors.ts'
import type { Keyring } from '../core/keyring.ts'
import type { Log } from '../core/log.ts'
import { connect } from '../core/store/database.ts'
import { inspectRedis } from '../core/store/inspect.ts'
import { changeQueue, DELIVERY_QUEUE, QUEUE_PREFIX } from '../core/store/queues.ts'
import { openStore } from '../core/store/store.ts'
import { attemptRequest } from './changes/attempt.ts'
import { Courier } from './courier.ts'
import { RunnerPool } from './engine/runner-pool.ts'
import { testEngine } from './engine/self-test.ts'
import { StateCipher } from './state/cipher.ts'
import { FileBackend } from './state/file-backend.ts'
import { Target } from './targets/target.ts'

export interface WorkerSettings {
  config: Config
  /** Paths in the config are relative to this. */
  folder: string
  redisUrl: string | undefined
  keyring: Keyring
  callbackSecret: string | undefined
  /** The Pulumi CLI. */
  pulumi: string
  log: Log
}

export interface RunningWorker {
  /** Lets running changes finish. */
  stop(): Promise<void>
  /** Resolves if Redis, from now on, leaves a ping unanswered for as long as a lease lasts. */
  redisLost(): Promise<void>
}

const SWEEP_MS = 1000
// How long a message waits for a busy receiver: at first, and at most once that has doubled a few times.
const BUSY_MS = [200, 30_000] as const

/** Takes requests for every target in the config, and sends callbacks. */
export async function startWorker(settings: WorkerSettings): Promise<RunningWorker> {
  const { config, folder, redisUrl, keyring, log } = settings
  const cleanUps: (() => unknown)[] = []
  const stop = async (): Promise<void> => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp()
  }
  const owned = <Part extends { close(): unknown }>(part: Part): Part => {
    cleanUps.push(() => part.close())
    return part
  }
  try {
    // Unlike the functions, a worker waits out an outage of Redis; its leases decide what it may still do then.
    const store = owned(openStore(connect(redisUrl, { maxRetriesPerRequest: null }), keyring))
    const courier = owned(new Courier(config.callbacks, store.deliveries, settings.callbackSecret))
    const targets = Object.entries(config.targets).map(([name, target]) => owned(new Target(name, target, folder)))
    for (const warning of await inspectRedis(redisUrl, keyring)) log('warn', warning)
    const backend = new FileBackend(config.state.backend, folder)
    const pool = owned(new RunnerPool(settings.pulumi))
    const [cipher] = await Promise.all([StateCipher.derive(keyring), backend.prepare()])
    await testEngine(pool, cipher)

    const consume = (
      queue: string,
      concurrency: number,
      handle: (job: Job, token?: string) => Promise<void>,
    ): Worker => {
      return new Worker(queue, handle, {
        connection: store.db.redis,
        prefix: QUEUE_PREFIX,
        concurrency,
        skipVersionCheck: true,
      })
        .on('error', (error) => log('warn', `queue ${queue}: ${messageOf(error)}`))
        .on('failed', (job, error) => log('error', messageOf(error), { queue, id: job?.data.id }))
    }
    owned(
      consume(DELIVERY_QUEUE, courier.concurrency, async (job, token) => {
        if ((await courier.deliver(job.data.id, job.data.due)) === 'done') return
        const pause = Math.min(BUSY_MS[0] * 2 ** job.attemptsStarted, BUSY_MS[1]) * (0.25 + Math.random() * 0.75)
        await job.moveToDelayed(Date.now() + Math.ceil(pause), token)
        throw new DelayedError()
      }),
    )
    const workshop = { config, store, pool, cipher, backend, log }
    const consumers = targets.map((target) =>
      consume(changeQueue(target.name), config.limits.concurrency, (job) =>
        attemptRequest(workshop, target, job.data.id),
      ),
    )
    cleanUps.push(() => Promise.all(consumers.map((consumer) => consumer.close())))

    let sweeping = false
    const sweeper = setInterval(async () => {
      if (sweeping) return
      sweeping = true
      await Promise.all([store.lifecycle.sweep(), store.deliveries.sweep()]).catch((error) => {
        log('warn', `the sweep failed: ${messageOf(error)}`)
      })
      sweeping = false
    }, SWEEP_MS)
    cleanUps.push(() => clearInterval(sweeper))
    await Promise.all(consumers.map((consumer) => consumer.waitUntilReady()))
    const redisLost = async (): Promise<void> => {
      const pause = (ms: number): Promise<false> => sleep(ms, false, { ref: false })
      const ping = (): Promise<boolean> => store.db.redis.ping().then(Boolean, () => true)
      while (await Promise.race([ping(), pause(parseDuration(config.limits.lease))])) await pause(SWEEP_MS)
    }
    return { stop, redisLost }
  } catch (error) {
    await stop()
    throw error
  }
}
