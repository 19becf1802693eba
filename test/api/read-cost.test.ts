import { describe, expect, test, vi } from 'vitest'
import { inLanes, numbered } from '../../bench/figures.ts'
import { allowanceFor, costOf, storeCopy, storeLargeStack } from '../../bench/large-stacks.ts'
import { generateKey, Keyring } from '../../core/crypto/keyring.ts'
import { ROUTES } from '../../functions/app.ts'
import { reseal } from '../../store/maintenance/reseal.ts'
import { snapshot } from '../../store/maintenance/snapshot.ts'
import { Database } from '../../store/redis/database.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { isTooMany } from '../../store/stacks/reservations.ts'
import { completeStatusIndex } from '../../store/status-index.ts'
import { openStore } from '../../store/store.ts'
import { connectAgent } from '../support/agent.ts'
import { keys } from '../support/documents.ts'
import { listen } from '../support/listeners.ts'
import { flagTemplate, rollOut } from '../support/rollouts.ts'
import { fresh } from '../support/servers.ts'
import { sessionOfToken } from '../support/sign-in.ts'
import { QUIET, startStackhand, target } from '../support/stackhand.ts'

// Each large item here is several times the allowance for a small answer, so reading one in vain fails a test.

const SIZE = { resources: 1500, revisions: 8, bytes: 150_000 }
const SMALL_STACKS = 600
const PARAMETERS = ['share', 'a', 'b', 'c']
const LARGE = ['big-a', 'big-b', 'big-c']
/** For an answer about one thing, or a page of one. */
const FEW_COMMANDS = 150

const receiver = await listen((_request, _body, response) => response.end())
const app = await startStackhand({
  targets: { test: target(QUIET), prod: target({ ...QUIET, approval: 'always' }) },
  templates: {
    flag: flagTemplate({
      parameters: Object.fromEntries(PARAMETERS.map((name) => [name, { type: 'text', default: '0' }])),
    }),
  },
  callbacks: { allow: [receiver] },
})
const { store } = app
const { redis } = store.db
const [model, flag] = [fresh(), fresh()]
const largeText = (mark) => numbered(20_000, mark).join(' ')
const largeChange = (stack, rest) => ({
  stack,
  resources: { k: keys({ [`${stack}/a`]: largeText(stack.at(-1)) }) },
  outputs: { text: largeText('o') },
  callback: { url: receiver },
  ...rest,
})

await Promise.all([
  app.apply(model, { k: keys({ [model]: '1' }) }, { target: 'test', outputs: { port: 80 } }),
  app.succeed({ stack: flag, template: 'flag', target: 'test' }),
])
const [plan, awaiting, alsoAwaiting] = await Promise.all([
  app.succeed(largeChange(`${model}-a`, { action: 'plan', target: 'test' })),
  app.run(largeChange(`${model}-b`, { target: 'prod' })),
  app.run(largeChange(`${model}-c`, { target: 'prod' })),
])
await vi.waitFor(async () => expect(await redis.zcard(KEYS.outbox)).toBe(0), 30_000)
// From here on, Redis hears only from the API.
await app.stopWorker()

const rollouts = []
for (const mark of 'abc')
  rollouts.push(
    await rollOut(
      app,
      { template: 'flag', set: Object.fromEntries(PARAMETERS.map((name) => [name, mark.repeat(16_000)])) },
      {},
    ),
  )
const small = await store.stacks.get(model)
const save = (stack, revision?) =>
  store.leases.holding(stack.name, (lease) => store.stacks.save(lease, stack, revision))
await inLanes(numbered(SMALL_STACKS, 'small-'), 100, async (name) => {
  await storeCopy(store, small, { name, owner: name === 'small-599' ? 'owner' : 'other-owner' })
})
for (const name of LARGE) await storeLargeStack(store, model, name, SIZE)
await sessionOfToken(app.url, app.adminToken)
const [approver, owner] = [await app.as('ana', 'admin'), await app.as('owner', 'requester')]
const oneDocument = (SIZE.bytes * 4) / 3

/** Fails if Redis sends more than the answer allows, beyond the `needed` bytes that it is worked out from. */
async function expectCheap(path, { api = approver, status = 200, needed = 0, commands = FEW_COMMANDS } = {}) {
  const cost = await costOf(store, () => api.call('GET', path))
  expect(cost.result.status, cost.result.text.slice(0, 200)).toBe(status)
  expect(cost.bytes, `bytes for ${path}`).toBeLessThan(allowanceFor(cost.result.text.length) + needed)
  expect(cost.commands, `commands for ${path}`).toBeLessThan(commands)
  return cost.result.body
}

describe('every GET route reads about as much as it answers', () => {
  const SUBJECTS = { stacks: LARGE[0], requests: plan.id, rollouts: rollouts[0].id, templates: 'flag' }
  const SPECIAL = {
    '/v1/stacks/:name/compare': { query: { from: 1, to: 1 }, needed: 2 * oneDocument },
    '/v1/stacks/:name/drift/patch': { needed: oneDocument },
  }

  test.each(ROUTES.filter(({ method }) => method === 'get'))('$path', async ({ path, query }) => {
    const { query: given, needed } = SPECIAL[path] ?? {}
    const address = path.replace(/:\w+/, SUBJECTS[path.split('/')[2]])
    const takes = (name) => query?.shape[name] !== undefined
    for (const limit of takes('limit') ? [{}, { limit: 1 }] : [{}]) {
      for (const brief of takes('brief') ? [{}, { brief: true }] : [{}]) {
        const commands = takes('limit') && !limit.limit ? 10 * FEW_COMMANDS : 2 * FEW_COMMANDS
        await expectCheap(`${address}?${new URLSearchParams({ ...given, ...limit, ...brief })}`, { needed, commands })
      }
    }
  })
})

test.each([
  ['/v1/stacks?q=small-599', ['small-599']],
  ['/v1/stacks?owner=owner', ['small-599']],
  ['/v1/stacks?template=flag', [flag]],
  ['/v1/stacks?template=flag&outdated=true', []],
  ['/v1/stacks?target=PRO&partial=true', []],
  ['/v1/stacks?q=big&drift=in_sync', []],
  ['/v1/drift?target=prod', []],
  ['/v1/audit?stack=small-599&event=request.cancelled', ['small-599']],
  ['/v1/audit?q=SMALL-599', ['small-599', 'small-599']],
  ['/v1/audit?event=freeze.*', []],
  ['/v1/audit?since=2999-01-01', []],
  ['/v1/audit?until=2001-01-01', []],
  ['/v1/rollouts?status=failed', []],
  ['/v1/requests?q=nobody', []],
])('the search %s leaves in Redis what does not match', async (path, found) => {
  const { items } = await expectCheap(path, { commands: 3 * SMALL_STACKS })
  expect(items.map(({ name, stack }) => name ?? stack)).toEqual(found)
})

test('so does the list of someone who may read little', async () => {
  const { items } = await expectCheap('/v1/stacks', { api: owner, commands: 3 * SMALL_STACKS })
  expect(items.map(({ name }) => name)).toEqual(['small-599'])
  const requests = await expectCheap('/v1/requests', { api: owner, commands: 3 * SMALL_STACKS })
  expect(requests.items.map(({ stack }) => stack)).toEqual(['small-599'])
})

test('a search for a status looks only at the requests that can have it', async () => {
  const idsOf = async (filter, read = expectCheap, after = '') => {
    const { items, next } = await read(`/v1/requests?brief=true&${filter}${after}`)
    return [...items.map(({ id }) => id), ...(next ? await idsOf(filter, read, `&after=${next}`) : [])]
  }
  const all = await idsOf('limit=200', app.get)
  const open = all.filter((id) => [awaiting.id, alsoAwaiting.id].includes(id))
  for (const filter of ['status=awaiting_approval', 'open=true']) expect(await idsOf(`${filter}&limit=1`)).toEqual(open)
  await approver.call('POST', `/v1/requests/${alsoAwaiting.id}/reject`)
  expect([await idsOf('status=rejected'), await idsOf('status=running')]).toEqual([[alsoAwaiting.id], []])
  expect(await idsOf('status=cancelled&limit=200', app.get)).toEqual(all.slice(0, SMALL_STACKS))

  // As in data of 0.1.0, and after a restore.
  await redis.del(KEYS.requestsEnded('rejected'), KEYS.requestsIndexed)
  expect(await idsOf('status=rejected', app.get)).toEqual([alsoAwaiting.id])
  await completeStatusIndex(store.db)
  expect(await idsOf('status=rejected')).toEqual([alsoAwaiting.id])
})

test('a refusal or a suggestion opens no large item', async () => {
  const unknown = { status: 404, commands: 3 * SMALL_STACKS }
  expect((await expectCheap('/v1/stacks/big-aa', unknown)).error.message).toContain('did you mean "big-a"')
  const hidden = await expectCheap('/v1/stacks/big-a/revisions', { ...unknown, api: owner })
  expect(hidden.error.message).toBe('there is no stack "big-a"')
  expect(await expectCheap(`/v1/requests/${awaiting.id}/choices`)).toMatchObject({ approve: true })
})

test("an agent's search for stacks reads none whole", async () => {
  const { call } = await connectAgent(app.url, app.adminToken)
  const { result, bytes } = await costOf(store, () => call('find_stacks', { query: 'big' }))
  expect(result.split('\n')).toHaveLength(LARGE.length)
  expect(bytes).toBeLessThan(allowanceFor(result.length))
})

test('a brief stack is the whole one without its resources and outputs', async () => {
  for (const name of [LARGE[0], flag]) {
    const whole = await app.get(`/v1/stacks/${name}`)
    const template = whole.template && { ...whole.template, parameters: {} }
    const brief = { ...whole, template, resources: [], outputs: {}, resourceCount: whole.resources.length }
    expect(await app.get(`/v1/stacks/${name}?brief=true`)).toEqual(brief)
    expect((await app.get(`/v1/stacks?q=${name}&brief=true`)).items).toEqual([brief])
  }
})

test.each([
  ['revisions', SIZE.revisions],
  ['drift/history', 4],
])('the pages of %s add up to the whole list', async (list, kept) => {
  const path = `/v1/stacks/big-a/${list}`
  const [all, first] = [await app.get(path), await app.get(`${path}?limit=${kept - 3}`)]
  const rest = await app.get(`${path}?limit=3&after=${first.next}`)
  expect([all.items.length, first.items.length, all.next, rest.next]).toEqual([kept, kept - 3, null, null])
  expect([...first.items, ...rest.items]).toEqual(all.items)
  expect((await app.call('GET', `${path}?limit=0`)).status).toBe(400)
})

test('/metrics opens only the stacks that have changed, or all after a change of the rules', async () => {
  const stacks = async () => {
    const { text } = await app.call('GET', '/metrics')
    const lines = text.matchAll(/^stackhand_stacks\{target="test",drift="(\w+)"\} ([1-9]\d*)$/gm)
    return Object.fromEntries([...lines].map(([, drift, count]) => [drift, Number(count)]))
  }
  // A schedule counts as a watch, though no worker runs, for the stacks that have been checked lately.
  expect(await stacks()).toEqual({ in_sync: 2, drifted: 3, not_watched: SMALL_STACKS })
  const big = await store.stacks.get('big-c')
  await save({ ...big, settings: { drift: false } })
  const { result, bytes } = await costOf(store, stacks)
  expect(result).toEqual({ in_sync: 2, drifted: 2, not_watched: SMALL_STACKS + 1 })
  expect(bytes).toBeLessThan(allowanceFor(0))
  await app.reloadServer({ targets: { other: target(QUIET) } })
  expect(await stacks()).toEqual({ not_watched: SMALL_STACKS + 5 })
  await app.reloadServer({})
})

test('a backup takes a pruned audit log in short steps, and keeps its positions', async () => {
  const lines = await redis.lrange(KEYS.audit, 0, -1)
  const rows = []
  for await (const [row] of snapshot(redis)) {
    if (row?.[1] !== KEYS.audit && row?.[1] !== KEYS.auditDropped) continue
    // Pruning overtakes the backup after its first step.
    if (rows.push(row) === 1) await redis.multi().ltrim(KEYS.audit, 40, -1).set(KEYS.auditDropped, 40).exec()
  }
  expect(rows.pop()).toEqual(['SET', KEYS.auditDropped, '15'])
  expect(rows.flatMap((row) => row.slice(2))).toEqual([...lines.slice(0, 25), ...lines.slice(40)])
})

test('a filter that very many stacks pass gives them in order', async () => {
  const names = numbered(300, 'small-').sort()
  await inLanes(names, 100, async (name) => {
    await save({ ...(await store.stacks.get(name)), expiresAt: new Date(Date.now() + 86_400_000).toISOString() })
    const seen = await store.drift.snapshot(name)
    await store.drift.write(seen, { state: { ...seen.state, status: 'drifted' } })
  })
  for (const filter of ['drift=drifted', 'expires=2d']) {
    const { items } = await expectCheap(`/v1/stacks?${filter}&brief=true&limit=5`)
    expect(items.map(({ name }) => name)).toEqual([...LARGE, ...names].slice(0, 5))
    const last = await app.get(`/v1/stacks?${filter}&after=${names.at(-2)}`)
    expect(last).toMatchObject({ items: [{ name: names.at(-1) }], next: null })
  }
})

test("an owner's stacks are counted by an index, which is made if it is missing", async () => {
  const isAtLimit = () => Promise.all([1, 2].map((most) => isTooMany(store.db, 'another', 'owner', most)))
  expect(await isAtLimit()).toEqual([true, false])
  await redis.del(KEYS.owned)
  expect(await isAtLimit()).toEqual([true, false])
  expect((await costOf(store, isAtLimit)).commands).toBeLessThan(20)
  const stack = await store.stacks.get('small-599')
  await save({ ...stack, owner: 'owner-2' })
  expect(await isAtLimit()).toEqual([false, false])
})

describe('briefs', () => {
  const paths = ['?brief=true', '/outputs', '/revisions'].map((rest) => `/v1/stacks/big-b${rest}`)
  const answers = (read = app.get) => paths.reduce(async (all, path) => [...(await all), await read(path)], [])

  test('that are missing, as in data of 0.1.0, are made by the first reader', async () => {
    const [before, sessions] = [await answers(), await app.get('/v1/sessions')]
    await redis.del(KEYS.briefs('big-b'), KEYS.revisionBriefs('stk_big-b'), KEYS.sessions)
    expect(await answers()).toEqual(before)
    expect(await answers(expectCheap)).toEqual(before)
    for (const read of [app.get, expectCheap])
      expect((await read('/v1/sessions')).items.map(({ id }) => id)).toEqual([sessions.items[0].id])
  })

  test('do not outlive the record or the drift state that they were made from', async () => {
    const stored = [KEYS.stack('big-b'), KEYS.drift('big-b')]
    const [before, older, seen] = [await answers(), await redis.mget(stored), await store.drift.snapshot('big-b')]
    await store.drift.write(seen, { state: { ...seen.state, status: 'unknown' } })
    await save({ ...seen.stack, owner: 'owner', outputs: { values: { port: 81 }, secrets: [] } })
    expect(await answers(owner.get)).toMatchObject([{ drift: { status: 'unknown' } }, { port: 81 }, { next: null }])
    await redis.mset(stored[0], older[0], stored[1], older[1])
    expect(await answers(owner.get)).toMatchObject(Array(3).fill({ error: { code: 'not_found' } }))
    expect(await answers()).toEqual(before)
  })

  test('go with their revision and their stack', async () => {
    const stack = await store.stacks.get('big-c')
    await store.leases.holding('big-c', async (lease) => {
      await store.stacks.keepLatestRevisions(lease, stack, 2)
      expect((await redis.hkeys(KEYS.revisionBriefs(stack.id))).sort()).toEqual(['7', '8'])
      await store.stacks.remove(lease, stack)
    })
    expect(await redis.exists(KEYS.briefs('big-c'), KEYS.revisionBriefs(stack.id))).toBe(0)
    expect(await redis.hexists(KEYS.census, 'big-c')).toBe(0)
  })

  test('open with a new key after a rotation', async () => {
    // They would only make it slow.
    await redis.del([
      ...(await redis.keys('*small-*')),
      ...(await redis.keys(KEYS.request('*'))),
      ...(await redis.keys(KEYS.events('*'))),
    ])
    const key = generateKey()
    const read = async ({ stacks, revisions, rollouts: all }) => [
      await stacks.brief('big-a'),
      await revisions.briefs({ id: 'stk_big-a' }, [1]),
      await all.brief(rollouts[0].id),
    ]
    const before = await read(store)
    await reseal(new Database(redis, new Keyring(`${key},${app.env.STACKHAND_KEY}`)))
    expect(await read(openStore(redis, new Keyring(key)))).toEqual(before)
  })
})
