import { DelayedError, type Job, Worker } from 'bullmq'
import type { Config } from '../core/config/schema.ts'
import { milliseconds } from '../core/util/duration.ts'
import { messageOf } from '../core/util/errors.ts'
import { SLOTS_PER_SERVICE } from '../integrations/common/sync-context.ts'
import { changeQueue, checkQueue, DELIVERY_QUEUE, QUEUE_PREFIX } from '../store/redis/queue-names.ts'
import { PRIORITY, repeatStrategy } from '../store/redis/queues.ts'
import { attemptRequest } from './attempt/attempt.ts'
import type { WorkerContext } from './context.ts'
import { checkInBackground } from './drift/check.ts'
import { syncRunners } from './outbox/integrations.ts'
import type { WebhookSender } from './outbox/webhook-sender.ts'
import type { Target } from './providers/target.ts'

// How long a message waits for a busy receiver: at first, and at most once that has doubled a few times.
const BUSY_MS = [200, 30_000] as const
const BUSY_STACK_MS = 200
/** How often the check for an event finds its stack busy before it gives up its place ahead of all other checks. */
const URGENT_TRIES = 25
const REPEAT_WARNING_MS = 60_000

/** Each target has its own queue and slots, so one that is down holds up no other. */
export function consumeChanges(worker: WorkerContext, target: Target): Worker {
  const { concurrency } = worker.config.limits
  return consume(worker, changeQueue(target.name), concurrency, (job) => attemptRequest(worker, target, job.data.id))
}

/** Checks have slots and connections of their own, so that no number of them delays a change. */
export function consumeChecks(worker: WorkerContext, target: Target, concurrency: number): Worker {
  return consume(worker, checkQueue(target.name), concurrency, async (job, token) => {
    const { id, stack } = job.data
    if (id) return attemptRequest(worker, target, id)
    if (await checkInBackground(worker, target, stack)) return
    const isUrgent = job.priority === PRIORITY.event && job.attemptsStarted < URGENT_TRIES
    await (isUrgent
      ? putOff(job, token, BUSY_STACK_MS)
      : worker.store.checks.addLater(target.name, stack, BUSY_STACK_MS))
  })
}

/** `config` is the whole one, since a pull request may feed a target that this worker does not take. */
export function consumeDeliveries(worker: WorkerContext, sender: WebhookSender, config: Config): Worker {
  const runners = syncRunners({ ...worker, config })
  const concurrency = sender.concurrency + runners.length * SLOTS_PER_SERVICE
  return consume(worker, DELIVERY_QUEUE, concurrency, async (job, token) => {
    const { id, due } = job.data
    const runner = runners.find((one) => one.owns(id))
    if ((await (runner ? runner.run(id, due) : sender.deliver(id, due))) === 'done') return
    const pause = Math.min(BUSY_MS[0] * 2 ** job.attemptsStarted, BUSY_MS[1]) * (0.25 + Math.random() * 0.75)
    await putOff(job, token, Math.ceil(pause))
  })
}

async function putOff(job: Job, token: string | undefined, ms: number): Promise<never> {
  await job.moveToDelayed(Date.now() + ms, token)
  throw new DelayedError()
}

function consume(
  { store, config, log }: WorkerContext,
  queue: string,
  concurrency: number,
  handle: (job: Job, token?: string) => Promise<void>,
): Worker {
  const leaseMs = milliseconds(config.limits.lease)
  const subject = queue === DELIVERY_QUEUE ? 'delivery' : 'request'
  let warned = { message: '', at: 0 }
  const warn = (error: Error): void => {
    const message = `queue ${queue}: ${messageOf(error)}`
    if (message === warned.message && Date.now() - warned.at < REPEAT_WARNING_MS) return
    warned = { message, at: Date.now() }
    log('warn', message)
  }
  return new Worker(queue, handle, {
    connection: store.db.redis,
    prefix: QUEUE_PREFIX,
    concurrency,
    skipVersionCheck: true,
    settings: { repeatStrategy },
    // A worker may die holding a job but no lease yet. BullMQ's defaults would leave that job for up to 90 s.
    lockDuration: leaseMs,
    stalledInterval: Math.ceil(leaseMs / 4),
    runRetryDelay: 1000,
  })
    .on('error', warn)
    .on('failed', (job, error) =>
      log('error', messageOf(error), { queue, [subject]: job?.data.id, stack: job?.data.stack }),
    )
}
