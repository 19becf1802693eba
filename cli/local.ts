import { randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { resolveConfig } from '../core/config/resolve.ts'
import type { Config } from '../core/config/schema.ts'
import { Keyring } from '../core/crypto/keyring.ts'
import type { Log } from '../core/telemetry/log.ts'
import type { Json } from '../core/util/json.ts'
import { startServer } from '../functions/node.ts'
import { providerSettingsFor } from '../infra/sandbox/providers.ts'
import type { Sandbox } from '../infra/sandbox/sandbox.ts'
import { NOMAD_AUTH_PATH } from '../infra/sandbox/vault.ts'
import { ensureProgram, PACKAGE_ROOT } from '../infra/toolchain/ensure.js'
import { Tokens } from '../store/admin/tokens.ts'
import { connect } from '../store/redis/connection.ts'
import { Database } from '../store/redis/database.ts'
import { startReloadableWorker } from '../workers/reloadable.ts'

export interface LocalSettings {
  config: Config
  folder: string
  env?: Record<string, string | undefined>
  redisUrl: string
  key: string | undefined
  callbackSecret: string | undefined
  port: number
  log: Log
}

export interface Local {
  url: string
  /** An admin's. */
  token: string
  /** For making others that have no maker, and so count as other people. */
  tokens: Tokens
  reload(changed: Pick<LocalSettings, 'config' | 'env' | 'callbackSecret'>): Promise<void>
  stop(): Promise<void>
}

const TOKEN_NAME = 'dev'

export function generateCallbackSecret(): string {
  return `whsec_${randomBytes(32).toString('base64')}`
}

export function sandboxConfig(
  { nomad, consul, vault }: Pick<Sandbox, 'nomad' | 'consul' | 'vault'>,
  allow: string[],
  more: { policy?: Json; providers?: Json; templates?: Record<string, Json> } = {},
): Config {
  const sandbox = {
    nomad: { address: nomad.address, secretId: nomad.token },
    consul: { address: consul.address, token: consul.token },
    providers: providerSettingsFor({ vault, consul }),
  }
  const shipped = (name: string, fixed = {}): Json => ({
    source: readFileSync(join(PACKAGE_ROOT, `stacks/templates/${name}.yaml`), 'utf8'),
    fixed: { runtime: 'sandbox', ...fixed },
  })
  const inVault = { team: 'default', secretsMount: 'secret', authPath: NOMAD_AUTH_PATH }
  const templates = {
    preview: shipped('preview'),
    ...(vault && { 'mesh-service': shipped('mesh-service', inVault) }),
    ...more.templates,
  }
  const value: Json = { targets: { sandbox }, callbacks: { allow }, ...more, templates }
  return resolveConfig({ value }, { readFile: () => '', credentials: true })
}

/** The API and a worker in this process, on loopback. */
export async function startLocal({ key, port, ...settings }: LocalSettings): Promise<Local> {
  const keyring = new Keyring(key)
  const server = await startServer({ ...settings, keyring, host: '127.0.0.1', port })
  const redis = connect(settings.redisUrl)
  const tokens = new Tokens(new Database(redis, keyring))
  const stopServer = async (): Promise<void> => {
    await server.stop()
    redis.disconnect()
  }
  try {
    await tokens.revoke(TOKEN_NAME)
    const token = await tokens.create(TOKEN_NAME, ['admin'])
    const worker = await startReloadableWorker({ ...settings, keyring, pulumi: await ensureProgram('pulumi') })
    const stop = async (): Promise<void> => {
      await worker.stop()
      await tokens.revoke(TOKEN_NAME)
      await stopServer()
    }
    // The worker goes first, since only it can refuse.
    const reload: Local['reload'] = (changed) => worker.reload(changed).then(() => server.reload(changed.config))
    return { url: server.url, token, tokens, reload, stop }
  } catch (error) {
    await stopServer()
    throw error
  }
}
