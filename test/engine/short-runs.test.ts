// A check and an apply with nothing to change save round trips. These are the promises that they keep all the same.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { StackhandError } from '../../core/util/errors.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { DELIVERY_QUEUE, QUEUE_PREFIX } from '../../store/redis/queue-names.ts'
import { Claims } from '../../store/stacks/claims.ts'
import { LAYOUT } from '../../workers/state/backend.ts'
import { FileBackend } from '../../workers/state/file-backend.ts'
import { keys } from '../support/documents.ts'
import { listen, startProxy } from '../support/listeners.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { QUIET, startStackhand, target } from '../support/stackhand.ts'

const LEASE_MS = 1000
const [received, hanging] = [[], []]
const origin = await listen(({ url }, body, response) => {
  received.push(JSON.parse(body).data.id)
  if (url === '/slow') hanging.push(response)
  else response.writeHead(204).end()
})
const app = await startStackhand({
  targets: { test: target(QUIET) },
  callbacks: { allow: [origin], timeout: '1m' },
  limits: { lease: `${LEASE_MS}ms` },
})
const { redis } = app.store.db
const stack = fresh()
const noOp = { stack, resources: { k: keys({ [`${stack}/a`]: '1' }) } }
const check = { stack, action: 'check' }
await app.succeed(noOp)

const deliveryOf = async ({ id }) => (await app.record(id)).callback.deliveries[0]
const isDelivered = (record) => expect.poll(async () => (await deliveryOf(record)).status).toBe('delivered')

/** Has `around` make the next call of a method. */
function intercept(owner, name, around) {
  const original = owner.prototype[name]
  const spy = vi.spyOn(owner.prototype, name).mockImplementationOnce(function (...args) {
    return around(() => original.apply(this, args))
  })
  onTestFinished(() => spy.mockRestore())
}

test('the worker that ends a request sends its callback, without a job', async () => {
  for (const request of [noOp, check]) await isDelivered(await app.succeed({ ...request, callback: { url: origin } }))
  expect(await redis.exists(`${QUEUE_PREFIX}:${DELIVERY_QUEUE}:id`, KEYS.outbox)).toBe(0)
})

test('a callback that takes longer than a lease is sent once', async () => {
  const record = await app.succeed({ ...check, callback: { url: `${origin}/slow` } })
  const { id, nextAttemptAt } = await deliveryOf(record)
  // By then its first hold has run out, and a sweep has come by.
  const heldUntil = async () => Number(await redis.zscore(KEYS.outbox, id))
  await expect.poll(heldUntil).toBeGreaterThan(Date.parse(nextAttemptAt) + 2 * LEASE_MS + 1200)
  for (const response of hanging) response.writeHead(204).end()
  await isDelivered(record)
  expect(received.filter((one) => one === record.id)).toHaveLength(1)
})

test('a snooze that comes during a check is kept, and so is the finding', async () => {
  intercept(FileBackend, 'read', async (read) => {
    await app.call('POST', `/v1/stacks/${stack}/snooze`, { for: '1h' })
    return read()
  })
  const { createdAt } = await app.succeed(check)
  const { state } = await app.store.drift.snapshot(stack)
  expect(Date.parse(state.snoozedUntil)).toBeGreaterThan(Date.now())
  expect(Date.parse(state.checkedAt)).toBeGreaterThan(Date.parse(createdAt))
})

test('an apply with nothing to change does not end before its claims are stored', async () => {
  intercept(Claims, 'reconcile', () => Promise.reject(new Error('refused')))
  expect((await app.succeed(noOp)).attempts).toHaveLength(2)
})

test('a request whose token was revoked leaves nothing in the state backend', async () => {
  const sender = await app.as('leaver', 'admin')
  await app.stopWorker()
  const { id } = await sender.submit(noOp)
  await app.store.tokens.revoke('leaver')
  await app.restartWorker()
  expect((await app.settled(id)).error).toMatchObject({ code: 'forbidden' })
  expect(readdirSync(join(app.folder, '.stackhand/state/.staging'))).toEqual([])
})

test('an apply with nothing to change does not take the state over, and yet shuts an earlier holder out', async () => {
  const backend = new FileBackend('file://.stackhand/state', app.folder)
  const before = await backend.read(stack)
  const paused = await backend.takeOver({ stack, fence: Date.now() - 60_000 }, async () => {})
  const takeOver = vi.spyOn(FileBackend.prototype, 'takeOver')
  onTestFinished(() => takeOver.mockRestore())
  await app.succeed(noOp)
  expect(takeOver).not.toHaveBeenCalled()
  await expect(paused.publish('stale')).rejects.toMatchObject({ code: 'lease_lost' })
  expect(await backend.read(stack)).toBe(before)
})

test('an apply does not begin if the state cannot be taken over', async () => {
  intercept(FileBackend, 'takeOver', () => Promise.reject(new StackhandError('state_unreadable', 'read-only')))
  const notAfter = new Date(Date.now() + 3_600_000).toISOString()
  const { id, error } = await app.run({ stack, resources: { k: keys({ [`${stack}/a`]: '2' }) }, notAfter })
  expect([error.message, await app.store.requests.hasBegun(id)]).toEqual(['read-only', false])
  expect(await kv.get(`${stack}/a`)).toBe('1')
})

test("an apply with nothing to change does not go by a backend that has taken the real one's place", async () => {
  const file = join(app.folder, '.stackhand/state', LAYOUT.id)
  const id = readFileSync(file)
  writeFileSync(file, 'another')
  const sent = await app.submit(noOp)
  await expect.poll(async () => (await app.record(sent.id)).waiting?.message).toContain('another has taken its place')
  writeFileSync(file, id)
  expect(await app.settled(sent.id)).toMatchObject({ status: 'succeeded' })
})

test('an apply does not begin if an older copy of the state has come back during its plan', async () => {
  const s = fresh()
  const value = (text) => ({ k: keys({ [s]: text }) })
  await app.apply(s, value('1'))
  const older = app.state(s)
  await app.apply(s, value('2'))
  const latest = app.state(s)
  intercept(FileBackend, 'takeOver', (original) => {
    writeFileSync(app.stateFile(s), older)
    return original()
  })
  expect((await app.fail({ stack: s, resources: value('3') })).message).toContain("is not the stack's latest")
  expect([await kv.get(s), app.state(s)]).toEqual(['2', older])
  writeFileSync(app.stateFile(s), latest)
  expect((await app.apply(s, value('3'))).revision).toBe(3)
})

test('a small stack tries its transaction once, and leaves the retries to the single reads', async () => {
  const proxy = await startProxy(consul.address)
  const own = await startStackhand({ targets: { test: target({ consul: { address: proxy.address } }) } })
  const name = fresh()
  const paths = [`${name}/a`, `${name}/b`]
  for (const path of paths) await kv.set(path, '1')
  const resources = {
    k: { type: 'consul:Keys', properties: { keys: paths.map((path, n) => ({ path, name: `n${n}` })) } },
  }
  const faults = [429, 502].map((status) => (response) => response.writeHead(status).end())
  for (const fault of [...faults, (response) => response.destroy()]) {
    proxy.calls.length = 0
    Object.defineProperty(proxy, 'fault', { get: () => proxy.calls.at(-1).startsWith('PUT /v1/txn') && fault })
    await own.plan(name, resources)
    expect(proxy.calls.filter((call) => /\/v1\/(txn|kv)/.test(call)).sort()).toEqual([
      ...paths.map((path) => `GET /v1/kv/${path}?dc=dc1`),
      'PUT /v1/txn?dc=dc1',
    ])
  }
})
