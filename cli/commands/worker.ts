import { Keyring } from '../../core/keyring.ts'
import { jsonLog as log } from '../../core/log.ts'
import { ensureProgram } from '../../infra/toolchain/ensure.js'
import { startWorker } from '../../workers/worker.ts'
import { type ConfigOption, loadConfig } from '../settings.ts'
import { untilStopped } from '../until-stopped.ts'

export async function worker(options: ConfigOption): Promise<void> {
  const { config, folder, env } = loadConfig(options, true)
  const stopped = untilStopped()
  const running = await startWorker({
    config,
    folder,
    redisUrl: env.STACKHAND_REDIS_URL,
    keyring: new Keyring(env.STACKHAND_KEY),
    callbackSecret: env.STACKHAND_CALLBACK_SECRET,
    pulumi: await ensureProgram('pulumi'),
    log,
  })
  log('info', 'worker ready', { targets: Object.keys(config.targets), pid: process.pid })
  await stopped
  log('info', 'stopping once the running changes have finished')
  const lost = running.redisLost().then(() => {
    log('error', 'stopping now: Redis has not answered for a whole lease, so nothing can be finished')
    process.exit(1)
  })
  await Promise.race([running.stop(), lost])
}
