import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { generateKey } from '../../core/crypto/keyring.ts'
import { printable } from '../../core/render/text.ts'
import type { Log } from '../../core/telemetry/log.ts'
import { messageOf, StackhandError } from '../../core/util/errors.ts'
import { isFree } from '../../infra/sandbox/ports.ts'
import { providersNamed } from '../../infra/sandbox/providers.ts'
import { startRedis } from '../../infra/sandbox/redis.ts'
import { startSandbox } from '../../infra/sandbox/sandbox.ts'
import type { Stoppable } from '../../infra/sandbox/server-process.ts'
import { isAlive } from '../../workers/processes.ts'
import { DEV_FILE, readEnvFile } from '../env-file.ts'
import { exampleSettings, makeExamples } from '../examples.ts'
import { watchFiles } from '../file-watcher.ts'
import { generateCallbackSecret, type Local, type LocalSettings, sandboxConfig, startLocal } from '../local.ts'
import { Reloader } from '../reload.ts'
import { type ConfigOption, type Env, type LoadedConfig, loadConfig } from '../settings.ts'
import { paint, print } from '../terminal.ts'
import { untilStopped } from '../until-stopped.ts'

type DevOptions = ConfigOption & { port?: number; allowCallback?: string[]; examples?: boolean; vault?: boolean }

interface Backend extends Stoppable {
  settings: Omit<LocalSettings, 'port' | 'log'>
  /** Worth showing, besides the API's address and token. */
  extras: Env
  /** Fills it with examples, unless `signal` fires first. */
  seed?(local: Local, signal: AbortSignal): Promise<void>
}

const USUAL_PORT = 8700

let isSeeding = false

const log: Log = (level, message, fields = {}) => {
  // The sandbox's Redis keeps nothing on purpose.
  if (fields.setting === 'appendonly') return
  // The examples' twenty lines would push the console's link off the screen.
  if (isSeeding && level === 'info' && String(fields.stack).startsWith('example.')) return
  const details = Object.entries(fields).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${typeof value === 'object' ? JSON.stringify(value) : value}`,
  )
  const time = new Date().toTimeString().slice(0, 8)
  print(printable([time, ...(level === 'info' ? [] : [level]), message, ...details].join(' ')))
}

export async function dev(options: DevOptions): Promise<void> {
  const stopped = untilStopped()
  const reloader = new Reloader()
  const files = watchFiles(reloader.request)
  const load = (): LoadedConfig => loadConfig(options, true, files.add)
  const loaded = options.config ? load() : undefined
  const { settings, extras, seed, stop } = loaded ? await ownCluster(loaded) : await sandboxed(options)
  try {
    const port = options.port ?? ((await isFree(USUAL_PORT)) ? USUAL_PORT : 0)
    const local = await startLocal({ ...settings, port, log })
    const access = { STACKHAND_URL: local.url, STACKHAND_TOKEN: local.token }
    const ownKey = options.config ? {} : { STACKHAND_KEY: settings.key }
    try {
      const apply = ({ config, env }: LoadedConfig): Promise<void> =>
        local.reload({ config, env, callbackSecret: env.STACKHAND_CALLBACK_SECRET })
      if (loaded) reloader.start({ role: 'dev', redisUrl: settings.redisUrl, loaded, load, apply, log })
      mkdirSync(dirname(DEV_FILE), { recursive: true, mode: 0o700 })
      writeFileSync(
        DEV_FILE,
        assignments({ ...access, ...ownKey, STACKHAND_REDIS_URL: settings.redisUrl }).join('\n'),
        { mode: 0o600 },
      )
      print(
        paint('strong', `stackhand is ready at ${local.url}; Ctrl-C stops it`),
        `The console, signed in: ${local.url}/sign-in#token=${local.token}`,
        'Its commands find it from this folder. Elsewhere, and for other tools:',
        ...assignments({ ...access, ...extras }).map((line) => `  export ${line}`),
      )
      const leaving = new AbortController()
      void seed?.(local, leaving.signal)
      await stopped
      leaving.abort()
      print('stopping once any running change has finished or been handed back; Ctrl-C again stops at once')
    } finally {
      if (readEnvFile(DEV_FILE).STACKHAND_URL === local.url) rmSync(DEV_FILE)
      files.close()
      await reloader.close()
      await local.stop()
    }
  } finally {
    await stop()
  }
}

async function sandboxed({ allowCallback = [], examples, vault: withVault }: DevOptions): Promise<Backend> {
  print(`starting Redis, Consul${withVault ? ', Vault' : ''} and Nomad on loopback`)
  const providers = withVault ? await providersNamed('vault', 'consul', 'random', 'tls') : {}
  const sandbox = await startSandbox({ withVault })
  const { folder, redis, nomad, consul, vault, stop } = sandbox
  const callbackSecret = generateCallbackSecret()
  const extras = {
    NOMAD_ADDR: nomad.address,
    NOMAD_TOKEN: nomad.token,
    CONSUL_HTTP_ADDR: consul.address,
    CONSUL_HTTP_TOKEN: consul.token,
    ...(vault && { VAULT_ADDR: vault.address, VAULT_TOKEN: vault.token }),
    ...(allowCallback.length > 0 && { STACKHAND_CALLBACK_SECRET: callbackSecret }),
  }
  const seed: Backend['seed'] = async (local, signal) => {
    isSeeding = true
    await makeExamples(local, consul, signal).then(
      () => print('the example stacks are ready'),
      (error) => void (signal.aborted || log('warn', `the examples are not complete: ${messageOf(error)}`)),
    )
    isSeeding = false
  }
  try {
    const config = sandboxConfig(sandbox, allowCallback, { ...exampleSettings(), providers })
    const settings = { config, folder, redisUrl: redis.url, key: generateKey(), callbackSecret }
    return { settings, extras, seed: examples ? seed : undefined, stop }
  } catch (error) {
    await stop()
    throw error
  }
}

async function ownCluster({ config, folder, env }: LoadedConfig): Promise<Backend> {
  const settings = { config, folder, env, key: env.STACKHAND_KEY, callbackSecret: env.STACKHAND_CALLBACK_SECRET }
  const data = join(folder, '.stackhand/redis')
  const unlock = lock(data)
  const redis = await startRedis(data, { persistent: true })
  return { settings: { ...settings, redisUrl: redis.url }, extras: {}, stop: () => redis.stop().then(unlock) }
}

/** Two Redis servers on one folder would each overwrite the other's records. */
function lock(folder: string): () => void {
  const file = join(folder, 'dev.pid')
  const other = existsSync(file) ? Number(readFileSync(file, 'utf8')) : 0
  if (other > 0 && isAlive(other)) {
    const message = `"stackhand dev" already runs with this config, as process ${other}; if it does not, delete ${file}`
    throw new StackhandError('invalid_config', message)
  }
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  writeFileSync(file, String(process.pid))
  return () => rmSync(file, { force: true })
}

function assignments(env: Env): string[] {
  return Object.entries(env).map(([name, value]) => `${name}=${value}`)
}
