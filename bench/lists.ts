// How quickly the console's lists answer in a large fleet, and how much each kind of read takes from Redis.

import { setTimeout as sleep } from 'node:timers/promises'
import { print, printTable } from '../cli/terminal.ts'
import { Client } from '../client/client.ts'
import { firstState } from '../core/model/drift-state.ts'
import type { Page } from '../core/model/record.ts'
import { inLanes, numbered, setting, spread, timed, verdict } from './figures.ts'
import { allowanceFor, costOf, storeCopy, storeLargeStack } from './large-stacks.ts'
import type { Rig } from './rig.ts'
import { keyResources } from './sides.ts'

const COUNT = setting('FLEET', 10_000)
const [ROUNDS, AT_ONCE, GOAL_MS] = [11, 100, 1000]

const LARGE = { resources: 5000, revisions: 50, bytes: 2_000_000 }
const GOAL_HOLD_MS = 50

const nameOf = (at: number): string => `team-${at % 200}.service-${at}`

export async function benchLists(rig: Rig): Promise<void> {
  print(`Storing ${COUNT} stacks, each with a request`)
  const worker = await rig.startWorker()
  await fill(rig)
  const { client: admin, store, url } = rig
  const ownerToken = await store.tokens.create('owner-7', ['requester'])
  const owner = new Client(url, ownerToken)
  const last = `service-${COUNT - 1}`
  const cases: [string, Client, string][] = [
    ['the overview', admin, '/v1/overview'],
    ['the overview, for an owner', owner, '/v1/overview'],
    ['stacks', admin, '/v1/stacks?'],
    ['stacks, a late page', admin, '/v1/stacks?after=team-98'],
    ['stacks, one by name', admin, `/v1/stacks?q=${last}`],
    ['stacks that drifted', admin, '/v1/stacks?drift=drifted'],
    ["stacks, an owner's own", owner, '/v1/stacks?'],
    ['stacks, by a template that none has', admin, '/v1/stacks?template=none'],
    ['requests', admin, '/v1/requests?brief=true'],
    ['requests, the oldest by name', admin, `/v1/requests?brief=true&q=${nameOf(0)}`],
    ['requests, by an action that none has', admin, '/v1/requests?brief=true&action=release'],
    ['requests, for an owner', owner, '/v1/requests?brief=true'],
    ['the audit log', admin, '/v1/audit?'],
    ['the audit log, searched to its end', admin, `/v1/audit?q=${nameOf(0)}`],
  ]
  const rows = []
  for (const [title, client, path] of cases) {
    const read = (): Promise<unknown> => (path.includes('?') ? fullPage(client, path) : client.get(path))
    const [found, times] = [await read(), [] as number[]]
    for (let round = 0; round < ROUNDS; round++) times.push(await timed(read))
    const { median, text } = spread(times)
    rows.push([title, typeof found === 'number' ? String(found) : '', text, verdict('under 1 s', median < GOAL_MS)])
  }
  printTable([['LIST', 'ROWS', 'MEDIAN MS (RANGE)', 'GOAL'], ...rows])

  // Redis counts for all its clients together, so from here on it has only the API.
  process.kill(worker)
  while ((await store.fleet.alive()).length > 0) await sleep(100)
  await benchBytes(rig, ownerToken)
}

async function benchBytes({ url, token: admin, store }: Rig, owner: string): Promise<void> {
  print(
    '',
    `Storing a stack of ${LARGE.resources} resources, with ${LARGE.revisions} revisions of ${LARGE.bytes / 1e6} MB`,
  )
  await storeLargeStack(store, 'model', 'large', LARGE)
  const cases: [title: string, token: string, path: string, status?: number][] = [
    ['its latest revision', admin, '/v1/stacks/large/revisions?limit=1'],
    ['all its revisions', admin, '/v1/stacks/large/revisions'],
    ['its document', admin, '/v1/stacks/large/document'],
    ['its outputs', admin, '/v1/stacks/large/outputs'],
    ['what can be changed in it', admin, '/v1/stacks/large/choices'],
    ['the stack', admin, '/v1/stacks/large'],
    ['its latest drift', admin, '/v1/stacks/large/drift/history?limit=1'],
    ['a misspelling of its name', admin, '/v1/stacks/larg', 404],
    ['a page of stacks, in brief', admin, '/v1/stacks?brief=true'],
    ['stacks, one by name', admin, `/v1/stacks?q=service-${COUNT - 1}`],
    ["stacks, an owner's own", owner, '/v1/stacks'],
    ['requests, for an owner', owner, '/v1/requests?brief=true'],
    ['the overview, in brief', admin, '/v1/overview?brief=true'],
    ['the latest audit entry', admin, '/v1/audit?limit=1'],
    ['the audit log of one stack', admin, `/v1/audit?stack=${nameOf(COUNT - 1)}`],
    ['/metrics, after the first scrape', admin, '/metrics'],
  ]
  const { redis } = store.db
  await redis.config('SET', 'slowlog-log-slower-than', 100, 'slowlog-max-len', 10_000)
  const rows = []
  for (const [title, token, path, status = 200] of cases) {
    const read = async (): Promise<number> => {
      const response = await fetch(url + path, { headers: { authorization: `Bearer ${token}` } })
      if (response.status !== status) throw new Error(`${path} answered ${response.status}`)
      return (await response.text()).length
    }
    await read()
    await redis.slowlog('RESET')
    const { result: answered, bytes } = await costOf(store, read)
    const slow = (await redis.slowlog('GET', -1)) as [id: number, at: number, microseconds: number][]
    const holdMs = Math.max(0, ...slow.map(([, , microseconds]) => microseconds / 1000))
    const goal = verdict(
      `3 answers + 16 KB, ${GOAL_HOLD_MS} ms`,
      bytes < allowanceFor(answered) && holdMs < GOAL_HOLD_MS,
    )
    rows.push([title, ...[answered / 1000, bytes / 1000, holdMs, await timed(read)].map((one) => one.toFixed(1)), goal])
  }
  printTable([['READ', 'ANSWER KB', 'FROM REDIS KB', 'LONGEST COMMAND MS', 'MS', 'GOAL'], ...rows])
}

/** As the console does, it asks on after a short page. Gives the number of rows. */
async function fullPage(client: Client, path: string, wanted = 50, after?: string): Promise<number> {
  const query = new URLSearchParams(path.split('?')[1])
  query.set('limit', String(wanted))
  if (after) query.set('after', after)
  const { items, next } = await client.get<Page<unknown>>(`${path.split('?')[0]}?${query}`)
  return items.length + (next && items.length < wanted ? await fullPage(client, path, wanted - items.length, next) : 0)
}

async function fill({ client, store }: Rig): Promise<void> {
  await client.run({ stack: 'model', resources: keyResources('model', ['1', '2', '3']) })
  const model = await store.stacks.get('model')
  if (!model) throw new Error('the model stack was not made')
  const add = async (at: number): Promise<void> => {
    await storeCopy(store, model, { name: nameOf(at), owner: `owner-${at % 1000}` })
    const sight = await store.drift.snapshot(nameOf(at))
    const status = at % 100 === 0 ? 'drifted' : 'in_sync'
    if (sight) await store.drift.write(sight, { state: { ...firstState(sight.stack.id), status } })
  }
  await inLanes(numbered(COUNT).map(Number), AT_ONCE, add)
}
