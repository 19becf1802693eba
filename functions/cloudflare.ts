import bundled from 'stackhand-config'
import { resolveConfig } from '../core/config/resolve.ts'
import type { Config } from '../core/config/schema.ts'
import { messageOf, StackhandError } from '../core/errors.ts'
import { Keyring } from '../core/keyring.ts'
import { jsonLog as log } from '../core/log.ts'
import { connect } from '../core/store/database.ts'
import { openStore, type Store } from '../core/store/store.ts'
import { createApp, errorResponse, REDIS_OPTIONS } from './app.ts'

type Env = Record<string, string | undefined>

const app = createApp()
let settled: { config: Config; keyring: Keyring } | undefined

function settle(env: Env): { config: Config; keyring: Keyring } {
  const readFile = (): never => {
    throw new Error('a Worker has no files')
  }
  const config = resolveConfig({ value: bundled, lineOf: () => undefined }, { env, readFile, credentials: false })
  return { config, keyring: new Keyring(env.STACKHAND_KEY) }
}

/** The API as a Cloudflare Worker. A socket cannot outlive its request there, so each has its own Redis connection. */
export default {
  async fetch(request: Request, env: Env, context: { waitUntil(work: Promise<unknown>): void }): Promise<Response> {
    try {
      settled ??= settle(env)
    } catch (error) {
      log('error', messageOf(error))
      return errorResponse(
        new StackhandError('invalid_config', "stackhand's settings are wrong; see the Worker's log"),
        log,
      )
    }
    const { config, keyring } = settled
    let opened: Store | undefined
    const store = (): Store => {
      opened ??= openStore(connect(env.STACKHAND_REDIS_URL, { ...REDIS_OPTIONS, enableReadyCheck: false }), keyring)
      return opened
    }
    const response = await app.fetch(request, { config, log, store })
    const close = async (): Promise<void> => opened?.close()
    if (!response.body || !response.headers.get('content-type')?.startsWith('text/event-stream')) {
      context.waitUntil(close())
      return response
    }
    const { readable, writable } = new TransformStream()
    context.waitUntil(response.body.pipeTo(writable).then(close, close))
    return new Response(readable, response)
  },
}
