import { join } from 'node:path'
import { Client } from '../cli/client.ts'
import { generateCallbackSecret, sandboxConfig, startLocal } from '../cli/local.ts'
import type { Config } from '../core/config/schema.ts'
import { generateKey, Keyring } from '../core/keyring.ts'
import { connect } from '../core/store/connection.ts'
import { openStore, type Store } from '../core/store/store.ts'
import { type Receiver, startReceiver } from '../infra/sandbox/receiver.ts'
import { startRedis } from '../infra/sandbox/redis.ts'
import { type Sandbox, startSandbox } from '../infra/sandbox/sandbox.ts'
import { callJson } from '../infra/sandbox/server-process.ts'

/** Real servers, and a stackhand on them, for one benchmark. */
export interface Rig {
  sandbox: Sandbox
  config: Config
  url: string
  client: Client
  store: Store
  receiver: Receiver
  consul<Reply>(path: string, init?: { method: string; body: string }): Promise<Reply>
}

export async function withRig<Result>(work: (rig: Rig) => Promise<Result>): Promise<Result> {
  const sandbox = await startSandbox()
  // With the append-only file, as in production.
  const redis = await startRedis(join(sandbox.folder, 'durable'), { persistent: true })
  const [callbackSecret, key] = [generateCallbackSecret(), generateKey()]
  const receiver = await startReceiver(callbackSecret)
  const config = sandboxConfig(sandbox, [receiver.url])
  config.limits.requestsPerMinute = Number.MAX_SAFE_INTEGER
  const settings = { config, folder: sandbox.folder, redisUrl: redis.url, callbackSecret }
  const local = await startLocal({ ...settings, key, port: 0, log: () => {} })
  const store = openStore(connect(redis.url), new Keyring(key))
  const { address, token } = sandbox.consul
  const consul: Rig['consul'] = (path, init) =>
    callJson(address + path, { ...init, headers: { 'x-consul-token': token } })
  try {
    return await work({
      sandbox,
      config,
      url: local.url,
      client: new Client(local.url, local.token),
      store,
      receiver,
      consul,
    })
  } finally {
    await store.close()
    for (const part of [local, receiver, redis, sandbox]) await part.stop()
  }
}

/** One resource for each key. */
export function keyResources(values: Record<string, string>): object {
  const declare = (path: string, value: string): object => ({
    type: 'consul:Keys',
    properties: { keys: [{ path, value }] },
  })
  return Object.fromEntries(Object.entries(values).map(([path, value], at) => [`k${at}`, declare(path, value)]))
}
