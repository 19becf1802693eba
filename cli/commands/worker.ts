import { setFlagsFromString } from 'node:v8'
import { Keyring } from '../../core/crypto/keyring.ts'
import { jsonLog as log } from '../../core/telemetry/log.ts'
import { startTracing } from '../../core/telemetry/tracing.ts'
import { filterValues } from '../../core/util/json.ts'
import { ensureProgram } from '../../infra/toolchain/ensure.js'
import { serveProbes } from '../../workers/probes.ts'
import { startReloadableWorker } from '../../workers/reloadable.ts'
import { compileEarly } from '../compile-early.ts'
import { reloaderOnHangUp } from '../reload.ts'
import { type ConfigOption, type LoadedConfig, loadConfig, pickTarget } from '../settings.ts'
import { untilStopped } from '../until-stopped.ts'

interface Options extends ConfigOption {
  target?: string[]
  drain?: boolean
  host: string
  port?: number
}

type Problem = () => Promise<string | undefined>

/** On a large machine, V8 would let the heap grow to four times what is in use before it collects the garbage. */
const MODEST_HEAP = '--heap-growing-percent=50'

export async function worker(options: Options): Promise<void> {
  setFlagsFromString(MODEST_HEAP)
  compileEarly()
  const readiness: { problem: Problem } = { problem: async () => 'the worker is starting' }
  const { host, port } = options
  const probes = port === undefined ? undefined : await serveProbes(host, port, () => readiness.problem())
  if (probes) log('info', 'serving probes', { host, port: probes.port })
  await runWorker(options, readiness).finally(probes?.close)
}

async function runWorker(options: Options, readiness: { problem: Problem }): Promise<void> {
  const reloader = reloaderOnHangUp()
  const named = options.target?.flatMap((name) => name.split(','))
  function load(): LoadedConfig {
    const bare = loadConfig(options, []).config
    for (const name of named ?? []) pickTarget(bare, name)
    return loadConfig(options, named ?? Object.keys(bare.targets))
  }
  const settingsOf = ({ config, folder, env }: LoadedConfig) => ({
    config: { ...config, targets: filterValues(config.targets, (_, name) => named?.includes(name) ?? true) },
    allTargets: config.targets,
    folder,
    env,
    callbackSecret: env.STACKHAND_CALLBACK_SECRET,
  })
  const loaded = load()
  const { env } = loaded
  let settings = settingsOf(loaded)
  const tracing = await startTracing(env, log)
  const stopped = untilStopped(['SIGINT', 'SIGTERM'])
  const running = await startReloadableWorker({
    ...settings,
    redisUrl: env.STACKHAND_REDIS_URL,
    keyring: new Keyring(env.STACKHAND_KEY),
    pulumi: await ensureProgram('pulumi'),
    log,
    drains: options.drain,
  })
  readiness.problem = running.problem
  async function apply(next: LoadedConfig): Promise<void> {
    await running.reload(settingsOf(next))
    settings = settingsOf(next)
  }
  reloader.start({ role: 'worker', redisUrl: env.STACKHAND_REDIS_URL, loaded, load, apply, log })
  log('info', 'worker ready', { targets: Object.keys(settings.config.targets), pid: process.pid })

  const reason = await Promise.race([
    stopped.then(() => `stopping; changes that run for another ${settings.config.limits.shutdown} are handed back`),
    ...(options.drain ? [running.idle().then(() => 'stopping: there is nothing to do')] : []),
    running.fatalError,
  ])
  readiness.problem = async () => 'the worker is stopping'
  if (typeof reason === 'string') log('info', reason)
  else {
    log('error', `stopping: ${reason.message}`)
    process.exitCode = 1
  }
  const lost = running.redisLost().then(() => {
    log('error', 'stopping now: Redis has not answered for a whole lease, so nothing can be finished')
    process.exit(1)
  })
  await Promise.race([reloader.close().then(running.stop), lost])
  await tracing.flush()
}
