// What requests with a large document leave in Redis, and what listing them reads from it.
import { randomBytes } from 'node:crypto'
import type { Redis } from 'ioredis'
import { print, printTable } from '../cli/terminal.ts'
import { limitsSchema } from '../core/config/limits.ts'
import type { Page } from '../core/model/record.ts'
import { parseBytes } from '../core/util/byte-size.ts'
import { KEYS } from '../store/redis/keys.ts'
import { atMost, numbered } from './figures.ts'
import type { Rig } from './rig.ts'

const [KEYS_IN_DOCUMENT, VALUE_BYTES, PAGE] = [20, 100_000, 50]
const DOCUMENT_BYTES = KEYS_IN_DOCUMENT * VALUE_BYTES

/** Text that repeats nowhere, so that nothing is saved by luck. */
const newValue = (): string => randomBytes(VALUE_BYTES * 0.75).toString('base64')
const newValues = (): string[] => numbered(KEYS_IN_DOCUMENT).map(newValue)
const kilobytes = (bytes: number): string => `${Math.round(bytes / 1000)} kB`

export async function benchStorage(rig: Rig): Promise<void> {
  const { client, receiver, store } = rig
  const { redis } = store.db
  await rig.startWorker()
  const request = (stack: string, values: string[], fields: object = {}): object => {
    const keys = values.map((value, at) => [{ path: `${stack}/${at}`, value }])
    const resources = Object.fromEntries(
      keys.map((one, at) => [`k${at}`, { type: 'consul:Keys', properties: { keys: one } }]),
    )
    return { stack, resources, ...fields }
  }
  const rows = [['KEPT FOR 2 MB', 'THE FIRST', 'OF THE DOCUMENT', 'AGAIN', 'OF THE DOCUMENT', 'THE FIRST, BY KEY']]
  async function measure(title: string, copies: number, status: string, body: () => object): Promise<void> {
    const send = async (): Promise<void> => {
      const record = await (status === 'queued' ? client.submit(body()) : client.run(body()))
      if (record.status !== status) throw new Error(`${title}: ${record.status}, ${record.error?.message}`)
    }
    const [first, again] = [await addedBy(redis, send), await addedBy(redis, send)]
    const [once, twice] = [sum(first), sum(again)]
    const largest = [...first]
      .filter(([, bytes]) => bytes > 20_000)
      .map(([kind, bytes]) => `${kind} ${kilobytes(bytes)}`)
    rows.push([
      title,
      kilobytes(once),
      atMost(once / DOCUMENT_BYTES, copies),
      kilobytes(twice),
      atMost(twice / DOCUMENT_BYTES, 0.1),
      largest.join(', '),
    ])
  }
  const [planned, reported, applied, refused, waiting] = [
    newValues(),
    newValues(),
    newValues(),
    newValues(),
    newValues(),
  ]
  const plan = { action: 'plan' }
  await measure('a plan', 2, 'succeeded', () => request('planned', planned, plan))
  await measure('a plan with a callback', 2, 'succeeded', () =>
    request('reported', reported, { ...plan, callback: { url: receiver.url } }),
  )
  await measure('an apply', 2, 'succeeded', () => request('applied', applied))
  await measure('a no-op', 0.1, 'succeeded', () => request('applied', applied))
  await measure('a check', 0.1, 'succeeded', () => ({ stack: 'applied', action: 'check' }))
  await measure('an apply that changes one key', 0.2, 'succeeded', () =>
    request('applied', applied.with(0, randomBytes(8).toString('hex'))),
  )
  await measure('an apply that fails', 2, 'failed', () => request('refused', refused, { ifPlan: 'another' }))
  const notBefore = new Date(Date.now() + 3_600_000).toISOString()
  await measure('an apply that waits', 2, 'queued', () => request('waiting', waiting, { notBefore }))
  printTable(rows)

  for (const _ of numbered(PAGE)) await client.run(request('planned', planned, plan))
  const lists = [['A LIST OF SUCH PLANS', 'ROWS', 'ANSWER', 'READ FROM REDIS', 'MB READ']]
  for (const [query, goalMb] of [
    ['', 8],
    ['?limit=1', 3],
    ['?brief=true', 0.5],
  ] as const) {
    const before = await sentBy(redis)
    const page = await client.get<Page<unknown>>(`/v1/requests${query}`)
    const read = (await sentBy(redis)) - before
    lists.push([
      `/v1/requests${query}`,
      String(page.items.length),
      kilobytes(JSON.stringify(page).length),
      kilobytes(read),
      atMost(read / 1e6, goalMb),
    ])
  }
  print('')
  printTable(lists)

  const before = await store.admission.usedBytes({ name: 'bench' })
  for (const at of numbered(PAGE)) await client.run(request('small', [at, at, at], plan))
  const each = ((await store.admission.usedBytes({ name: 'bench' })) - before) / PAGE
  const perDay = parseBytes(limitsSchema.parse({}).storage) / each / 30
  print(
    `\nA plan of three small keys counts as ${Math.round(each)} bytes: ${Math.round(perDay)} a day can be kept for 30 days`,
  )
}

const sum = (sizes: Map<string, number>): number => [...sizes.values()].reduce((all, bytes) => all + bytes, 0)

async function sentBy(redis: Redis): Promise<number> {
  return Number(/total_net_output_bytes:(\d+)/.exec(await redis.info('stats'))?.[1])
}

/** By kind of key, once no request is left in a queue. */
async function addedBy(redis: Redis, work: () => Promise<void>): Promise<Map<string, number>> {
  const before = await memoryOf(redis)
  await work()
  while (await redis.exists(KEYS.stackQueues)) await new Promise((resolve) => setTimeout(resolve, 20))
  return new Map([...(await memoryOf(redis))].map(([kind, bytes]) => [kind, bytes - (before.get(kind) ?? 0)]))
}

async function memoryOf(redis: Redis): Promise<Map<string, number>> {
  const sizes = new Map<string, number>()
  const measuring = (await redis.keys('*')).map(async (key) => {
    const [kind = key, bytes] = [key.split(':')[1], await redis.memory('USAGE', key, 'SAMPLES', 0)]
    sizes.set(kind, (sizes.get(kind) ?? 0) + (bytes ?? 0))
  })
  await Promise.all(measuring)
  return sizes
}
