import { once } from 'node:events'
import type { Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { setImmediate } from 'node:timers/promises'
import { createAdaptorServer } from '@hono/node-server'
import type { Config } from '../core/config/schema.ts'
import type { Keyring } from '../core/crypto/keyring.ts'
import type { Log } from '../core/telemetry/log.ts'
import { cannotListen } from '../core/util/errors.ts'
import { repeat } from '../core/util/repeat.ts'
import { notifierFor } from '../integrations/channels.ts'
import { publishedRegistry } from '../services/provider-schemas.ts'
import { inspectRedis } from '../store/maintenance/inspect.ts'
import { connectImpatiently } from '../store/redis/connection.ts'
import { openStore, type Store } from '../store/store.ts'
import { createApp } from './app.ts'
import type { Services } from './http/context.ts'
import { tick, wakeWorkers } from './wake.ts'

export interface ServerSettings {
  config: Config
  redisUrl: string | undefined
  keyring: Keyring
  log: Log
  host: string
  /** 0 for any free one. */
  port: number
}

/** Time for an answer that is on its way. Streams and waits are cut after it, and their callers resume. */
const GRACE_MS = 1000
const TICK_MS = 2000

interface Api {
  fetch(request: Request): Response | Promise<Response>
  /** For the calls that come from now on. */
  reload(config: Config): void
  close(): Promise<void>
}

/** The API on Node, with its Redis and its clock. */
export async function openApi(settings: Omit<ServerSettings, 'host' | 'port'>): Promise<Api> {
  const { redisUrl, keyring, log } = settings
  let { config } = settings
  let registry = publishedRegistry(config.providers)
  const notifier = notifierFor(config)
  for (const { setting, message } of await inspectRedis(redisUrl, keyring)) log('warn', message, { setting })
  const wake = (): void => void wakeWorkers(config, store, log)
  const store: Store = openStore(connectImpatiently(redisUrl), keyring, wake, notifier, log)
  const app = createApp()
  const services: Services = {
    // A stream or a wait asks again whether its caller may still sign in.
    get config() {
      return config
    },
    registry: (open) => registry(open),
    keyring,
    log,
    store: () => store,
  }
  const ticking = repeat('the tick', TICK_MS, log, () => tick(config, store, log))
  return {
    fetch: (request) => app.fetch(request, services),
    reload(next) {
      registry = publishedRegistry(next.providers)
      // In place, since the parts of the store hold it.
      Object.assign(notifier, notifierFor(next))
      config = next
    },
    async close() {
      ticking.close()
      await store.close()
    },
  }
}

/** The API as a Node server. */
export async function startServer(
  settings: ServerSettings,
): Promise<Pick<Api, 'reload'> & { url: string; stop(): Promise<void> }> {
  const { host, port } = settings
  const { fetch, reload, close } = await openApi(settings)
  // Under load, reading all calls that have come and then serving them takes less time than taking turns at the two.
  const server = createAdaptorServer({ fetch: (request) => setImmediate().then(() => fetch(request)) }) as Server
  try {
    await once(server.listen(port, host), 'listening')
  } catch (error) {
    await close()
    throw cannotListen(host, port, error)
  }
  return {
    url: `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    reload,
    async stop() {
      const cut = setTimeout(() => server.closeAllConnections(), GRACE_MS)
      await new Promise((resolve) => server.close(resolve))
      clearTimeout(cut)
      await close()
    },
  }
}
