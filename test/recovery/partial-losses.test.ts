import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test, vi } from 'vitest'
import { KEYS } from '../../store/redis/keys.ts'
import { FileBackend } from '../../workers/state/file-backend.ts'
import { keys, prefix } from '../support/documents.ts'
import { startProxy } from '../support/listeners.ts'
import { copyOfRedis } from '../support/redis-copy.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

// Redis loses something under a running worker, and no connection breaks.

const proxy = await startProxy(consul.address)
const app = await startStackhand({
  targets: { test: target({ consul: { address: proxy.address } }) },
  limits: { lease: '3s' },
})
const { redis } = app.store.db
const only = (stack, name) => ({ stack, resources: { k: keys({ [`${stack}/${name}`]: '1' }) } })
const theftOf = (path) => ({ stack: fresh(), resources: { k: keys({ [path]: 'stolen' }, { import: path }) } })
const compareAll = () => app.succeed({ ...only(fresh(), 'a'), action: 'plan' })

async function expectProtected(path) {
  expect((await app.run(theftOf(path))).error?.code).toBe('claimed')
  expect(await kv.get(path)).toBe('1')
}

/** Gives the function that puts these keys back, and leaves all others as they are. */
async function copyOf(names) {
  const dumps = await Promise.all(names.map((name) => redis.dumpBuffer(name)))
  return () =>
    redis.multi(names.flatMap((name, at) => (dumps[at] ? [['restore', name, 0, dumps[at], 'REPLACE']] : []))).exec()
}

test('a stack that is lost just after a slow listing keeps its objects', async () => {
  const s = fresh()
  const { versions } = FileBackend.prototype
  const slow = vi.spyOn(FileBackend.prototype, 'versions').mockImplementation(function (only) {
    return sleep(700).then(() => versions.call(this, only))
  })
  onTestFinished(() => slow.mockRestore())
  const putBack = await copyOfRedis(redis)
  while (slow.mock.calls.length === 0) await compareAll()
  await app.succeed(only(s, 'a'))
  await putBack()
  await expectProtected(`${s}/a`)
})

test('a stack whose run was under way in the copy keeps its objects', async () => {
  const s = fresh()
  const read = proxy.hold(new RegExp(s), 'before')
  const { id } = await app.submit(only(s, 'a'))
  await read.reached
  const putBack = await copyOfRedis(redis)
  read.release()
  await app.settled(id)
  await putBack()
  await expectProtected(`${s}/a`)
  expect((await app.settled(id)).status).toBe('succeeded')
})

test.each([
  ['its claims', (claims) => redis.multi().hdel(KEYS.claims, claims).zrem(KEYS.claimOrder, claims).exec()],
  ['the order of all claims', () => redis.del(KEYS.claimOrder)],
])('a stack keeps its objects when Redis loses only %s', async (_, lose) => {
  const s = fresh()
  await app.apply(s, { p: prefix(`${s}/`, { a: '1' }) })
  await compareAll()
  await lose(await app.store.claims.keysOf(await app.store.stacks.get(s)))
  await expectProtected(`${s}/a`)
  await app.destroy(s)
  await app.apply(fresh(), only(s, 'a').resources)
})

test('a stack keeps its objects when only the claims go back, to as many as there are', async () => {
  const s = fresh()
  await app.succeed(only(s, 'a'))
  const putBack = await copyOf([KEYS.claims, KEYS.claimOrder])
  await app.succeed(only(s, 'b'))
  await compareAll()
  await putBack()
  await expectProtected(`${s}/b`)
  await app.destroy(s)
  await app.apply(fresh(), only(s, 'a').resources)
})

test('a request is not run again when the copy is put over keys that are newer', async () => {
  const s = fresh()
  await app.stopWorker()
  const { id } = await app.submit(only(s, 'a'))
  const putBack = await copyOf([
    KEYS.request(id),
    KEYS.events(id),
    KEYS.stackQueue(s),
    KEYS.stackQueues,
    KEYS.deadlines,
  ])
  await app.restartWorker()
  await app.succeed(only(s, 'b'))
  await putBack()
  expect(await app.settled(id)).toMatchObject({ status: 'expired', error: { code: 'superseded' } })
  expect(await kv.under(`${s}/`)).toEqual({ b: '1' })
})

test('a stack whose revisions are lost goes on with the one in its state', async () => {
  const s = fresh()
  await app.succeed(only(s, 'a'))
  await redis.del(KEYS.revisions((await app.store.stacks.get(s)).id))
  expect((await app.check(s)).changes).toEqual([])
  await app.cli(['rebuild'])
  expect((await app.get(`/v1/stacks/${s}/revisions`)).items).toMatchObject([{ number: 1 }])
})

test('a reader is not given the outputs of an older copy', async () => {
  const [upstream, s] = [fresh(), fresh()]
  const publish = (v) => app.succeed({ ...only(upstream, 'a'), outputs: { v } })
  const ref = { type: 'pulumi:pulumi:StackReference', properties: { name: upstream } }
  const read = () => app.apply(s, { ref, k: keys({ [`${s}/a`]: '${ref.outputs.v}' }) })
  await publish('old')
  const putBack = await copyOf([KEYS.stack(upstream)])
  await publish('new')
  await read()
  await putBack()
  await read()
  expect(await kv.get(`${s}/a`)).toBe('new')
})
