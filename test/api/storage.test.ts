import { randomBytes } from 'node:crypto'
import { join } from 'node:path'
import { afterEach, describe, expect, test } from 'vitest'
import { generateKey, Keyring } from '../../core/crypto/keyring.ts'
import { earlyPruningOf } from '../../core/lifecycle/storage.ts'
import { startRedis } from '../../infra/sandbox/redis.ts'
import { CHUNK_OVERHEAD } from '../../store/chunks/usage.ts'
import { makeRoom } from '../../store/maintenance/make-room.ts'
import { prune } from '../../store/maintenance/prune.ts'
import { reseal } from '../../store/maintenance/reseal.ts'
import { restoreSnapshot, snapshot } from '../../store/maintenance/snapshot.ts'
import { connect } from '../../store/redis/connection.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { ownKeys, readKey } from '../../store/redis/raw.ts'
import { openStore } from '../../store/store.ts'
import { slackDouble, textOf } from '../doubles/slack.ts'
import { connectAgent } from '../support/agent.ts'
import { keys } from '../support/documents.ts'
import { listen } from '../support/listeners.ts'
import { flagTemplate, rollOut } from '../support/rollouts.ts'
import { fresh, kv } from '../support/servers.ts'
import { afterFile, QUIET, startStackhand, target } from '../support/stackhand.ts'

const [slack, secret, received] = [await slackDouble(), 'a-token-of-some-length', []]
const url = await listen((request, body, response) => {
  received.push({ path: request.url, ...JSON.parse(body) })
  response.writeHead(request.url === '/down' ? 500 : 204).end()
})
const app = await startStackhand({
  targets: { test: target(QUIET) },
  templates: { flag: flagTemplate() },
  callbacks: { allow: [url], retry: ['1h'] },
  notify: ['routed', 'down'].map((name) => ({
    events: ['request.succeeded'],
    actions: ['plan'],
    stacks: [`${name}.*`],
    url: `${url}/${name}`,
  })),
  retention: { revisions: 2 },
  people: { developer: { roles: ['operator'], slack: 'U0DEV' } },
  hooks: { slack: slack.settings, plain: { scheme: 'bearer', secret, role: 'operator', request: 'payload' } },
})
const { db } = app.store

const SIZE = 400_000
const text = (length = SIZE) => randomBytes(length * 0.75).toString('base64')

const usageOf = (name) => app.store.admission.usedBytes({ name })
const forgetRequests = () => prune(db, { ...app.configure({}).config.retention, requests: '1ms' })
const messageAbout = (id, path) => received.find((one) => one.path === path && one.data.id === id)

async function stored() {
  const found = {}
  for await (const key of ownKeys(db.redis)) found[key] = (await readKey(db.redis, key)).values
  return JSON.stringify(found)
}

async function addedBy(work) {
  const before = (await stored()).length
  await work()
  return (await stored()).length - before
}

async function bytesRead(work) {
  const sent = async () => Number(/total_net_output_bytes:(\d+)/.exec(await db.redis.info('stats'))[1])
  const before = await sent()
  await work()
  return (await sent()) - before
}

/** Works out from the keys themselves what the running counts have to be. */
async function expectTrueCounts(redis) {
  const [counts, usage, owners] = [{}, {}, new Map()]
  const add = (totals, name, amount) => Object.assign(totals, { [name]: String(Number(totals[name] ?? 0) + amount) })
  for (const key of await redis.keys(KEYS.references('*'))) {
    for (const { caller, bytes, chunks } of (await redis.hvals(key)).map((note) => JSON.parse(note))) {
      add(usage, caller, bytes)
      for (const id of chunks) add(counts, id, 1) && owners.set(id, caller)
    }
  }
  for (const [id, caller] of owners) add(usage, caller, (await redis.strlen(KEYS.chunk(id))) + CHUNK_OVERHEAD)
  for (const key of [...(await redis.keys(KEYS.request('*'))), ...(await redis.keys(KEYS.rollout('*')))]) {
    const [caller, bytes] = await redis.hmget(key, 'caller', 'bytes')
    add(usage, caller, Number(bytes))
  }
  expect((await redis.keys(KEYS.chunk('*'))).sort()).toEqual([...owners.keys()].map(KEYS.chunk).sort())
  expect([await redis.hgetall(KEYS.chunkCounts), await redis.hgetall(KEYS.usage)]).toEqual([counts, usage])
}
afterEach(() => expectTrueCounts(db.redis))

describe('a large document', () => {
  test('is kept once and encrypted, though its plan, its events and its messages all show it', async () => {
    const [s, value] = [`routed.${fresh()}`, `${text(SIZE / 2)} "quoted" \\ é ${'😀'.repeat(10_000)}${text(SIZE / 2)}`]
    const request = {
      stack: s,
      action: 'plan',
      resources: { k: keys({ [s]: value }) },
      callback: { url: `${url}/own` },
    }
    const records = []
    const plan = async () => records.push(await app.succeed(request))
    expect(await addedBy(plan)).toBeLessThan(2 * SIZE)
    expect(await addedBy(plan)).toBeLessThan(0.5 * SIZE)
    expect(await stored()).not.toContain(value.slice(5000, 5030))

    const { id, changes } = records[1]
    expect(JSON.stringify(changes)).toContain(JSON.stringify(value))
    expect((await app.call('GET', `/v1/requests/${id}/events`)).text).toContain(
      `"plan","changes":${JSON.stringify(changes)}`,
    )
    for (const path of ['/own', '/routed'])
      await expect.poll(() => messageAbout(id, path)?.data.changes).toEqual(changes)

    const first = messageAbout(id, '/own')
    await expect.poll(async () => (await app.record(id)).callback.deliveries[0].status).toBe('delivered')
    received.length = 0
    await app.call('POST', `/v1/requests/${id}/redeliver`)
    await expect.poll(() => messageAbout(id, '/own')).toEqual(first)

    await (await app.as('guesser', 'operator')).plan(s, request.resources)
    expect(await usageOf('guesser'), 'another caller shares nothing with it').toBeGreaterThan(SIZE)
  })

  test('is kept for a retry, is shared by revisions, and goes with the last of them', async () => {
    const [s, big, author] = [fresh(), text(), await app.as('author', 'admin')]
    const request = (small) => ({ stack: s, variables: { big, small }, resources: {}, outputs: { small: '${small}' } })
    await author.succeed({ ...request('1'), action: 'plan' })
    expect(await usageOf('author'), 'a plan gives it up').toBeLessThan(10_000)

    const failed = await author.run({ ...request('1'), ifPlan: 'another' })
    const retried = await author.call('POST', `/v1/requests/${failed.id}/retry`, {}, { prefer: 'wait=60' })
    expect([failed.status, retried.body.status]).toEqual(['failed', 'succeeded'])
    await author.succeed(request('2'))
    await author.succeed({ stack: s, set: { small: '3' } })
    expect(await usageOf('author')).toBeLessThan(2 * SIZE)

    await forgetRequests()
    expect((await author.succeed({ stack: s, action: 'rollback' })).outputs).toEqual({ small: '2' })
    expect(JSON.stringify(await app.get(`/v1/stacks/${s}/document`))).toContain(big)
    for (const n of [4, 5]) await author.apply(s, {}, { outputs: { n } })
    expect(await usageOf('author')).toBeLessThan(20_000)
  })

  test('comes through a backup, a restore and a new key', async () => {
    const [s, big] = [fresh(), text(40_000)]
    const request = { stack: s, variables: { big }, resources: {}, outputs: { big: '${big}' } }
    const { id } = await app.succeed({ ...request, callback: { url: `${url}/own` } })
    const guess = await (await app.as('restored', 'operator')).plan(s, {})
    const later = new Date(Date.now() + 3_600_000).toISOString()
    const held = await app.submit({ ...request, resources: { k: keys({ [s]: big }) }, notBefore: later })
    await expect.poll(async () => (await app.record(held.id)).waiting?.reason).toBe('scheduled')

    const [other, key] = [await startRedis(join(app.folder, 'other')), generateKey()]
    const [both, renewed] = [`${key},${app.env.STACKHAND_KEY}`, key].map((one) =>
      openStore(connect(other.url), new Keyring(one)),
    )
    for (const stop of [other.stop, both.close, renewed.close]) afterFile(stop)
    expect(await restoreSnapshot(both, [app.keyring.id], snapshot(db.redis))).toEqual([held.id])
    await reseal(both.db)

    await expectTrueCounts(renewed.db.redis)
    const expendable = ({ redis }) => redis.zrange(KEYS.expendable('restored'), 0, '-1', 'WITHSCORES')
    expect([await expendable(renewed.db), await expendable(db)]).toEqual(Array(2).fill([guess.id, expect.any(String)]))
    const { outputs, callback } = await renewed.requests.get(id)
    const { body } = await renewed.deliveries.get(callback.deliveries[0].id)
    const revision = await renewed.stacks.revision(await renewed.stacks.get(s))
    const asked = await renewed.requests.body(held.id)
    for (const one of [outputs, JSON.parse(body).data.outputs, revision.document.variables, asked.document.variables])
      expect(one).toEqual({ big })
    await app.call('POST', `/v1/requests/${held.id}/cancel`)
    await app.destroy(s)
  })

  test('is taken from the state if Redis has lost a part of it', async () => {
    const s = fresh()
    await app.apply(s, {}, { variables: { big: text(40_000) } })
    const stack = await app.store.stacks.get(s)
    const [chunk] = JSON.parse(await db.redis.hget(KEYS.references(stack.id), '1')).chunks.map(KEYS.chunk)
    await db.redis.rename(chunk, 'aside')
    expect([await app.store.stacks.revision(stack), (await app.check(s)).changes]).toEqual([undefined, []])
    await db.redis.rename('aside', chunk)
    await app.destroy(s)
  })
})

test('a small revision counts for as long as its request is kept', async () => {
  const [s, modest] = [fresh(), await app.as('modest', 'operator')]
  await modest.apply(s, {}, { variables: { small: text(12_000) } })
  expect(await usageOf('modest')).toBeGreaterThan(12_000)
  await forgetRequests()
  expect(await usageOf('modest')).toBe(0)
})

test('a list reads what it shows, and a page of large plans is short', async () => {
  const [s, big] = [fresh(), text()]
  const request = { variables: { big }, outputs: { four: '${big}'.repeat(4) }, callback: { url: `${url}/own` } }
  const ids = []
  for (const n of [1, 2, 3]) ids.unshift((await app.plan(s, { k: keys({ [s]: `${n}` }) }, request)).id)
  const first = await app.get(`/v1/requests?stack=${s}`)
  const second = await app.get(`/v1/requests?stack=${s}&after=${first.next}`)
  const items = [...first.items, ...second.items]
  expect([first.items.length, second.next, items.map(({ id }) => id)]).toEqual([2, null, ids])
  for (const { outputs } of items) expect(outputs.four === big.repeat(4)).toBe(true)

  await expect.poll(() => db.redis.zcard(KEYS.outbox)).toBe(0)
  const brief = `/v1/requests?stack=${s}&brief=true`
  expect((await app.get(brief)).items).toMatchObject(Array(3).fill({ changes: [{ name: 'k', diff: [] }], outputs: {} }))
  for (const path of [brief, `/v1/requests/${ids[0]}/choices`, `/v1/requests?stack=${s}&status=failed`])
    expect(await bytesRead(() => app.get(path)), path).toBeLessThan(SIZE / 4)
  const { stdout } = await app.cli(['status', '--json'], { STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken })
  expect(ids.filter((id) => !stdout.includes(id))).toEqual([])
})

test('pruning frees it all, but for a message that is still being tried', async () => {
  const { id, outputs } = await app.plan(`down.${fresh()}`, {}, { outputs: { big: text(40_000) } })
  await expect.poll(() => messageAbout(id, '/down')).toBeDefined()
  await expect.poll(() => db.redis.zrangebyscore(KEYS.outbox, Date.now() + 60_000, '+inf')).toHaveLength(1)
  await forgetRequests()
  const [message] = await db.redis.zrange(KEYS.outbox, 0, '-1')
  expect(JSON.parse((await app.store.deliveries.get(message)).body).data.outputs).toEqual(outputs)
  await app.store.deliveries.drop(message)
  await forgetRequests()
  expect(await db.redis.exists(KEYS.usage, KEYS.chunkCounts, KEYS.delivery(message))).toBe(0)
})

test('a request that is pruned while a list reads it is left out', async () => {
  const s = fresh()
  await app.plan(s, {}, { outputs: { big: text(40_000) } })
  const page = await app.store.requests.list({ stack: s, limit: 5, extent: 'details' }, async () => {
    await forgetRequests()
    return true
  })
  expect(page).toEqual({ items: [], next: null })
})

test('a flood of refusals leaves a few audit entries, which count it', async () => {
  const nosy = await app.as('nosy', 'operator')
  const answers = await Promise.all(Array.from({ length: 210 }, () => nosy.call('GET', '/v1/tokens')))
  expect(answers.map(({ status }) => status)).toEqual(Array(210).fill(403))
  const { items } = await app.get('/v1/audit?by=nosy&event=access.denied&limit=500')
  const counts = items.flatMap(({ detail }) => /refusal (\d+) of this hour/.exec(detail)?.[1] ?? [])
  expect([items.length, counts.sort()]).toEqual([101, ['100', '200']])
})

test('large drift counts for the owner, and its history is cut to size', async () => {
  const [s, owner] = [fresh(), await app.as('drifter', 'admin')]
  await owner.apply(s, { k: keys({ [s]: 'wanted' }) })
  const checker = await app.as('checker', 'operator')
  const find = async (value) => {
    await kv.set(s, value)
    await checker.check(s)
    return value
  }
  const history = async () => JSON.stringify((await app.get(`/v1/stacks/${s}/drift/history`)).items)
  const values = []
  for (let n = 0; n < 5; n++) values.push(await find(text(250_000)))
  const kept = await history()
  expect(values.map((value) => kept.includes(value))).toEqual([false, true, true, true, true])
  expect(await usageOf('drifter')).toBeGreaterThan(500_000)
  await expectTrueCounts(db.redis)

  await find('wanted')
  expect(await usageOf('drifter')).toBeLessThan(20_000)
  await owner.destroy(s)
})

describe('near limits.storage', () => {
  const HOUR = 3_600_000
  const pruning = (storage) => earlyPruningOf(app.configure({ limits: { storage } }).config)
  /** In hours from now, by ID. */
  async function expendable(caller) {
    const flat = await db.redis.zrange(KEYS.expendable(caller), 0, '-1', 'WITHSCORES')
    const hours = (at) => Math.round((Number(flat[at + 1]) - Date.now()) / HOUR)
    return Object.fromEntries(flat.flatMap((id, at) => (at % 2 ? [] : [[id, hours(at)]])))
  }
  async function letAge(caller) {
    const ids = Object.keys(await expendable(caller))
    await db.redis.zadd(KEYS.expendable(caller), ...ids.flatMap((id, at) => [at, id]))
  }
  const kept = async (s) => (await app.get(`/v1/requests?stack=${s}`)).items.map(({ id }) => id).reverse()

  test('only what has changed nothing is pruned early, and its key goes with it', async () => {
    const [s, cron] = [fresh(), await app.as('cron', 'admin')]
    const request = { stack: s, resources: { k: keys({ [s]: '1' }) } }
    const keyed = async (body, key) => cron.settled((await cron.submit(body, { 'idempotency-key': key })).id)
    const made = await cron.succeed(request)
    const [check, idle] = [await keyed({ stack: s, action: 'check' }, 'check'), await cron.succeed(request)]
    const idleWithKey = await keyed(request, 'idle')
    const unreported = await cron.succeed({ ...request, action: 'plan', callback: { url: `${url}/down` } })
    const revised = await cron.succeed({ ...request, variables: { unused: 1 } })
    const failed = await cron.run({ ...request, resources: {}, ifPlan: 'another' })
    expect(await expendable('cron')).toEqual({
      [check.id]: 1,
      [idle.id]: 24,
      [unreported.id]: 24,
      [idleWithKey.id]: 168,
    })

    const all = await kept(s)
    const eager = { downToBytes: 0, auditBytesPerDay: 1e6 }
    await makeRoom(db, eager)
    expect(await kept(s), 'none is old enough').toEqual(all)
    await letAge('cron')
    await makeRoom(db, pruning('1GiB'))
    expect(await kept(s), 'there is room').toEqual(all)
    await makeRoom(db, { ...eager, downToBytes: (await usageOf('cron')) - 1 })
    expect(await kept(s), 'one is enough').toEqual(all.filter((id) => id !== check.id))
    await makeRoom(db, { ...eager, auditBytesPerDay: 100 })
    expect(await kept(s), "the day's share of the audit log is spent").toHaveLength(all.length - 1)
    expect(await makeRoom(db, eager)).toEqual(new Map([['cron', 2]]))
    expect(await kept(s)).toEqual([made.id, unreported.id, revised.id, failed.id])

    expect((await app.get(`/v1/audit?request=${check.id}`)).items).toHaveLength(2)
    expect((await keyed({ stack: s, action: 'check' }, 'check')).status).toBe('succeeded')
    for (const message of await db.redis.zrange(KEYS.outbox, 0, '-1')) await app.store.deliveries.drop(message)
    await forgetRequests()
    expect(await expendable('cron')).toEqual({})
  })

  test('checks leave room for a change, and go on once a worker has pruned the old ones', async () => {
    const [s, hourly, limits] = [fresh(), await app.as('hourly', 'admin'), { storage: '100kB' }]
    await hourly.apply(s, {})
    app.reloadServer({ limits })
    const check = () => hourly.call('POST', '/v1/requests', { stack: s, action: 'check' }, { prefer: 'wait=60' })
    let answer = await check()
    while (answer.body.status === 'succeeded') answer = await check()
    expect(answer.body.error.code).toBe('storage_full')
    await hourly.apply(s, { k: keys({ [s]: 'changed' }) })
    expect(await kv.get(s)).toBe('changed')

    await letAge('hourly')
    await app.restartWorker({ limits })
    await expect.poll(() => usageOf('hourly')).toBeLessThanOrEqual(75_000)
    expect((await check()).body.status).toBe('succeeded')
    app.reloadServer({})
  })
})

describe('past limits.storage', () => {
  const plan = (stack = 'any') => ({ stack, action: 'plan', template: 'flag' })
  const FULL = expect.stringMatching(/has [\d.]+MiB .* may have 1kB \(limits\.storage\).*retention\.requests/)

  test('a caller is refused at every door, and keeps what it has and its ways out', async () => {
    const [s, key, ci] = [fresh(), { 'idempotency-key': 'last' }, await app.as('ci', 'admin')]
    await ci.succeed({ stack: s, template: 'flag' })
    const rollout = { stacks: s, set: { share: '1' }, action: 'plan' }
    await rollOut(ci, rollout)
    const waiting = { stack: s, set: { share: '2' }, notBefore: new Date(Date.now() + 3_600_000).toISOString() }
    const last = await ci.submit(waiting, key)
    app.reloadServer({ limits: { storage: '1kB' } })

    const refusal = { status: 429, code: 'storage_full', message: FULL }
    expect(await ci.refused(plan())).toEqual(refusal)
    expect((await ci.call('POST', '/v1/rollouts', rollout)).body.error.message).toEqual(FULL)
    expect(await (await connectAgent(app.url, ci.token)).refused('plan', { request: plan() })).toEqual(FULL)
    const hook = async (stack) => {
      const init = { method: 'POST', body: JSON.stringify(plan(stack)), headers: { authorization: `Bearer ${secret}` } }
      return (await fetch(`${app.url}/hooks/plain`, init)).json()
    }
    await app.settled((await hook('one')).results[0].request)
    expect((await hook('two')).error).toEqual({ code: 'storage_full', message: FULL })
    const check = async () => textOf(await slack.person(app.url, 'U0DEV').type(`check ${s}`))
    await app.settled(/req_\w+/.exec(await check())[0])
    expect(await check()).toContain('limits.storage')

    expect((await ci.submit(waiting, key)).id).toBe(last.id)
    await (await app.as('frugal', 'operator')).succeed(plan())
    await ci.call('POST', `/v1/requests/${last.id}/cancel`)
    expect((await ci.settled(last.id)).status).toBe('cancelled')
    const preview = { stack: s, action: 'plan', planOf: 'destroy' }
    await ci.succeed(preview)
    await ci.destroy(s)
    expect(await kv.get(`${s}/share`)).toBeUndefined()

    await expect.poll(() => db.redis.zcard(KEYS.outbox)).toBe(0)
    await forgetRequests()
    await ci.succeed(plan())
  })

  test('the ways out are no way around it', async () => {
    const [s, eager] = [fresh(), await app.as('eager', 'admin')]
    await eager.apply(s, {})
    const preview = { stack: s, action: 'plan', planOf: 'destroy' }
    const answers = await Promise.all(Array.from({ length: 21 }, () => eager.call('POST', '/v1/requests', preview)))
    expect(answers.map(({ status }) => status).sort()).toEqual([...Array(20).fill(202), 429])
    await Promise.all(answers.flatMap(({ body }) => (body.id ? eager.settled(body.id) : [])))
  })

  test('small requests with large results fail before they begin, once there is twice as much', async () => {
    const [limits, s, greedy] = [{ storage: '20kB' }, fresh(), await app.as('greedy', 'operator')]
    await (await app.as('founder', 'operator')).apply(
      s,
      {},
      { variables: { big: text(40_000), n: '0' }, outputs: { all: '${n}${big}' } },
    )
    await app.stopWorker()
    app.reloadServer({ limits })
    const request = { stack: s, action: 'plan', set: { n: '1' } }
    const sent = [await greedy.submit(request), await greedy.submit(request)]
    await app.restartWorker({ limits })
    expect(await Promise.all(sent.map(({ id }) => greedy.settled(id)))).toMatchObject([
      { status: 'succeeded' },
      { status: 'failed', error: { code: 'storage_full' } },
    ])
  })
})
