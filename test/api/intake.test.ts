import { expect, test } from 'vitest'
import { generateKey, Keyring } from '../../core/crypto/keyring.ts'
import { hashOf } from '../../store/admin/tokens.ts'
import { FORMAT, KEYS } from '../../store/redis/keys.ts'
import { changeQueue, checkQueue } from '../../store/redis/queue-names.ts'
import { Queues } from '../../store/redis/queues.ts'
import { keys } from '../support/documents.ts'
import { fresh } from '../support/servers.ts'
import { afterFile, apiClient, startStackhand } from '../support/stackhand.ts'

const RECEIVER = 'http://127.0.0.1:9/hook'
const app = await startStackhand({ callbacks: { allow: [RECEIVER] } }, { worker: false })
const { redis } = app.store.db
const change = (stack = fresh(), more = {}) => ({ stack, resources: { k: keys({ [stack]: '1' }) }, ...more })
const inHours = (hours) => new Date(Date.now() + hours * 3_600_000).toISOString()
const isWaitedFor = (id) => expect.poll(() => redis.pubsub('NUMSUB', KEYS.events(id))).toEqual([KEYS.events(id), 1])

const monitor = await redis.monitor()
afterFile(() => monitor.disconnect())

/** The commands that clients send during `work` and that hold one of these words, which leaves out the API's clock. */
async function commandsAbout(words, work) {
  const seen = []
  const note = (_time, args, source) => source !== 'lua' && seen.push(args)
  const mark = async (word) => {
    await redis.echo(word)
    await expect.poll(() => seen.findIndex((args) => args[1] === word)).not.toBe(-1)
  }
  monitor.on('monitor', note)
  await mark('before')
  seen.length = 0
  const all = [...words, (await work()).id]
  await mark('after')
  monitor.off('monitor', note)
  return seen.filter((args) => all.some((word) => args.join().includes(word))).map(([name]) => name.toLowerCase())
}

test.each([
  ['a plain change', {}],
  ['a plan', { action: 'plan' }],
  ['a callback and a reason', { callback: { url: `${RECEIVER}?token=hidden` }, reason: 'half a pair: \ud83d' }],
  ['a window', { notBefore: inHours(1), notAfter: inHours(2) }],
  ['broken glass', { breakGlass: true, reason: 'outage' }],
])('the answer to a POST is the record that is stored: %s', async (_name, more) => {
  const { status, text, body } = await app.call('POST', '/v1/requests', change(fresh(), more))
  expect([status, body.status, body.waiting?.reason]).toEqual([202, 'queued', 'no_worker'])
  expect(text).toBe((await app.call('GET', `/v1/requests/${body.id}`)).text)
})

test('a repeat with the same key gets the record as it is by then', async () => {
  const [request, key] = [change(), { 'idempotency-key': fresh() }]
  const { id } = await app.submit(request, key)
  await app.call('POST', `/v1/requests/${id}/cancel`)
  expect(await app.submit(request, key)).toMatchObject({ id, status: 'cancelled' })
})

test('a POST takes two commands, and one more for a token or a stack that has to be asked for alone', async () => {
  await app.submit(change())
  const { stack, resources } = change()
  const sent = (client, body) =>
    commandsAbout([KEYS.tokens, '"admin"', stack], async () => (await client.call('POST', '/v1/requests', body)).body)
  expect(await sent(app, { stack, resources })).toEqual(['evalsha', 'evalsha'])
  expect(await sent(app, `# A check\naction: check\nstack: ${stack}\n`)).toEqual(['evalsha', 'evalsha'])
  expect(await sent(app, { resources, stack })).toEqual(['evalsha', 'evalsha', 'evalsha'])
  expect(await sent(await app.as(fresh(), 'operator'), { stack, resources })).toEqual(['hget', 'evalsha', 'evalsha'])
})

test('a request is held to its own stack, whichever other its text names first', async () => {
  const [known, unknown] = [fresh(), fresh()]
  await app.submit(change(known))
  const check = (first, stack) => `{"reason":"x","x-other":{\n"stack":"${first}"},"stack":"${stack}","action":"check"}`
  expect((await app.call('POST', '/v1/requests', check(known, unknown))).status).toBe(404)
  expect((await app.call('POST', '/v1/requests', check(unknown, known))).body).toMatchObject({ stack: known })
})

test.each([
  ['apply', changeQueue],
  ['check', checkQueue],
])("the job of a new %s is stored as BullMQ's own call would store it", async (action, queueOf) => {
  const stack = fresh()
  const first = await app.submit(change(stack))
  const { target } = first
  const bullmq = new Queues(app.store.db, () => {})
  const queue = bullmq.named(queueOf(target))
  // Only a stack that exists can be checked, so this goes past intake.
  const sender = { principal: { name: 'ann', roles: [] }, channel: 'api' }
  const { id } = await app.store.admission.submit({ stack: fresh(), action, target }, sender, app.configure({}).config)
  const jobId = `${id}-0`
  const stored = async () => {
    const { timestamp, opts, ...fields } = await redis.hgetall(queue.toKey(jobId))
    expect(Math.abs(Date.now() - Number(timestamp))).toBeLessThan(600_000)
    const [score, markers] = [
      await redis.zscore(queue.toKey('prioritized'), jobId),
      await redis.zpopmin(queue.toKey('marker')),
    ]
    const turn = Number(score) % 2 ** 32
    expect(await redis.get(queue.toKey('pc'))).toBe(String(turn))
    return { ...fields, opts: JSON.parse(opts), round: (Number(score) - turn) / 2 ** 32, markers }
  }
  const ours = await stored()
  await redis.multi().del(queue.toKey(jobId)).zrem(queue.toKey('prioritized'), jobId).exec()
  await bullmq.dispatch({ id, target, attempts: 0, delay: 0, onlyChecks: action === 'check' })
  expect(ours).toEqual(await stored())
})

test('a wait hears of the status, and reads no event', async () => {
  const { id } = await app.submit(change())
  const commands = await commandsAbout([], async () => {
    const answer = app.settled(id)
    await isWaitedFor(id)
    await app.call('POST', `/v1/requests/${id}/cancel`)
    expect(await answer).toMatchObject({ status: 'cancelled' })
    return { id }
  })
  const other = await app.submit(change())
  const cancel = async () => (await app.call('POST', `/v1/requests/${other.id}/cancel`)).body
  const listsRead = (names) => names.filter((name) => name === 'lrange').length
  expect(commands).toContain('subscribe')
  expect(listsRead(commands)).toBe(listsRead(await commandsAbout([], cancel)))
})

test('a token that is in use stops at once when another process revokes it, and its wait learns no more', async () => {
  const leaver = await app.as('leaver', 'operator')
  const { id } = await leaver.submit(change())
  const answer = leaver.settled(id)
  await isWaitedFor(id)
  await app.store.tokens.revoke('leaver')
  expect(await leaver.refused(change())).toMatchObject({ status: 401, message: 'the token is unknown or revoked' })
  await app.call('POST', `/v1/requests/${id}/cancel`)
  expect(await answer).toMatchObject({ id, status: 'queued' })
})

test.each([
  ['a change', () => change()],
  ['a repeat', (first) => first],
  ['a document with a mistake', () => ({ stack: fresh(), resources: 1 })],
  ['text that is no YAML', () => '{'],
  ['a check of no stack', () => ({ stack: fresh(), action: 'check' })],
  ['a body that is too large', () => ' '.repeat(app.configure({}).config.limits.bodyBytes + 1)],
  ['what it may not do', () => change(fresh(), { breakGlass: true, reason: 'x' })],
])('a token that was last seen valid learns only that it is revoked, from %s', async (_name, bodyAfter) => {
  const [name, first, key] = [fresh(), change(), { 'idempotency-key': 'first' }]
  const leaver = await app.as(name, 'operator')
  await leaver.submit(first, key)
  await app.store.tokens.revoke(name)
  const traces = () => Promise.all([redis.llen(KEYS.audit), redis.get(KEYS.rate(name))])
  const [before, body] = [await traces(), bodyAfter(first)]
  const { status, text } = await leaver.call('POST', '/v1/requests', body, body === first ? key : {})
  expect([status, text]).toEqual([401, expect.stringContaining('the token is unknown or revoked')])
  expect(await traces()).toEqual(before)
})

test('a token that is in use goes on once it is sealed anew, unless that takes a key which the API lacks', async () => {
  const user = await app.as(fresh(), 'operator')
  await user.submit(change())
  const hash = hashOf(user.token)
  const place = `${KEYS.tokens} ${hash}`
  const text = app.keyring.openText(await redis.hget(KEYS.tokens, hash), place)
  await redis.hset(KEYS.tokens, hash, app.keyring.sealText(text, place))
  await user.submit(change())
  await redis.hset(KEYS.tokens, hash, new Keyring(generateKey()).sealText(text, place))
  const [request, before] = [change(), await redis.zcard(KEYS.requests)]
  const { status } = await user.refused(request)
  await redis.hdel(KEYS.tokens, hash)
  expect([status, await redis.zcard(KEYS.requests)]).toEqual([500, before])
})

test("a repeat gets its answer even if its stack's record has been damaged", async () => {
  const [request, key] = [change(), { 'idempotency-key': fresh() }]
  const { id } = await app.submit(request, key)
  await redis.set(KEYS.stack(request.stack), 'damaged')
  const answers = [
    await app.call('POST', '/v1/requests', request, key),
    await app.call('POST', '/v1/requests', request),
  ]
  await redis.del(KEYS.stack(request.stack))
  expect(answers.map(({ status, body }) => [status, body.id])).toEqual([
    [202, id],
    [500, undefined],
  ])
})

test("a token that is in use does not lend its record to another token's hash", async () => {
  await app.submit(change())
  const sealed = await redis.hget(KEYS.tokens, hashOf(app.adminToken))
  await redis.hset(KEYS.tokens, hashOf('sh_other'), sealed)
  const { status, body } = await apiClient(app.url, 'sh_other').call('POST', '/v1/requests', change())
  await redis.hdel(KEYS.tokens, hashOf('sh_other'))
  expect([status, body.id]).toEqual([500, undefined])
})

test('only a status is taken from an event that is not encrypted', async () => {
  const { id, createdAt: at } = await app.submit(change())
  expect(await app.store.events.all(id)).toEqual([{ type: 'status', status: 'queued', at }])
  await redis.rpush(KEYS.events(id), JSON.stringify({ v: FORMAT, type: 'log', message: 'planted', at }))
  await expect(app.store.events.all(id)).rejects.toThrow()
})
