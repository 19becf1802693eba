import { Keyring } from '../../core/crypto/keyring.ts'
import { batchingJsonLog } from '../../core/telemetry/log.ts'
import { startTracing } from '../../core/telemetry/tracing.ts'
import { startServer } from '../../functions/node.ts'
import { compileEarly } from '../compile-early.ts'
import { reloaderOnHangUp } from '../reload.ts'
import { type ConfigOption, loadConfig } from '../settings.ts'
import { untilStopped } from '../until-stopped.ts'

export async function serve(options: ConfigOption & { host: string; port: number }): Promise<void> {
  compileEarly()
  const log = batchingJsonLog()
  const reloader = reloaderOnHangUp()
  const load = () => loadConfig(options, false)
  const loaded = load()
  const { config, env } = loaded
  const redisUrl = env.STACKHAND_REDIS_URL
  const { host, port } = options
  const keyring = new Keyring(env.STACKHAND_KEY)
  const tracing = await startTracing(env, log)
  const server = await startServer({ config, redisUrl, keyring, log, host, port })
  const stopped = untilStopped(['SIGINT', 'SIGTERM'])
  reloader.start({ role: 'API', redisUrl, loaded, load, apply: (next) => server.reload(next.config), log })
  log('info', 'listening', { url: server.url })
  await stopped
  await Promise.all([reloader.close(), server.stop()])
  await tracing.flush()
}
