import { renameSync, writeFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { generateKey } from '../../core/crypto/keyring.ts'
import { freePort } from '../../infra/sandbox/ports.ts'
import { job, jobFile, keys, namespace, ops, prefix, token } from '../support/documents.ts'
import { haltingAt } from '../support/halting.ts'
import { startProxy } from '../support/listeners.ts'
import { familyOf, stillAlive } from '../support/processes.ts'
import { consul, consulToken, fresh, kv, nomad } from '../support/servers.ts'
import { spawnCli, startStackhand, target } from '../support/stackhand.ts'

const [toNomad, toConsul] = [await startProxy(nomad.address), await startProxy(consul.address)]
const targets = (changes = {}) => ({
  test: target({
    approval: changes.approval,
    nomad: { address: toNomad.address, ...changes.nomad },
    consul: { address: toConsul.address, ...changes.consul },
  }),
})
const app = await startStackhand({ targets: targets(), limits: { lease: '4s' } }, { worker: false })
const tokensNamed = async (name) => (await nomad.get('/v1/acl/tokens')).filter(({ Name }) => Name === name)

describe('a worker that is killed', () => {
  /** Sends a request to a worker of its own, and kills that worker once the held call is reached. */
  async function killedAt(hold, request, send = () => app.submit(request)) {
    await app.stopWorker()
    const worker = await app.spawnWorker()
    const { id } = await send()
    await hold.reached
    const family = Object.values(familyOf(worker.child.pid)).flat()
    await worker.stop('SIGKILL')
    hold.drop()
    expect(family).toHaveLength(2)
    await expect.poll(() => stillAlive(family)).toEqual([])
    return id
  }

  test('after a create whose ID the server picked leaves one object, tracked', async () => {
    const s = fresh()
    const theirs = await nomad.put('/v1/acl/token', { Name: s, Type: 'client', Policies: ['any'] })
    const id = await killedAt(toNomad.hold(/^PUT \/v1\/acl\/token$/, 'after'), {
      stack: s,
      resources: { t: token({ name: s }) },
    })
    await app.restartWorker()
    expect(await app.settled(id)).toMatchObject({
      status: 'succeeded',
      attempts: [{ number: 1 }, { number: 2 }],
      changes: [{ op: 'create', name: 't' }],
    })
    expect(await tokensNamed(s)).toHaveLength(2)
    await app.destroy(s)
    expect((await tokensNamed(s)).map(({ AccessorID }) => AccessorID)).toEqual([theirs.AccessorID])
  })

  test('after Nomad took a job is followed by one that sees the deployment through', async () => {
    const s = fresh()
    const request = {
      stack: s,
      resources: { j: job(jobFile(s, { healthyAfter: '10s' })) },
      outputs: { status: '${j.deploymentStatus}' },
    }
    const id = await killedAt(toNomad.hold(/^PUT \/v1\/jobs\?/, 'after'), request)
    await app.restartWorker()
    expect(await app.settled(id)).toMatchObject({ status: 'succeeded', outputs: { status: 'successful' } })
    expect((await nomad.get(`/v1/job/${s}`)).Version).toBe(0)
    await app.destroy(s)
  })

  test('in an approved change is followed by one that finishes it without asking again', async () => {
    const s = fresh()
    await app.restartWorker({ targets: targets({ approval: 'always' }) })
    const resources = { a: keys({ [`${s}/a`]: '1' }), b: keys({ [`${s}/b`]: '1' }, { dependsOn: ['${a}'] }) }
    const { id, plan } = await app.run({ stack: s, resources })
    const approve = async () =>
      (await (await app.as('boss', 'approver')).call('POST', `/v1/requests/${id}/approve`, { plan })).body
    await killedAt(toConsul.hold(/^PUT \/v1\/txn/, 'after'), undefined, approve)
    await app.restartWorker({ targets: targets({ approval: 'always' }) })
    const record = await app.settled(id)
    expect([record.status, ops(record), await kv.under(`${s}/`)]).toEqual([
      'succeeded',
      ['create a', 'create b'],
      { a: '1', b: '1' },
    ])
    await app.restartWorker()
  })

  test('again, while it tidies up after a replacement, leaves the spare half listed once', async () => {
    const s = fresh()
    const named = (name) => ({ n: namespace({ name: `${s}-${name}` }) })
    await app.restartWorker()
    await app.apply(s, named('old'))
    const id = await killedAt(toNomad.hold(/^PUT \/v1\/namespace\//, 'after'), { stack: s, resources: named('new') })
    await app.call('POST', `/v1/requests/${id}/cancel`)
    const next = await app.submit({ stack: s, resources: named('old') })
    await app.cli(['worker'], haltingAt('record stored', 'SIGKILL'))
    await app.restartWorker()
    const record = await app.settled(next.id)
    expect([record.status, ops(record)]).toEqual(['succeeded', ['delete n']])
  })

  test('in a replacement leaves no orphan when the next request wants neither half', async () => {
    const s = fresh()
    await app.restartWorker()
    await app.apply(s, { n: namespace({ name: `${s}-old` }), k: keys({ [`${s}/old`]: '1' }) })
    const resources = { k: keys({ [`${s}/new`]: '1' }), n: namespace({ name: `${s}-new` }, { dependsOn: ['${k}'] }) }
    const id = await killedAt(toNomad.hold(/^PUT \/v1\/namespace\//, 'after'), { stack: s, resources })
    await app.call('POST', `/v1/requests/${id}/cancel`)
    await app.restartWorker()
    expect((await app.settled(id)).status).toBe('cancelled')
    await app.apply(s, { n: namespace({ name: `${s}-old` }) })
    expect((await nomad.get(`/v1/namespaces?prefix=${s}`)).map(({ Name }) => Name)).toEqual([`${s}-old`])
    expect(await kv.under(`${s}/`)).toEqual({})
  })
})

test('a worker that was paused past its lease writes nothing more', async () => {
  const s = fresh()
  await app.stopWorker()
  const sleeper = await app.spawnWorker()
  const chain = (value) => ({
    a: keys({ [`${s}/a`]: value }),
    n: namespace({ name: s, description: value }, { dependsOn: ['${a}'] }),
  })
  const callsSoFar = () => [...toNomad.calls, ...toConsul.calls]
  const write = toConsul.hold(/^PUT \/v1\/txn/, 'after')
  const { id } = await app.submit({ stack: s, resources: chain('stale') })
  await write.reached
  sleeper.child.kill('SIGSTOP')
  write.release()
  await app.restartWorker()
  expect((await app.settled(id)).status).toBe('succeeded')
  await app.apply(s, chain('current'))
  const [state, record, calls] = [app.state(s), await app.get(`/v1/requests/${id}`), callsSoFar()]

  sleeper.child.kill('SIGCONT')
  await sleeper.says('its lease had run out')
  expect([app.state(s), await app.get(`/v1/requests/${id}`), callsSoFar()]).toEqual([state, record, calls])
  expect([await kv.get(`${s}/a`), (await nomad.get(`/v1/namespace/${s}`)).Description]).toEqual(['current', 'current'])
  await sleeper.stop()
})

test('a write that was on its way when its worker lost the lease is stopped by check-and-set', async () => {
  const s = fresh()
  await app.stopWorker()
  const sleeper = await app.spawnWorker()
  const write = toConsul.hold(/^PUT \/v1\/txn/, 'before')
  await app.submit({ stack: s, resources: { k: keys({ [`${s}/a`]: 'stale' }) } })
  await write.reached
  sleeper.child.kill('SIGSTOP')
  await app.restartWorker()
  await app.apply(s, { k: keys({ [`${s}/a`]: 'current' }) })
  write.release()
  sleeper.child.kill('SIGCONT')
  await sleeper.says('its lease had run out')
  expect(await kv.get(`${s}/a`)).toBe('current')
  await sleeper.stop()
})

test('a worker that is paused while Redis confirms its lease does not trust that answer', async () => {
  const s = fresh()
  await app.stopWorker()
  const sleeper = await app.spawnWorker(haltingAt('lease confirmed', 'SIGSTOP'))
  const { id } = await app.submit({ stack: s, resources: { t: token({ name: s }) } })
  await sleeper.says('halting')
  await app.restartWorker()
  expect((await app.settled(id)).status).toBe('succeeded')
  sleeper.child.kill('SIGCONT')
  await sleeper.says('its lease had run out')
  expect(await tokensNamed(s)).toHaveLength(1)
  await sleeper.stop()
})

test('a request on which eight workers have died fails, and the stack goes on', async () => {
  const s = fresh()
  await app.stopWorker()
  const [deadly, next] = [await app.submit({ stack: s, resources: {} }), await app.submit({ stack: s, resources: {} })]
  const beginAndDie = () => app.store.lifecycle.begin(deadly.id, 'doomed', { lease: '1ms', run: '1h' })
  for (let deaths = 0; deaths < 8; deaths++) await expect.poll(beginAndDie).toBeDefined()
  await app.restartWorker()
  expect([await app.settled(deadly.id), await app.settled(next.id)]).toMatchObject([
    { error: { code: 'too_many_attempts' } },
    { status: 'succeeded' },
  ])
})

test('a lost queue job is made again', async () => {
  await app.stopWorker()
  const { id } = await app.submit({ stack: fresh(), resources: {} })
  const { redis } = app.store.db
  await redis.del(await redis.keys('stackhand:queue:*'))
  await app.restartWorker()
  expect((await app.settled(id)).status).toBe('succeeded')
})

describe('a target that fails', () => {
  const stackOf = (s, value) => ({
    stack: s,
    resources: { p: prefix(`${s}/`, { a: value }), n: namespace({ name: s }) },
  })

  test('by being down, refusing the token or being something else changes no state', async () => {
    const s = fresh()
    await app.restartWorker()
    await app.succeed(stackOf(s, '1'))
    const drift = expect.objectContaining({ status: 'unknown' })
    const before = [app.state(s), { ...(await app.get(`/v1/stacks/${s}`)), drift }]
    async function expectFailure(code, words) {
      for (const request of [stackOf(s, '2'), { stack: s, action: 'check' }, { stack: s, action: 'destroy' }]) {
        expect(await app.fail(request)).toMatchObject({ code, message: expect.stringContaining(words) })
      }
      expect([app.state(s), await app.get(`/v1/stacks/${s}`), await kv.get(`${s}/a`)]).toEqual([...before, '1'])
    }
    toNomad.fault = (response) => response.writeHead(404).end('no such site')
    await expectFailure('target_unreachable', 'no such site')
    toNomad.fault = undefined
    await app.restartWorker({ targets: targets({ nomad: { address: `http://127.0.0.1:${await freePort()}` } }) })
    await expectFailure('target_unreachable', 'ECONNREFUSED')
    await app.restartWorker({ targets: targets({ nomad: { secretId: crypto.randomUUID() } }) })
    await expectFailure('target_refused', 'Nomad of target "test" refused the token')
    await app.restartWorker({ targets: targets({ consul: { token: crypto.randomUUID() } }) })
    await expectFailure('target_refused', 'Consul of target "test" refused the token')

    const rotated = await consulToken(`key_prefix "${s}/" { policy = "write" }`)
    await app.restartWorker({ targets: targets({ consul: { token: rotated.SecretID } }) })
    expect((await app.succeed(stackOf(s, '1'))).changes).toEqual([])
    expect((await app.fail({ stack: `${s}-b`, resources: { p: prefix(`${s}-b/`, { a: '1' }) } })).code).toBe(
      'target_refused',
    )
    await app.destroy(s)
    expect(await kv.under(`${s}/`)).toEqual({})
  })

  test('to answer a write that it took is found out later', async () => {
    const s = fresh()
    await app.restartWorker()
    const write = toConsul.hold(/^PUT \/v1\/txn/, 'after')
    const { id } = await app.submit({ stack: s, resources: { k: keys({ [`${s}/a`]: '1' }) } })
    await write.reached
    toConsul.fault = (response) => response.destroy()
    write.drop()
    expect((await app.settled(id)).error.code).toBe('target_unreachable')
    toConsul.fault = undefined
    expect(ops(await app.destroy(s))).toEqual(['delete k'])
    expect(await kv.get(`${s}/a`)).toBeUndefined()
  })
})

describe('a write that fails half-way', () => {
  async function unanswered(request, when) {
    const write = toConsul.hold(/^PUT \/v1\/txn/, when)
    const { id } = await app.submit(request)
    await write.reached
    write.drop()
    expect((await app.settled(id)).error.code).toBe('target_unreachable')
  }

  test('claims no key that it did not write', async () => {
    const s = fresh()
    const first = { k: keys({ [`${s}/a`]: '1' }) }
    await app.apply(s, first)
    await unanswered({ stack: s, resources: { k: keys({ [`${s}/a`]: '1', [`${s}/b`]: '1' }) } }, 'before')
    await kv.set(`${s}/b`, 'theirs')
    await app.apply(s, first)
    await app.destroy(s)
    expect(await kv.under(`${s}/`)).toEqual({ b: 'theirs' })
  })

  test('keeps the batch that it wrote, but not the key that stopped the next', async () => {
    const s = fresh()
    const request = {
      stack: s,
      resources: { k: keys(Object.fromEntries(Array.from({ length: 70 }, (_, n) => [`${s}/${n}`, 'mine']))) },
    }
    const firstBatch = toConsul.hold(/^PUT \/v1\/txn/, 'after', '"cas"')
    const { id } = await app.submit(request)
    await firstBatch.reached
    await kv.set(`${s}/69`, 'theirs')
    firstBatch.release()
    expect((await app.settled(id)).error.code).toBe('conflict')
    expect((await app.fail(request)).code).toBe('already_exists')
    await app.destroy(s)
    expect(await kv.under(`${s}/`)).toEqual({ 69: 'theirs' })
  })

  test('does not lose a key that was on its way to another resource', async () => {
    const s = fresh()
    await app.apply(s, { from: keys({ [`${s}/a`]: '1', [`${s}/b`]: '1' }) })
    const resources = {
      from: keys({ [`${s}/a`]: '1' }),
      broken: { type: 'nomad:AclPolicy', properties: { rulesHcl: '{' }, options: { dependsOn: ['${from}'] } },
      to: keys({ [`${s}/b`]: '1' }, { dependsOn: ['${broken}'] }),
    }
    expect((await app.fail({ stack: s, resources })).resource).toBe('broken')
    await app.destroy(s)
    expect(await kv.under(`${s}/`)).toEqual({})
  })

  test('does not let its secret show in a later diff', async () => {
    const [s, secret] = [fresh(), fresh('secret')]
    const first = { p: prefix(`${s}/`, { a: '1' }) }
    await app.apply(s, first)
    await unanswered({ stack: s, resources: { p: prefix(`${s}/`, { a: '1', b: { 'fn::secret': secret } }) } }, 'after')
    const records = [await app.check(s), await app.apply(s, first)]
    expect(records.map(ops)).toEqual([['update p'], ['update p']])
    expect(JSON.stringify(records)).not.toContain(secret)
  })
})

describe('stored data', () => {
  test('a missing state is an error, not an empty stack', async () => {
    const s = fresh()
    await app.apply(s, { k: keys({ [`${s}/a`]: '1' }) })
    renameSync(app.stateFile(s), `${app.stateFile(s)}.away`)
    expect((await app.fail({ stack: s, action: 'destroy' })).code).toBe('state_unreadable')
    await app.succeed({ stack: s, action: 'release' })
    expect(await kv.get(`${s}/a`)).toBe('1')
  })

  test('an old copy of the state is refused', async () => {
    const s = fresh()
    await app.apply(s, { k: keys({ [`${s}/a`]: '1' }) })
    const old = app.state(s)
    await app.apply(s, { k: keys({ [`${s}/a`]: '1' }), more: keys({ [`${s}/b`]: '1' }) })
    writeFileSync(app.stateFile(s), old)
    expect((await app.fail({ stack: s, action: 'destroy' })).message).toContain("is not the stack's latest")
    expect(await kv.under(`${s}/`)).toEqual({ a: '1', b: '1' })
  })

  test('a damaged state is an error too, and the stack can still be released', async () => {
    const s = fresh()
    await app.apply(s, { k: keys({ [`${s}/a`]: '1' }) })
    writeFileSync(app.stateFile(s), app.state(s).slice(0, 100))
    expect((await app.fail({ stack: s, resources: {} })).code).toBe('state_unreadable')
    await app.succeed({ stack: s, action: 'release' })
    await app.apply(s, { k: keys({ [`${s}/a`]: '1' }, { import: `${s}/a` }) })
  })

  test('a newer format or another key is refused by name', async () => {
    const { id } = await app.apply(fresh(), {})
    await app.store.db.redis.hset(`stackhand:request:${id}`, 'v', '3')
    expect((await app.get(`/v1/requests/${id}`)).error.message).toContain('has format 3')
    const { code, stderr } = await spawnCli(['worker'], { env: { ...app.env, STACKHAND_KEY: generateKey() } }).ended
    expect([code, stderr]).toEqual([1, expect.stringContaining('STACKHAND_KEY is not the key')])
  })

  test('a stack outlives the loss of its records in Redis', async () => {
    const s = fresh()
    const resources = { k: keys({ [`${s}/a`]: '1' }) }
    await (await app.as('founder', 'operator')).apply(s, resources)
    const { id } = await app.get(`/v1/stacks/${s}`)
    const { redis } = app.store.db
    await redis.del([
      ...(await redis.keys('stackhand:stack*')),
      ...(await redis.keys('stackhand:claim*')),
      `stackhand:revisions:${id}`,
    ])
    expect((await app.apply(s, resources)).changes).toEqual([])
    expect(await app.get(`/v1/stacks/${s}`)).toMatchObject({ id, owner: 'founder', revision: 1 })
    expect((await app.fail({ stack: `${s}-b`, resources })).code).toBe('claimed')
  })
})

test('a worker that is told to stop does not wait for ever on a Redis that is gone', async () => {
  const other = await startStackhand({ targets: targets(), limits: { lease: '2s' } }, { worker: false })
  const worker = await other.spawnWorker()
  const [s, write] = [fresh(), toConsul.hold(/^PUT \/v1\/txn/, 'after')]
  await other.submit({ stack: s, resources: { k: keys({ [`${s}/a`]: '1' }) } })
  await write.reached
  await other.redis.stop()
  write.release()
  expect(await worker.stop()).toMatchObject({ code: 1, stderr: expect.stringContaining('Redis has not answered') })
})
