import { once } from 'node:events'
import type { Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { createAdaptorServer } from '@hono/node-server'
import type { Config } from '../core/config/schema.ts'
import { StackhandError } from '../core/errors.ts'
import type { Keyring } from '../core/keyring.ts'
import type { Log } from '../core/log.ts'
import { connect } from '../core/store/database.ts'
import { inspectRedis } from '../core/store/inspect.ts'
import { openStore } from '../core/store/store.ts'
import { createApp, REDIS_OPTIONS } from './app.ts'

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

/** The API as a Node server. */
export async function startServer(settings: ServerSettings): Promise<{ url: string; stop(): Promise<void> }> {
  const { config, redisUrl, keyring, log, host, port } = settings
  for (const warning of await inspectRedis(redisUrl, keyring)) log('warn', warning)
  const store = openStore(connect(redisUrl, REDIS_OPTIONS), keyring)
  const app = createApp()
  const fetch = (request: Request): Response | Promise<Response> =>
    app.fetch(request, { config, log, store: () => store })
  const server = createAdaptorServer({ fetch, overrideGlobalObjects: false }) as Server
  try {
    await once(server.listen(port, host), 'listening')
  } catch (error) {
    await store.close()
    const { code } = error as { code?: string }
    const why = code === 'EADDRINUSE' ? 'the port is in use; pick another with --port' : code
    throw new StackhandError('invalid_config', `cannot listen on ${host}:${port}: ${why}`)
  }
  return {
    url: `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    async stop() {
      const cut = setTimeout(() => server.closeAllConnections(), GRACE_MS)
      await new Promise((resolve) => server.close(resolve))
      clearTimeout(cut)
      await store.close()
    },
  }
}
