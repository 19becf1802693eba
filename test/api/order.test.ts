import { expect, test } from 'vitest'
import { job, jobFile, keys, ops, prefix } from '../support/documents.ts'
import { startProxy } from '../support/listeners.ts'
import { consul, fresh, kv, nomad } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

const proxy = await startProxy(consul.address)
const app = await startStackhand({
  people: { leaver: { roles: ['operator'] } },
  targets: { test: target({ consul: { address: proxy.address }, approval: 'destructive' }) },
})
const approver = await app.as('approver', 'approver')
const change = (s, value) => ({ stack: s, resources: { k: keys({ [`${s}/a`]: value }) } })
const statusOf = async ({ id }) => (await app.get(`/v1/requests/${id}`)).status
const approve = async ({ id, plan }) =>
  (await approver.call('POST', `/v1/requests/${id}/approve`, { plan }, { prefer: 'wait=100' })).body

test('a busy stack queues in order, across workers, while other stacks go on', async () => {
  const [s, other] = [fresh(), fresh()]
  const second = await app.spawnWorker()
  const write = proxy.hold(/^PUT \/v1\/txn/, 'before')
  const sent = []
  for (const value of ['1', '2', '3', '4', '5']) sent.push(await app.submit(change(s, value)))
  await write.reached
  await app.succeed(change(other, 'x'))
  expect(await Promise.all(sent.map(statusOf))).toEqual(['running', 'queued', 'queued', 'queued', 'queued'])
  expect((await app.call('POST', `/v1/requests/${sent[2].id}/cancel`)).body.status).toBe('cancelled')
  write.release()

  const records = await Promise.all(sent.map(({ id }) => app.settled(id)))
  const steps = records.map(({ changes }) => changes[0]?.diff.find(({ path }) => path === 'keys[0].value'))
  expect(steps.map((step) => step && [step.from, step.to])).toEqual([
    [undefined, '1'],
    ['1', '2'],
    undefined,
    ['2', '4'],
    ['4', '5'],
  ])
  expect((await app.get(`/v1/stacks/${s}`)).revision).toBe(4)
  expect((await second.stop()).code).toBe(0)
})

test('ten new stacks at once each get only their own', async () => {
  const stacks = Array.from({ length: 10 }, () => fresh())
  const records = await Promise.all(
    stacks.map((s) => app.succeed({ ...change(s, s), outputs: { v: '${k.keys[0].value}' } })),
  )
  expect(records.map(({ outputs }) => outputs.v)).toEqual(stacks)
  expect(await Promise.all(stacks.map((s) => kv.get(`${s}/a`)))).toEqual(stacks)
  for (const s of stacks) expect(stacks.filter((name) => app.state(s).includes(name))).toEqual([s])
})

test('a no-op, a plan and a check write nothing and make no revision', async () => {
  const s = fresh()
  const planned = await app.succeed({ ...change(s, '1'), action: 'plan' })
  expect((await app.call('GET', `/v1/stacks/${s}`)).status).toBe(404)
  const applied = await app.succeed(change(s, '1'))
  expect([applied.plan, applied.changes]).toEqual([planned.plan, planned.changes])
  const [state, writes] = [app.state(s), proxy.writes.length]
  expect(await app.succeed(change(s, '1'))).toMatchObject({ changes: [], revision: 1 })
  await app.succeed({ ...change(s, '2'), action: 'plan' })
  await app.check(s)
  expect(proxy.writes.slice(writes)).toEqual([])
  expect(app.state(s)).toBe(state)
})

test('cancelling a running request ends its wait and keeps what it made', async () => {
  const s = fresh()
  const file = jobFile(s, { healthyAfter: '4m' })
  const { id } = await app.submit({
    stack: s,
    resources: { j: job(file), later: keys({ [`${s}/a`]: '1' }, { dependsOn: ['${j}'] }) },
  })
  await expect.poll(() => nomad.get(`/v1/job/${s}`)).toBeDefined()
  await app.call('POST', `/v1/requests/${id}/cancel`)
  const record = await app.settled(id)
  expect([record.status, ops(record), await kv.get(`${s}/a`)]).toEqual(['cancelled', ['create j'], undefined])
  await approve(await app.run({ stack: s, action: 'destroy' }))
  expect((await nomad.get(`/v1/job/${s}`)).Stop).toBe(true)
})

test('a request that awaits approval steps aside, and only the approved plan runs', async () => {
  const s = fresh()
  const both = { stack: s, resources: { ...change(s, '1').resources, old: keys({ [`${s}/b`]: '1' }) } }
  await app.succeed(both)
  const waiting = await app.run(change(s, '3'))
  expect([waiting.status, ops(waiting).sort()]).toEqual(['awaiting_approval', ['delete old', 'update k']])
  await app.succeed(both)
  await kv.set(`${s}/a`, '2')

  const again = await approve(waiting)
  const values = async () => [await kv.get(`${s}/a`), await kv.get(`${s}/b`)]
  expect([again.status, await values()]).toEqual(['awaiting_approval', ['2', '1']])
  expect(again.plan).not.toBe(waiting.plan)
  expect([(await approve(again)).status, await values()]).toEqual(['succeeded', ['3', undefined]])
})

test('an approval does not carry over to a new stack of the same name', async () => {
  const s = fresh()
  await app.succeed(change(s, '1'))
  const [first, second] = [
    await app.run({ stack: s, action: 'destroy' }),
    await app.run({ stack: s, action: 'destroy' }),
  ]
  await approve(first)
  await app.succeed(change(s, '1'))
  expect((await approve(second)).error.code).toBe('wrong_status')
  expect(await app.settled(second.id)).toMatchObject({ status: 'expired', error: { code: 'superseded' } })
  expect(await kv.get(`${s}/a`)).toBe('1')
})

test('a job file that differs each time by design can be approved', async () => {
  const s = fresh()
  const request = { stack: s, resources: { j: job(jobFile(s, { count: 0, top: 'meta { run = uuidv4() }' })) } }
  await app.succeed(request)
  const waiting = await app.run(request)
  expect([waiting.status, (await approve(waiting)).status]).toEqual(['awaiting_approval', 'succeeded'])
})

test('deleting a key is destructive, whichever step does it', async () => {
  const s = fresh()
  const [a, b] = [`${s}/a`, `${s}/b`]
  await app.apply(s, { k: keys({ [a]: '1', [b]: '1' }) })
  await app.apply(s, { k: keys({ [a]: '1' }), moved: keys({ [b]: '1' }) })
  await kv.set(`${s}/p/theirs`, 'x')
  const unchanged = { k: keys({ [a]: '1' }), moved: keys({ [b]: '1' }) }
  for (const change of [{ k: keys({}) }, { p: prefix(`${s}/p/`, {}, { import: `${s}/p/` }) }]) {
    expect((await app.run({ stack: s, resources: { ...unchanged, ...change } })).status).toBe('awaiting_approval')
  }
})

test("a worker checks permissions again, in case the API's config is stale", async () => {
  const s = fresh()
  const leaver = await app.as('leaver')
  await leaver.succeed(change(s, '1'))
  await app.restartWorker({ people: {} })
  expect([(await leaver.fail(change(s, '2'))).code, await kv.get(`${s}/a`)]).toEqual(['forbidden', '1'])
})

test('overwriting a manual edit is destructive, and an unanswered approval expires', async () => {
  const s = fresh()
  await app.succeed(change(s, '1'))
  await kv.set(`${s}/a`, 'by hand')
  await app.restartWorker({ limits: { approval: '1ms' } })
  const record = await app.submit(change(s, '1'))
  await expect.poll(() => statusOf(record)).toBe('expired')
  expect(await kv.get(`${s}/a`)).toBe('by hand')
})
