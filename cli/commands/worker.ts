import { Keyring } from '../../core/crypto/keyring.ts'
import { jsonLog as log } from '../../core/telemetry/log.ts'
import { startTracing } from '../../core/telemetry/tracing.ts'
import { ensureProgram } from '../../infra/toolchain/ensure.js'
import { serveProbes } from '../../workers/probes.ts'
import { startWorker } from '../../workers/worker.ts'
import { type ConfigOption, loadConfig, pickTarget } from '../settings.ts'
import { untilStopped } from '../until-stopped.ts'

interface Options extends ConfigOption {
  target?: string[]
  drain?: boolean
  host: string
  port?: number
}

type Problem = () => Promise<string | undefined>

export async function worker(options: Options): Promise<void> {
  const readiness: { problem: Problem } = { problem: async () => 'the worker is starting' }
  const { host, port } = options
  const probes = port === undefined ? undefined : await serveProbes(host, port, () => readiness.problem())
  if (probes) log('info', 'serving probes', { host, port: probes.port })
  await runWorker(options, readiness).finally(probes?.close)
}

async function runWorker(options: Options, readiness: { problem: Problem }): Promise<void> {
  const bare = loadConfig(options, []).config
  const names = options.target?.flatMap((name) => name.split(',')) ?? Object.keys(bare.targets)
  for (const name of names) pickTarget(bare, name)
  const { config, folder, env } = loadConfig(options, names)
  const targets = Object.fromEntries(Object.entries(config.targets).filter(([name]) => names.includes(name)))
  const tracing = await startTracing(env, log)
  const stopped = untilStopped()
  const running = await startWorker({
    config: { ...config, targets },
    allTargets: config.targets,
    folder,
    env,
    redisUrl: env.STACKHAND_REDIS_URL,
    keyring: new Keyring(env.STACKHAND_KEY),
    callbackSecret: env.STACKHAND_CALLBACK_SECRET,
    pulumi: await ensureProgram('pulumi'),
    log,
    drains: options.drain,
  })
  readiness.problem = running.problem
  log('info', 'worker ready', { targets: Object.keys(targets), pid: process.pid })

  const reason = await Promise.race([
    stopped.then(() => `stopping; changes that run for another ${config.limits.shutdown} are handed back`),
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
  await Promise.race([running.stop(), lost])
  await tracing.flush()
}
