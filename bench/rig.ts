import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { generateCallbackSecret } from '../cli/local.ts'
import { Client } from '../client/client.ts'
import { generateKey, Keyring } from '../core/crypto/keyring.ts'
import { providerSettingsFor, providersNamed } from '../infra/sandbox/providers.ts'
import { type Receiver, startReceiver } from '../infra/sandbox/receiver.ts'
import { startRedis } from '../infra/sandbox/redis.ts'
import { type Sandbox, startSandbox } from '../infra/sandbox/sandbox.ts'
import { callJson, type Stoppable, startServer } from '../infra/sandbox/server-process.ts'
import { COMMAND } from '../infra/toolchain/build.js'
import { toolsFolder } from '../infra/toolchain/ensure.js'
import { connect } from '../store/redis/connection.ts'
import { openStore, type Store } from '../store/store.ts'
import { type Relay, startRelay } from './relay.ts'

/** Real servers for one benchmark, and a stackhand on them as in production: `serve` and `worker` are processes. */
export interface Rig {
  sandbox: Sandbox
  url: string
  token: string
  redisUrl: string
  client: Client
  store: Store
  receiver: Receiver
  /** All of stackhand's calls to Nomad pass it. */
  nomadRelay: Relay
  /** Gives its process ID. */
  startWorker(): Promise<number>
  /** Starts Node, and gives the fields of the first JSON line in its log that holds `ready`. */
  startNode<Fields>(name: string, args: string[], ready: string): Promise<Fields>
  consul<Reply>(path: string, init?: { method: string; body: string }): Promise<Reply>
  /** Has a part stopped with the rig. */
  own<Part extends Stoppable>(part: Part): Part
}

export const FLEET_TEMPLATE = 'flag'

const FLAG = JSON.stringify({
  parameters: { share: { type: 'text', default: '0' } },
  resources: {
    flag: {
      type: 'consul:Keys',
      properties: { keys: [{ path: 'fleet/${stackhand.stack}', value: '${parameters.share}' }] },
    },
  },
})

const NO_LIMIT = Number.MAX_SAFE_INTEGER

/** With `withVault`, the target also has the four Terraform providers that stackhand ships rules for. */
export async function withRig(work: (rig: Rig) => Promise<void>, withVault = false): Promise<void> {
  const parts: Stoppable[] = []
  try {
    await work(
      await startRig(withVault, (part) => {
        parts.unshift(part)
        return part
      }),
    )
  } finally {
    for (const part of parts) await part.stop()
  }
}

async function startRig(withVault: boolean, own: Rig['own']): Promise<Rig> {
  const sandbox = own(await startSandbox({ withVault }))
  const {
    folder,
    consul: { address, token: consulToken },
  } = sandbox
  const redis = own(await startRedis(join(folder, 'durable'), { persistent: true }))
  const [secret, key] = [generateCallbackSecret(), generateKey()]
  const receiver = own(await startReceiver(secret))
  const nomadRelay = own(await startRelay(sandbox.nomad.address))
  const nomad = { address: nomadRelay.address, secretId: sandbox.nomad.token }
  const config = {
    targets: { sandbox: { consul: { address, token: consulToken }, nomad, providers: providerSettingsFor(sandbox) } },
    providers: withVault ? await providersNamed('vault', 'consul', 'random', 'tls') : {},
    templates: { [FLEET_TEMPLATE]: FLAG },
    callbacks: { allow: [receiver.url] },
    limits: { requestsPerMinute: NO_LIMIT, openRequests: NO_LIMIT },
  }
  const file = join(folder, 'stackhand.yaml')
  writeFileSync(file, JSON.stringify(config))
  writeFileSync(
    join(folder, 'stackhand.env'),
    `STACKHAND_REDIS_URL=${redis.url}\nSTACKHAND_KEY=${key}\nSTACKHAND_CALLBACK_SECRET=${secret}\n`,
  )

  const startNode: Rig['startNode'] = async (name, args, ready) => {
    const profile = process.env.PROFILE
      ? ['--cpu-prof', `--cpu-prof-dir=${process.env.PROFILE}`, `--cpu-prof-name=${name}.cpuprofile`]
      : []
    const command = ['env', `STACKHAND_TOOLS=${toolsFolder()}`, process.execPath, ...profile, ...args]
    const fieldsIn = (log: string) => JSON.parse(log.split('\n').find((line) => line.includes(ready)) ?? '')
    return own(
      await startServer(name, join(folder, name), async () => ({ command, ready: async (log) => fieldsIn(log()) })),
    )
  }
  const { url } = await startNode<{ url: string }>(
    'serve',
    [COMMAND, 'serve', '--config', file, '--port', '0'],
    'listening',
  )
  const store = openStore(connect(redis.url), new Keyring(key))
  own({ stop: store.close })
  const token = await store.tokens.create('bench', ['admin'])
  return {
    sandbox,
    url,
    token,
    redisUrl: redis.url,
    client: new Client(url, token),
    store,
    receiver,
    nomadRelay,
    own,
    startNode,
    startWorker: async () =>
      (await startNode<{ pid: number }>('worker', [COMMAND, 'worker', '--config', file], 'worker ready')).pid,
    consul: (path, init) => callJson(address + path, { ...init, headers: { 'x-consul-token': consulToken } }),
  }
}
