import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Client } from '../../client/client.ts'
import { generateKey } from '../../core/crypto/keyring.ts'
import type { Log } from '../../core/telemetry/log.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { type Receiver, startReceiver } from '../../infra/sandbox/receiver.ts'
import { type Sandbox, startSandbox } from '../../infra/sandbox/sandbox.ts'
import { callJson, type Stoppable } from '../../infra/sandbox/server-process.ts'
import { PACKAGE_ROOT } from '../../infra/toolchain/ensure.js'
import { generateCallbackSecret, sandboxConfig, startLocal } from '../local.ts'
import { printResult, watch } from '../report.ts'
import { loadRequest } from '../request-file.ts'
import { paint, print } from '../terminal.ts'
import { untilStopped } from '../until-stopped.ts'

const EXAMPLE = join(PACKAGE_ROOT, 'examples/shop.yaml')
const CALLBACK_WAIT_MS = 30_000

const log: Log = (level, message) => {
  if (level === 'error') console.error(message)
}

export async function demo(): Promise<void> {
  const started: Stoppable[] = []
  const stopAll = async (): Promise<void> => {
    for (const part of started.splice(0).reverse()) await part.stop()
  }
  const kept = <Part extends Stoppable>(part: Part): Part => {
    started.push(part)
    return part
  }
  // Only the sandbox, which is first, needs an orderly end: Nomad writes to its folder while it stops its tasks.
  void untilStopped()
    .then(() => started[0]?.stop())
    .finally(() => process.exit(130))
  try {
    heading('Starting Redis, Consul and Nomad (ACLs on), the API, a worker and a callback receiver, all on loopback')
    const sandbox = kept(await startSandbox())
    const callbackSecret = generateCallbackSecret()
    const receiver = kept(await startReceiver(callbackSecret))
    const config = sandboxConfig(sandbox, [receiver.url])
    const settings = { config, folder: sandbox.folder, redisUrl: sandbox.redis.url, callbackSecret }
    const { url, token } = kept(await startLocal({ ...settings, key: generateKey(), port: 0, log }))
    print(`API ${url}, Nomad ${sandbox.nomad.address}, Consul ${sandbox.consul.address}`)
    await tour(new Client(url, token), sandbox, receiver)
  } finally {
    await stopAll()
  }
  heading('Done, and everything is stopped. "stackhand dev", or "npm start" in a checkout, gives you such a sandbox.')
}

async function tour(client: Client, { nomad, consul }: Sandbox, receiver: Receiver): Promise<void> {
  async function post(request: object): Promise<void> {
    const { id } = await client.submit({ ...request, callback: { url: receiver.url } })
    print(paint('quiet', `POST /v1/requests -> 202 Accepted, ${id}`))
    printResult(await watch(client, id))
    const callback = await Promise.race([receiver.callbackFor(id), sleep(CALLBACK_WAIT_MS, undefined, { ref: false })])
    expect(
      callback?.type === 'request.succeeded',
      `the receiver verified the signature of ${callback?.type ?? 'no callback'}`,
    )
  }
  const fromNomad = <Reply>(path: string): Promise<Reply> =>
    callJson(nomad.address + path, { headers: { 'x-nomad-token': nomad.token } })
  const greeting = (init: RequestInit = {}): Promise<Response> =>
    fetch(`${consul.address}/v1/kv/shop/greeting?raw`, { ...init, headers: { 'x-consul-token': consul.token } })
  async function verify(replicas: number, text: string): Promise<void> {
    type Deployment = { TaskGroups: { web: { HealthyAllocs: number } } }
    const healthy = (await fromNomad<Deployment>('/v1/job/web/deployment?namespace=shop')).TaskGroups.web.HealthyAllocs
    expect(healthy === replicas, `Nomad itself says: job "web" has ${healthy} healthy`)
    const stored = await (await greeting()).text()
    expect(stored === text, `Consul itself says: shop/greeting is "${stored}"`)
  }

  heading('1. A webhook asks for examples/shop.yaml')
  await post(loadRequest(EXAMPLE).request)
  await verify(1, 'hello')

  heading('2. The stack changes: a second replica and a new greeting')
  await post(loadRequest(EXAMPLE, { vars: { replicas: '2', greeting: 'welcome' } }).request)
  await verify(2, 'welcome')

  heading('3. Someone edits a key by hand, and a check finds it')
  await greeting({ method: 'PUT', body: 'oops' })
  await post({ stack: 'shop', action: 'check' })

  heading('4. The stack is destroyed')
  await post({ stack: 'shop', action: 'destroy' })
  const namespaces = (await fromNomad<{ Name: string }[]>('/v1/namespaces')).map(({ Name }) => Name)
  expect(!namespaces.includes('shop'), `Nomad itself says: the namespaces are ${namespaces.join(', ')}`)
  const { status } = await greeting()
  expect(status === 404, `Consul itself says: ${status} for shop/greeting`)
}

function heading(text: string): void {
  print('', paint('strong', text))
}

function expect(holds: boolean, observation: string): void {
  if (!holds) throw new StackhandError('internal', `the demo did not go as it should: ${observation}`)
  print(`${paint('added', '✓')} ${observation}`)
}
