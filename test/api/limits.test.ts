import { describe, expect, test } from 'vitest'
import { limitsSchema, retentionSchema } from '../../core/config/limits.ts'
import { prune } from '../../store/maintenance/prune.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { keys } from '../support/documents.ts'
import { listen } from '../support/listeners.ts'
import { fresh } from '../support/servers.ts'
import { startStackhand } from '../support/stackhand.ts'

const nested = (depth) => (depth === 0 ? 'x' : [nested(depth - 1)])
const many = (s, count) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`k${n}`, keys({ [`${s}/${n}`]: '1' })]))

describe('past a configured limit', async () => {
  const limits = {
    bodyBytes: 2000,
    resources: 2,
    nesting: 8,
    aliasExpansion: 100,
    interpolation: 1000,
    openRequests: 2,
    requestsPerMinute: 8,
  }
  const app = await startStackhand({ limits }, { worker: false })
  const long = 'x'.repeat(600)
  const empty = { stack: 's', resources: {} }

  test.each([
    ['bodyBytes', 413, { ...empty, reason: 'x'.repeat(2000) }],
    ['resources', 422, { stack: 's', Resources: many('s', 3) }],
    ['nesting', 422, { ...empty, variables: { v: nested(8) } }],
    ['aliasExpansion', 422, `stack: s\nresources: {}\nvariables: { a: &a ${long}, b: *a }`],
    ['interpolation', 422, { ...empty, variables: { a: long, b: '${a}${a}' } }],
  ])('of a document, the answer names it: %s', async (name, status, body) => {
    expect(await app.call('POST', '/v1/requests', body)).toMatchObject({
      status,
      body: { error: { message: expect.stringContaining(`limits.${name}`) } },
    })
  })

  test('of open requests, only that caller is refused, until one of its own ends', async () => {
    const [eager, other] = [await app.as('eager', 'operator'), await app.as('other', 'operator')]
    const key = { 'idempotency-key': 'first' }
    const [first] = [await eager.submit(empty, key), await eager.submit(empty)]
    const { status, headers, body } = await eager.call('POST', '/v1/requests', empty)
    expect([status, headers.has('retry-after'), body.error.code]).toEqual([429, true, 'queue_full'])
    expect((await eager.submit(empty, key)).id).toBe(first.id)
    await other.submit(empty)
    await eager.call('POST', `/v1/requests/${first.id}/cancel`)
    await eager.submit(empty)
  })

  test('of requests a minute, only that caller is refused, before its body is parsed', async () => {
    const hasty = await app.as('hasty', 'operator')
    const answers = await Promise.all(Array.from({ length: 9 }, () => hasty.call('POST', '/v1/requests', '{')))
    expect(answers.map(({ status }) => status).sort()).toEqual([...Array(8).fill(422), 429])
    const { headers, body } = answers.find(({ status }) => status === 429)
    expect([body.error.code, headers.get('retry-after')]).toEqual(['rate_limited', expect.stringMatching(/^[1-6]?\d$/)])
    await (await app.as('calm', 'operator')).submit(empty)
  })
})

describe('within the limits', async () => {
  let accepting = true
  const url = await listen((_request, _body, response) => response.writeHead(accepting ? 204 : 500).end())
  const app = await startStackhand({
    limits: { nesting: 100 },
    retention: { revisions: 2 },
    callbacks: { allow: [url], retry: ['1h'] },
  })
  const { db } = app.store
  const forgetAll = retentionSchema.parse({ requests: '1ms', audit: '1ms', leftBehind: '1ms' })

  test('a raised one holds in the worker too', async () => {
    const { outputs } = await app.plan(fresh(), {}, { variables: { v: nested(80) }, outputs: { v: '${v}' } })
    expect(outputs.v).toEqual(nested(80))
  })

  test('the defaults take a stack of 2,000 resources', async () => {
    const s = fresh()
    expect(limitsSchema.parse({}).resources).toBeGreaterThanOrEqual(2000)
    expect((await app.plan(s, many(s, 2000))).changes).toHaveLength(2000)
  })

  test('only the latest revisions are kept', async () => {
    const s = fresh()
    for (const n of [1, 2, 3, 4]) await app.apply(s, {}, { outputs: { n } })
    expect((await db.redis.hkeys(KEYS.revisions((await app.get(`/v1/stacks/${s}`)).id))).sort()).toEqual(['3', '4'])
    await app.destroy(s)
  })

  test('pruning keeps what is young or still open, and does not shift a page of the audit log', async () => {
    const all = async () => [(await app.get('/v1/requests')).items, await app.get('/v1/audit?limit=200')]
    const before = await all()
    await prune(db, retentionSchema.parse({}))
    expect(await all()).toEqual(before)

    accepting = false
    const undelivered = await app.plan(fresh(), {}, { callback: { url } })
    await expect.poll(async () => (await app.record(undelivered.id)).callback.deliveries[0].attempts).toHaveLength(1)
    await app.stopWorker()
    const queued = await app.submit({ stack: fresh(), action: 'plan', resources: {} })
    const { next } = await app.get('/v1/audit?limit=1')
    await db.redis.config('SET', 'maxmemory', '1')
    await prune(db, forgetAll).finally(() => db.redis.config('SET', 'maxmemory', '0'))
    expect((await app.get('/v1/requests')).items.map(({ id }) => id)).toEqual([queued.id, undelivered.id])
    accepting = true
    await app.call('POST', `/v1/requests/${undelivered.id}/redeliver`)
    expect((await app.get(`/v1/audit?after=${next}`)).items.map(({ event }) => event)).not.toContain(
      'callback.redelivered',
    )
  })

  test('once stacks are destroyed and their history has aged, a fixed few keys are left', async () => {
    const s = fresh()
    await app.restartWorker()
    const kept = { type: 'consul:Keys', properties: { keys: [{ path: `${s}/kept`, value: '1' }] } }
    await app.submit({ stack: s, resources: { kept }, callback: { url } }, { 'idempotency-key': s })
    await app.destroy(s)
    expect(await db.redis.hlen(KEYS.leftBehind)).toBe(1)
    await expect.poll(() => db.redis.zcard(KEYS.outbox)).toBe(0)
    await app.restartWorker({ retention: forgetAll })
    async function lasting() {
      const names = await db.redis.keys('*')
      const ttls = await Promise.all(names.map((name) => db.redis.pttl(name)))
      const own = names.filter((_, at) => ttls[at] === -1).map((name) => name.replace('stackhand:', ''))
      // BullMQ caps its stream of events.
      return own.filter((name) => !/^queue:[\w.]+:(meta|events|id|marker)$/.test(name)).sort()
    }
    const fixed =
      'audit-dropped audit-indexed backend compared fence installation metrics requests-indexed sequence tokens workers'
    await expect.poll(lasting).toEqual([...fixed.split(' '), 'turns:changes.test'].sort())
    await expect.poll(async () => (await db.redis.hkeys(KEYS.compared)).sort()).toEqual([':count', ':epoch', ':scans'])
  })
})
