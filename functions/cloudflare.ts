import bundled from 'stackhand-config'
import { resolveConfig } from '../core/config/resolve.ts'
import { Keyring } from '../core/crypto/keyring.ts'
import { jsonLog as log } from '../core/telemetry/log.ts'
import { startTracing, type Tracing } from '../core/telemetry/tracing.ts'
import { messageOf, StackhandError } from '../core/util/errors.ts'
import { notifierFor } from '../integrations/channels.ts'
import { publishedRegistry } from '../services/provider-schemas.ts'
import { connectImpatiently } from '../store/redis/connection.ts'
import { openStore, type Store } from '../store/store.ts'
import { createApp } from './app.ts'
import type { Services } from './http/context.ts'
import { errorResponse } from './http/failure.ts'
import { tick, wakeWorkers } from './wake.ts'

type Env = Record<string, string | undefined>

type Settings = Pick<Services, 'config' | 'keyring' | 'registry'>

const app = createApp()
let settings: Settings | undefined
let tracing: Tracing | undefined

function readSettings(env: Env): Settings {
  const readFile = (): never => {
    throw new Error('a Worker has no files')
  }
  const config = resolveConfig({ value: bundled }, { env, readFile, credentials: false })
  return { config, keyring: new Keyring(env.STACKHAND_KEY), registry: publishedRegistry(config.providers) }
}

/** A socket cannot outlive its request on Cloudflare, so each has its own connection, made when it is first needed. */
function borrowStore(env: Env, { config, keyring }: Settings): { store(): Store; close(): Promise<void> } {
  let opened: Store | undefined
  const waking: Promise<void>[] = []
  const store = (): Store => {
    const wake = (): void => void waking.push(wakeWorkers(config, store(), log))
    const connect = () => connectImpatiently(env.STACKHAND_REDIS_URL, { enableReadyCheck: false })
    opened ??= openStore(connect(), keyring, wake, notifierFor(config), log)
    return opened
  }
  return { store, close: () => Promise.all(waking).then(() => opened?.close()) }
}

/** The API as a Cloudflare Worker. */
export default {
  async fetch(request: Request, env: Env, context: { waitUntil(work: Promise<unknown>): void }): Promise<Response> {
    try {
      settings ??= readSettings(env)
      // No timer outlives its request here, so spans cannot wait for a batch.
      tracing ??= await startTracing(env, log, 'at once')
    } catch (error) {
      log('error', messageOf(error))
      const message = "stackhand's settings are wrong; see the Worker's log"
      return errorResponse(new StackhandError('invalid_config', message), log)
    }
    const { store, close } = borrowStore(env, settings)
    const response = await app.fetch(request, { ...settings, log, store })
    context.waitUntil(tracing.flush())
    if (!response.body || !response.headers.get('content-type')?.startsWith('text/event-stream')) {
      context.waitUntil(close())
      return response
    }
    const { readable, writable } = new TransformStream()
    context.waitUntil(response.body.pipeTo(writable).then(close, close))
    return new Response(readable, response)
  },

  async scheduled(_controller: unknown, env: Env): Promise<void> {
    settings ??= readSettings(env)
    const { store, close } = borrowStore(env, settings)
    await tick(settings.config, store(), log).finally(close)
  },
}
