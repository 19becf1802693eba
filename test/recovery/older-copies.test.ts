import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { FileBackend } from '../../workers/state/file-backend.ts'
import { job, jobFile, keys, prefix, token } from '../support/documents.ts'
import { startProxy } from '../support/listeners.ts'
import { copyOfRedis } from '../support/redis-copy.ts'
import { consul, fresh, kv, nomad } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

const proxy = await startProxy(consul.address)
const app = await startStackhand({
  targets: { test: target({ consul: { address: proxy.address } }) },
  policy: [{ name: 'review', when: "plan.changes.exists(c, c.name == 'reviewed')", approvals: { count: 1 } }],
  limits: { lease: '3s' },
})
const { redis } = app.store.db
const approver = await app.as('approver', 'approver')
const only = (stack, name, resource = 'k') => ({
  stack,
  resources: { [resource]: keys({ [`${stack}/${name}`]: '1' }) },
})
const theftOf = (path) => ({ stack: fresh(), resources: { k: keys({ [path]: 'stolen' }, { import: path }) } })
const superseded = { status: 'expired', error: { code: 'superseded' }, changes: [] }
const ended = async ({ id }) => {
  await expect.poll(async () => (await app.record(id)).finishedAt).not.toBeNull()
  return app.record(id)
}

describe('Redis comes back from a copy in which requests still wait', () => {
  const names = ['known', 'new', 'both', 'alone', 'destroyed', 'gone', 'remade', 'awaiting', 'frozen']
  const s = Object.fromEntries(names.map((name) => [name, fresh(name)]))
  const first = {}
  let second = null

  test('none of them writes anything', async () => {
    await Promise.all(['known', 'destroyed', 'remade', 'frozen'].map((name) => app.succeed(only(s[name], 'old'))))
    first.awaiting = await app.run(only(s.awaiting, 'a', 'reviewed'))
    const freeze = (await app.call('POST', '/v1/freezes', { stack: s.frozen, reason: 'a test' })).body
    first.frozen = await app.submit(only(s.frozen, 'a'))
    await expect.poll(async () => (await app.record(first.frozen.id)).waiting?.reason).toBe('frozen')
    await app.stopWorker()
    for (const name of ['known', 'new', 'both', 'alone', 'destroyed', 'gone'])
      first[name] = await app.submit(only(s[name], 'a'))
    first.remade = await app.submit({ stack: s.remade, action: 'destroy' })
    second = await app.submit(only(s.both, 'b'))
    const putBack = await copyOfRedis(redis)

    await app.restartWorker()
    await app.call('POST', `/v1/freezes/${freeze.id}/lift`)
    await approver.call('POST', `/v1/requests/${first.awaiting.id}/approve`, { plan: first.awaiting.plan })
    await Promise.all([
      ...['known', 'new', 'remade', 'frozen'].map((name) => app.succeed(only(s[name], 'b'))),
      app.apply(s.awaiting, { ...only(s.awaiting, 'a', 'reviewed').resources, ...only(s.awaiting, 'b').resources }),
      ...['destroyed', 'gone'].map((name) => app.destroy(s[name])),
      ...[first.alone, second].map(ended),
    ])
    await app.stopWorker()
    await putBack()
    proxy.writes.length = 0
    await app.restartWorker()
    for (const request of [...Object.values(first), second]) await ended(request)
    expect(proxy.writes).toEqual([])
  })

  test.each([
    ['known', { b: '1' }],
    ['new', { b: '1' }],
    ['both', { b: '1' }],
    ['remade', { b: '1' }],
    ['frozen', { b: '1' }],
    ['awaiting', { a: '1', b: '1' }],
    ['destroyed', {}],
    ['gone', {}],
  ])('one that a later request has overtaken is superseded: %s', async (name, live) => {
    expect(await app.record(first[name].id)).toMatchObject(superseded)
    expect(await kv.under(`${s[name]}/`)).toEqual(live)
    expect((await app.call('GET', `/v1/stacks/${s[name]}`)).status).toBe(live.b ? 200 : 404)
  })

  test('one that was the last to run succeeds, and new ones run', async () => {
    for (const { id } of [first.alone, second]) expect(await app.record(id)).toMatchObject({ status: 'succeeded' })
    expect((await app.succeed(only(s.known, 'c'))).revision).toBe(4)
    await app.apply(s.gone, only(s.destroyed, 'old').resources)
    expect([await kv.under(`${s.known}/`), await kv.under(`${s.destroyed}/`)]).toEqual([{ c: '1' }, { old: '1' }])
  })
})

test('the journal of a run that was under way in the copy brings nothing back', async () => {
  const s = fresh()
  const resources = (hours) => ({
    t: token({ name: s, expirationTtl: `${hours}h` }),
    k: keys({ [`${s}/a`]: `${hours}` }, { dependsOn: ['t'] }),
  })
  const write = proxy.hold(/^PUT \/v1\/txn/, 'before')
  const running = await app.submit({ stack: s, resources: resources(1) })
  await write.reached
  const putBack = await copyOfRedis(redis)
  write.release()
  await app.apply(s, resources(2))
  await putBack()
  expect(await ended(running)).toMatchObject({ status: 'expired', error: { code: 'superseded' } })
  expect((await app.apply(s, resources(2))).changes).toEqual([])
  expect((await nomad.get('/v1/acl/tokens')).filter(({ Name }) => Name === s)).toHaveLength(1)
})

test('a stack takes back what it left behind after the copy was made, and no other stack can', async () => {
  const [shrunk, destroyed, unknown] = [fresh(), fresh(), fresh()]
  const stopped = (s) => ({ j: job(jobFile(s, { count: 0 }), { detach: true }) })
  await Promise.all([shrunk, destroyed].map((s) => app.apply(s, stopped(s))))
  const putBack = await copyOfRedis(redis)
  await Promise.all([
    app.succeed(only(shrunk, 'a')).then(() => app.succeed(only(shrunk, 'b'))),
    app.destroy(destroyed),
    app.apply(unknown, stopped(unknown)).then(() => app.destroy(unknown)),
  ])
  await putBack()
  const retakes = [shrunk, destroyed, unknown].map(async (s) => {
    expect((await app.fail({ stack: fresh(), resources: stopped(s) })).code).toBe('already_exists')
    await app.apply(s, stopped(s))
    expect((await nomad.get(`/v1/job/${s}`)).Stop).toBe(false)
  })
  await Promise.all(retakes)
})

test('what Redis lacks is taken back before another stack can import or create it', async () => {
  const [missing, grown, giver, taker] = [fresh(), fresh(), fresh(), fresh()]
  await Promise.all([app.succeed(only(grown, 'a')), app.succeed(only(giver, 'a'))])
  const putBack = await copyOfRedis(redis)
  await Promise.all([
    app.apply(missing, { p: prefix(`${missing}/`, { a: '1' }) }),
    app.succeed(only(grown, 'b')),
    app.succeed(only(giver, 'b')).then(() => app.apply(taker, only(giver, 'a').resources)),
  ])
  const before = await app.get(`/v1/stacks/${missing}`)
  await putBack()
  await redis.client('KILL', 'TYPE', 'normal')

  for (const [path, holder] of [
    [`${missing}/a`, missing],
    [`${grown}/b`, grown],
    [`${giver}/a`, taker],
  ]) {
    expect(await app.fail(theftOf(path))).toMatchObject({ code: 'claimed', message: expect.stringContaining(holder) })
  }
  expect((await app.fail({ stack: fresh(), resources: only(missing, 'new').resources })).code).toBe('claimed')
  expect(await app.get(`/v1/stacks/${missing}`)).toMatchObject({ id: before.id, resources: before.resources })
  expect((await app.get(`/v1/audit?stack=${missing}`)).items).toMatchObject([{ event: 'stack.recovered' }])
  expect(app.logs.filter((line) => line.includes(missing)).join()).toContain('Redis was older than the state')
})

test('an old state of a destroyed stack brings it back only by rebuild', async () => {
  const s = fresh()
  await app.succeed(only(s, 'a'))
  const old = app.state(s)
  await app.destroy(s)
  writeFileSync(app.stateFile(s), old)
  expect((await app.fail(only(s, 'b'))).message).toContain("is not the stack's latest")
  await app.restartWorker()
  expect((await app.call('GET', `/v1/stacks/${s}`)).status).toBe(404)
  expect((await app.cli(['rebuild'])).stdout).toContain('1 restored')
  expect((await app.get(`/v1/stacks/${s}`)).revision).toBe(1)
})

describe('the state folder is unmounted', () => {
  const root = join(app.folder, '.stackhand/state')
  function unmount() {
    renameSync(root, `${root}.away`)
    mkdirSync(root)
  }
  function mount() {
    expect(readdirSync(root)).toEqual([])
    renameSync(`${root}.away`, root)
  }
  const waits = ({ id }) => expect.poll(async () => (await app.record(id)).waiting?.message).toContain('not mounted')

  test('requests wait, also one that was under way, and nothing goes to the mount point', async () => {
    const [known, released, begun, s] = [fresh(), fresh(), fresh(), fresh()]
    await Promise.all([known, released].map((stack) => app.succeed(only(stack, 'a'))))
    const write = proxy.hold(/^PUT \/v1\/txn/, 'after')
    const requests = [await app.submit(only(begun, 'a'))]
    await write.reached
    unmount()
    write.release()
    const more = [only(s, 'a'), only(known, 'b'), { stack: released, action: 'release' }]
    for (const request of [...more, { ...only(fresh(), 'a'), action: 'plan' }]) requests.push(await app.submit(request))
    await Promise.all(requests.map(waits))
    expect(await kv.under(`${s}/`)).toEqual({})
    mount()
    for (const request of requests) expect(await ended(request)).toMatchObject({ status: 'succeeded', error: null })
    for (const stack of [known, begun, s]) expect(app.state(stack)).toContain(`${stack}/`)
    expect(existsSync(app.stateFile(released))).toBe(false)
  })

  test('a state is not called lost when the folder comes back just after it was read', async () => {
    const s = fresh()
    await app.succeed(only(s, 'a'))
    const { read } = FileBackend.prototype
    let reads = 0
    // This is what the bare mount point answers.
    const spy = vi.spyOn(FileBackend.prototype, 'read').mockImplementation(async function (stack) {
      return stack === s && reads++ === 0 ? undefined : read.call(this, stack)
    })
    expect((await app.check(s).finally(() => spy.mockRestore())).changes).toEqual([])
  })

  test('no worker starts on the mount point, unless it is told that the state is lost', async () => {
    const id = readFileSync(join(root, '.stackhand-backend'), 'utf8')
    unmount()
    await expect(app.restartWorker()).rejects.toThrow(`is it mounted? If the state is lost for good, write ${id}`)
    expect((await app.cli(['doctor'])).stdout).toMatch(/FAIL State: .* is it mounted/)
    expect(readdirSync(root)).toEqual([])
    rmSync(`${root}.away`, { recursive: true })
    writeFileSync(join(root, '.stackhand-backend'), `${id}\n`)
    await app.restartWorker()
    await app.succeed(only(fresh(), 'a'))
  })
})
