import { messageOf } from '../core/util/errors.ts'
import { type RunningWorker, startWorker, type WorkerSettings } from './worker.ts'

export interface ReloadableWorker extends Omit<RunningWorker, 'retire'> {
  /** Takes all further work with these settings. If it throws, nothing has changed. Call it once at a time. */
  reload(changed: Partial<WorkerSettings>): Promise<void>
}

/**
 * A reload starts a whole new worker and retires the old one. So nothing that was built from the config can be left
 * over, and a running request keeps the clients, plugins and runner that it began with.
 */
export async function startReloadableWorker(given: WorkerSettings): Promise<ReloadableWorker> {
  const settings = { ...given, querySlots: new Map() }
  let current = await startWorker(settings)
  let replaced = Promise.withResolvers<false>()
  const retiring = new Set<RunningWorker>()
  const fatalError = Promise.withResolvers<Error>()
  void current.fatalError.then(fatalError.resolve)
  return {
    async reload(changed) {
      const old = current
      current = await startWorker({ ...settings, ...changed })
      void current.fatalError.then(fatalError.resolve)
      replaced.resolve(false)
      replaced = Promise.withResolvers()
      retiring.add(old)
      void old
        .retire()
        .catch((error) => settings.log('warn', `closing what the earlier config used failed: ${messageOf(error)}`))
        .finally(() => retiring.delete(old))
    },
    async stop() {
      await Promise.all([current, ...retiring].map((worker) => worker.stop()))
    },
    async idle() {
      for (let isIdle = false; !isIdle; )
        isIdle = await Promise.race([replaced.promise, current.idle().then(() => true)])
    },
    fatalError: fatalError.promise,
    redisLost: () => current.redisLost(),
    problem: () => current.problem(),
  }
}
