import { StackhandError } from '../../core/errors.ts'
import { suggest } from '../../core/input/suggest.ts'
import { Keyring } from '../../core/keyring.ts'
import { jsonLog as log } from '../../core/log.ts'
import { ensureProgram } from '../../infra/toolchain/ensure.js'
import { startWorker } from '../../workers/worker.ts'
import { type ConfigOption, loadConfig } from '../settings.ts'
import { untilStopped } from '../until-stopped.ts'

export async function worker(options: ConfigOption & { target?: string[]; drain?: boolean }): Promise<void> {
  const known = Object.keys(loadConfig(options, []).config.targets)
  const names = options.target?.flatMap((name) => name.split(',')) ?? known
  const unknown = names.find((name) => !known.includes(name))
  if (unknown !== undefined) {
    throw new StackhandError('invalid_config', `unknown target "${unknown}"${suggest(unknown, known)}`)
  }
  const { config, folder, env } = loadConfig(options, names)
  const targets = Object.fromEntries(Object.entries(config.targets).filter(([name]) => names.includes(name)))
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
  log('info', 'worker ready', { targets: Object.keys(targets), pid: process.pid })

  const reason = await Promise.race([
    stopped.then(() => `stopping; changes that run for another ${config.limits.shutdown} are handed back`),
    ...(options.drain ? [running.idle().then(() => 'stopping: there is nothing to do')] : []),
    running.unfit,
  ])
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
}
