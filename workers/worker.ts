import { hostname } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Config } from '../core/config/schema.ts'
import type { Keyring } from '../core/crypto/keyring.ts'
import type { Log } from '../core/telemetry/log.ts'
import { milliseconds } from '../core/util/duration.ts'
import { repeat } from '../core/util/repeat.ts'
import { notifierFor } from '../integrations/channels.ts'
import { scalesToZero } from '../services/drift/watching.ts'
import { publishSchemas } from '../services/provider-schemas.ts'
import { inspectRedis, withStore } from '../store/maintenance/inspect.ts'
import { connect } from '../store/redis/connection.ts'
import { newId } from '../store/redis/database.ts'
import { openStore } from '../store/store.ts'
import { startBackgroundLoops } from './background-loops.ts'
import { consumeChanges, consumeChecks, consumeDeliveries } from './consumers.ts'
import { DriftScheduler } from './drift/scheduler.ts'
import { type SlotsByServer, slotSharesOf } from './drift/slot-shares.ts'
import { CatchUp } from './maintenance/catch-up.ts'
import { tryKeyOnState } from './maintenance/rebuild.ts'
import { DirectSender } from './outbox/direct-sender.ts'
import { WebhookSender } from './outbox/webhook-sender.ts'
import { loadProviders } from './providers/load.ts'
import { pacer } from './providers/retry.ts'
import { Target } from './providers/target.ts'
import type { RunnerPool } from './pulumi/runner-pool.ts'
import { testedPool } from './pulumi/self-test.ts'
import { readinessOf } from './readiness.ts'
import { StateCipher } from './state/cipher.ts'
import { openBackend } from './state/open-backend.ts'
import { refuseIfVanished } from './state/vanished.ts'
import { MAX_STREAMS, Watcher } from './waiting/watcher.ts'

export interface WorkerSettings {
  config: Config
  /** Where `config` has only the targets that this worker takes. */
  allTargets?: Config['targets']
  /** Paths in the config are relative to this. */
  folder: string
  /** For the credentials of an S3 backend, where they are not the process's own. */
  env?: Record<string, string | undefined>
  redisUrl: string | undefined
  keyring: Keyring
  callbackSecret: string | undefined
  /** The Pulumi CLI. */
  pulumi: string
  /** Runners that outlive this worker, and so are warm for the next one in the process. */
  pool?: RunnerPool
  /** Shared with the workers that came before it in the process. */
  querySlots?: SlotsByServer
  log: Log
  /** It will leave once it is idle, and so neither follows events nor starts a runner before it needs one. */
  drains?: boolean
}

export interface RunningWorker {
  /** Lets running changes finish, and requeues those that take longer than `limits.shutdown`. */
  stop(): Promise<void>
  /** Takes no more work, and stops once its running changes have finished, however long they take. */
  retire(): Promise<void>
  /** Resolves once there is nothing to do. The worker then counts as gone, so stop it. */
  idle(): Promise<void>
  /** Resolves, with the reason, if the worker must not go on. */
  fatalError: Promise<Error>
  /** Resolves if Redis, from now on, leaves a ping unanswered for as long as a lease lasts. */
  redisLost(): Promise<void>
  /** Why it could not run a request now, if it could not. */
  problem(): Promise<string | undefined>
}

const POLL_MS = 500
const MAX_FEEDS = 256
/** In case Redis has lost them. */
const REPUBLISH_MS = 3_600_000

/** Takes requests for every target in the config, and sends callbacks. */
export async function startWorker(settings: WorkerSettings): Promise<RunningWorker> {
  const { config, folder, redisUrl, keyring, log, allTargets = config.targets, querySlots = new Map() } = settings
  const { limits } = config
  const cleanUps: (() => unknown)[] = []
  const shutdown = new AbortController()
  let closing: Promise<void> | undefined
  const close = (): Promise<void> => {
    closing ??= (async () => {
      for (const cleanUp of cleanUps.reverse()) await cleanUp()
    })()
    return closing
  }
  const stop = (): Promise<void> => {
    const deadline = setTimeout(() => shutdown.abort(), milliseconds(limits.shutdown))
    return close().finally(() => clearTimeout(deadline))
  }
  const owned = <Part extends { close(): unknown }>(part: Part): Part => {
    cleanUps.push(() => part.close())
    return part
  }
  try {
    // Unlike the functions, a worker waits out an outage of Redis; its leases decide what it may still do then.
    const store = owned(
      openStore(connect(redisUrl, { maxRetriesPerRequest: null }), keyring, undefined, notifierFor(config), log),
    )
    const sender = owned(new WebhookSender({ config, store, log }, settings.callbackSecret))
    const callbacks = owned(new DirectSender({ config, store, log }, sender))
    const { plugins, registry } = await loadProviders(config, folder, keyring)
    if (plugins) owned(plugins)
    const targets = Object.entries(config.targets).map(([name, target]) =>
      owned(new Target(name, target, folder, {}, plugins)),
    )
    const backend = owned(await openBackend(config.state.backend, folder, settings.env))
    const cipher = await withStore(redisUrl, keyring, ({ cache }) => StateCipher.derive(keyring, cache))
    const storage = { backend, cipher, registry }
    // Before the inspection, which would mark an empty Redis with a key that may be the wrong one.
    await withStore(redisUrl, keyring, (once) => tryKeyOnState(once, storage))
    for (const { setting, message } of await inspectRedis(redisUrl, keyring)) log('warn', message, { setting })
    const pool = settings.pool ?? owned(await testedPool(settings.pulumi, cipher, store.cache))
    if (!settings.drains) pool.warmUp()
    await refuseIfVanished(store, backend)
    const backendId = await backend.prepare()
    if (plugins) {
      const publish = (): Promise<void> => publishSchemas(store, config.providers, plugins.schemas)
      await publish()
      owned(repeat("publishing the providers' schemas", REPUBLISH_MS, log, publish))
    }

    const name = `${hostname()}:${process.pid}`
    const catchUp = new CatchUp({ ...storage, store, log })
    const worker = {
      ...storage,
      name,
      config,
      store,
      pool,
      catchUp,
      callbacks,
      log,
      shutdown: shutdown.signal,
      drains: settings.drains === true,
    }
    const member = { id: newId('wrk'), name, targets: Object.keys(config.targets), backend: backendId, key: keyring.id }
    const loops = await startBackgroundLoops(worker, member)
    const deliveries = owned(consumeDeliveries(worker, sender, { ...config, targets: allTargets }))
    const consumers = targets.map((target) => consumeChanges(worker, target))
    const forStreams = Object.entries(config.targets).map(([name, target]) =>
      owned(new Target(name, target, folder, { connections: MAX_STREAMS })),
    )
    const watcher = owned(new Watcher(worker, forStreams, loops.isPresent))
    const schedulers = Object.entries(config.targets).map(([name, target]) => {
      const { concurrency, callsPerSecond } = target.drift
      const rateLimited = owned(
        new Target(name, target, folder, { connections: concurrency, pace: pacer(callsPerSecond) }, plugins),
      )
      consumers.push(consumeChecks(worker, rateLimited, concurrency))
      // Each feed keeps a connection to itself.
      const forEvents =
        target.watch && !settings.drains
          ? owned(new Target(name, target, folder, { connections: MAX_FEEDS }))
          : undefined
      const together = settings.drains === true || scalesToZero(config, name)
      const shares = forEvents ? slotSharesOf(target, allTargets, querySlots) : {}
      return new DriftScheduler(worker, member.id, { defaults: target.drift, together, rateLimited, forEvents, shares })
    })
    cleanUps.push(async () => {
      await Promise.all([loops.close(), ...[...schedulers, ...consumers].map((part) => part.close())])
    })
    await Promise.all(consumers.map((consumer) => consumer.waitUntilReady()))

    const pause = (ms: number): Promise<false> => sleep(ms, false, { ref: false })
    return {
      stop,
      async retire() {
        // Unlike a stop, this leaves them to a successor, whose config may allow other receivers.
        callbacks.retire()
        watcher.close()
        await Promise.all([deliveries.close(), close()])
      },
      fatalError: loops.fatalError,
      problem: readinessOf(worker, backendId),
      async idle() {
        while (!closing && !(await loops.leaveIfIdle())) await pause(POLL_MS)
        // Its last change may have set a schedule, and there may be no other worker to start that.
        await Promise.allSettled(schedulers.map((scheduler) => scheduler.reconcile()))
      },
      async redisLost() {
        const ping = (): Promise<boolean> => store.db.redis.ping().then(Boolean, () => true)
        while (await Promise.race([ping(), pause(milliseconds(limits.lease))])) await pause(POLL_MS)
      },
    }
  } catch (error) {
    await stop()
    throw error
  }
}
