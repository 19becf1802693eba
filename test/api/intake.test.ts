import { expect, test } from 'vitest'
import { hashOf } from '../../store/admin/tokens.ts'
import { KEYS } from '../../store/redis/keys.ts'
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

test('a POST takes five commands, or four if its stack has a job already', async () => {
  await app.submit(change())
  const stack = fresh()
  const post = () => commandsAbout([KEYS.tokens, '"admin"', stack], () => app.submit(change(stack)))
  expect(await post()).toEqual(['hget', 'evalsha', 'evalsha', 'evalsha', 'evalsha'])
  expect(await post()).toEqual(['hget', 'evalsha', 'evalsha', 'evalsha'])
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

test("a token that is in use does not lend its record to another token's hash", async () => {
  await app.submit(change())
  const sealed = await redis.hget(KEYS.tokens, hashOf(app.adminToken))
  await redis.hset(KEYS.tokens, hashOf('sh_other'), sealed)
  const { status, body } = await apiClient(app.url, 'sh_other').call('POST', '/v1/requests', change())
  await redis.hdel(KEYS.tokens, hashOf('sh_other'))
  expect([status, body.id]).toEqual([500, undefined])
})
