// From POST to verified callback, against the Automation API as its docs use it, on the same resources and servers.
import { availableParallelism, cpus } from 'node:os'
import { join } from 'node:path'
import { Client } from '../cli/client.ts'
import { generateCallbackSecret, sandboxConfig, startLocal } from '../cli/local.ts'
import { print, printTable } from '../cli/terminal.ts'
import { generateKey } from '../core/keyring.ts'
import { startReceiver } from '../infra/sandbox/receiver.ts'
import { startRedis } from '../infra/sandbox/redis.ts'
import { startSandbox } from '../infra/sandbox/sandbox.ts'
import { callJson } from '../infra/sandbox/server-process.ts'
import { Target } from '../workers/targets/target.ts'
import { StockResource, startStockPulumi } from './stock-stack.ts'

const ROUNDS = Number(process.env.ROUNDS ?? 15)
const WARM_UP_ROUNDS = 2
const TYPE = 'consul:index/keys:Keys'
const NAMES = ['a', 'b', 'c']

const sandbox = await startSandbox()
// With the append-only file, as in production.
const redis = await startRedis(join(sandbox.folder, 'durable'), { persistent: true })
const callbackSecret = generateCallbackSecret()
const receiver = await startReceiver(callbackSecret)
const config = sandboxConfig(sandbox, [receiver.url])
const settings = { config, folder: sandbox.folder, redisUrl: redis.url, callbackSecret }
const local = await startLocal({ ...settings, key: generateKey(), port: 0, log: () => {} })
const client = new Client(local.url, local.token)
const target = new Target('sandbox', config.targets.sandbox ?? { approval: 'never' }, sandbox.folder)
const stock = await startStockPulumi(target, join(sandbox.folder, 'stock'), 'benchmark')

const propertiesOf = (path: string, value: string): object => ({ keys: [{ path, value }] })

/** Each sets three keys, one resource a key, and says how many resources changed. */
const SIDES: Record<string, (value: string) => Promise<number>> = {
  async stock(value) {
    const stack = await stock.stack('bench', async () => {
      for (const name of NAMES) new StockResource(TYPE, name, propertiesOf(`stock/${name}`, value))
    })
    return (await stack.up()).summary.resourceChanges?.update ?? 0
  },
  async stackhand(value) {
    const declare = (name: string): object => ({ type: TYPE, properties: propertiesOf(`stackhand/${name}`, value) })
    const resources = Object.fromEntries(NAMES.map((name) => [name, declare(name)]))
    const { id } = await client.submit({ stack: 'bench', resources, callback: { url: receiver.url } })
    const { data } = await receiver.callbackFor(id)
    if (data.error) throw new Error(data.error.message)
    return data.changes.filter(({ op }) => op === 'update').length
  },
}

const CASES = [
  { title: 'three keys change', updates: 3, goal: 5 },
  { title: 'no-op', updates: 0, goal: 40 },
]

async function measure(): Promise<Map<string, number[]>> {
  const times = new Map<string, number[]>()
  for (const apply of Object.values(SIDES)) await apply('first')
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    const value = `round ${round}`
    for (const { title, updates } of CASES) {
      for (const [side, apply] of Object.entries(SIDES)) {
        const started = performance.now()
        const updated = await apply(value)
        const ms = performance.now() - started
        if (updated !== updates || !(await allHold(side, value))) throw new Error(`${side} got "${title}" wrong`)
        if (round >= 0) times.set(side + title, [...(times.get(side + title) ?? []), ms])
      }
    }
  }
  return times
}

async function allHold(prefix: string, value: string): Promise<boolean> {
  const { address, token } = sandbox.consul
  const keys = await callJson<{ Value: string }[]>(`${address}/v1/kv/${prefix}/?recurse`, {
    headers: { 'x-consul-token': token },
  })
  return keys.length === NAMES.length && keys.every(({ Value }) => atob(Value) === value)
}

function spread(times: number[] = []): { median: number; text: string } {
  const sorted = times.toSorted((a, b) => a - b)
  const median = sorted[Math.floor(sorted.length / 2)] ?? Number.NaN
  return { median, text: `${median.toFixed(0)} (${sorted[0]?.toFixed(0)} to ${sorted.at(-1)?.toFixed(0)})` }
}

try {
  print(
    `${ROUNDS} alternating rounds on ${availableParallelism()} cores (${cpus()[0]?.model}), Node ${process.version}`,
  )
  const times = await measure()
  const rows = CASES.map(({ title, goal }) => {
    const [theirs, ours] = [spread(times.get(`stock${title}`)), spread(times.get(`stackhand${title}`))]
    const ratio = theirs.median / ours.median
    if (!(ratio >= goal)) process.exitCode = 1
    return [title, theirs.text, ours.text, `${ratio.toFixed(1)}x`, `${goal}x ${ratio >= goal ? 'met' : 'MISSED'}`]
  })
  printTable([['MEDIAN MS (RANGE)', 'STOCK AUTOMATION API', 'STACKHAND', 'FASTER', 'GOAL'], ...rows])
} finally {
  stock.stop()
  await target.close()
  for (const part of [local, receiver, redis, sandbox]) await part.stop()
}
