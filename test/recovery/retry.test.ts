import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, describe, expect, test } from 'vitest'
import { KEYS } from '../../store/redis/keys.ts'
import { job, jobFile, keys, namespace, ops, token } from '../support/documents.ts'
import { startProxy } from '../support/listeners.ts'
import { familyOf, stillAlive } from '../support/processes.ts'
import { consul, fresh, kv, nomad } from '../support/servers.ts'
import { scratchFolder, startStackhand, target } from '../support/stackhand.ts'

const [toNomad, toConsul] = [await startProxy(nomad.address), await startProxy(consul.address)]
const targets = { test: target({ nomad: { address: toNomad.address }, consul: { address: toConsul.address } }) }
const app = await startStackhand({ targets, limits: { lease: '4s' } }, { worker: false })
const tokensNamed = async (name) => (await nomad.get('/v1/acl/tokens')).filter(({ Name }) => Name === name)
const change = (s, value = '1') => ({ stack: s, resources: { k: keys({ [`${s}/a`]: value }) } })
const holdWrite = (when) => toConsul.hold(/^PUT \/v1\/txn/, when)
/** Each write waits for the one before. */
const chain = (s, length) =>
  Object.fromEntries(
    Array.from({ length }, (_, n) => [`k${n}`, keys({ [`${s}/${n}`]: '1' }, { dependsOn: n ? [`k${n - 1}`] : [] })]),
  )

describe('a runner or an engine that dies', () => {
  const TMPDIR = scratchFolder()
  let worker = null
  beforeEach(async () => {
    worker ??= await app.spawnWorker({ TMPDIR })
  })
  async function kill(part, write) {
    await write.reached
    const family = familyOf(worker.child.pid)
    expect(family[part]).toHaveLength(1)
    process.kill(family[part][0], 'SIGKILL')
    await expect.poll(() => stillAlive(family.engines)).toEqual([])
  }

  test.each(['runners', 'engines'])('is followed by another, which adopts what it made: %s', async (part) => {
    const [s, write] = [fresh(), toNomad.hold(/^PUT \/v1\/acl\/token$/, 'after')]
    const resources = { t: token({ name: s }), k: keys({ [`${s}/a`]: '${t.accessorId}' }) }
    const { id } = await app.submit({ stack: s, resources })
    await kill(part, write)
    write.release()
    const record = await app.settled(id)
    expect([record.status, record.attempts.length, ops(record)]).toEqual(['succeeded', 2, ['create k', 'create t']])
    expect((await tokensNamed(s)).map(({ AccessorID }) => AccessorID)).toEqual([await kv.get(`${s}/a`)])
  })

  test('three times fails the request with that cause, and the stack goes on', async () => {
    const [s, writes] = [fresh(), [1, 2, 3].map(() => holdWrite('after'))]
    const request = { stack: s, resources: chain(s, 4) }
    const [first, second] = [await app.submit(request), await app.submit(request)]
    for (const write of writes) await kill('runners', write).then(write.release)
    const record = await app.settled(first.id)
    expect(record.error).toMatchObject({ code: 'engine_failed', message: expect.stringContaining('failed 3 times') })
    expect([ops(record), record.unfinished]).toMatchObject([
      ['create k0', 'create k1', 'create k2'],
      [{ name: 'k3', state: 'skipped' }],
    ])
    expect(ops(await app.settled(second.id))).toEqual(['create k3'])
  })

  test('together with its worker leaves no engine, and a folder that the next worker removes', async () => {
    const [s, write] = [fresh(), holdWrite('after')]
    const { id } = await app.submit(change(s))
    await write.reached
    worker.child.kill('SIGSTOP')
    await kill('runners', write)
    await worker.stop('SIGKILL')
    write.drop()
    expect(readdirSync(TMPDIR)).toHaveLength(1)
    const next = await app.spawnWorker({ TMPDIR })
    expect((await app.settled(id)).status).toBe('succeeded')
    expect([(await next.stop()).code, readdirSync(TMPDIR)]).toEqual([0, []])
  })
})

test('fifty runs, half of them failing, leave no file, handle or process behind', async () => {
  const [s, TMPDIR] = [fresh(), scratchFolder()]
  const worker = await app.spawnWorker({ TMPDIR })
  const { pid } = worker.child
  const counts = () => ({
    files: readdirSync(TMPDIR).flatMap((folder) => readdirSync(join(TMPDIR, folder)).filter((name) => name !== 'home')),
    folders: readdirSync(TMPDIR).length,
    staged: readdirSync(join(app.folder, '.stackhand/state/.staging')),
    processes: Object.values(familyOf(pid)).flat().length,
    // Only Linux lists them here.
    handles: process.platform === 'linux' ? readdirSync(`/proc/${pid}/fd`).length : 0,
  })
  // The runner and its parked engine.
  await expect.poll(counts).toMatchObject({ processes: 2 })
  const before = counts()
  const failing = [
    { ...change(s).resources, p: { type: 'nomad:AclPolicy', properties: { rulesHcl: '{' } } },
    ...Array(4).fill({ k: keys({ [`${s}/none`]: '1' }, { import: `${s}/none` }), n: namespace({ name: 'default' }) }),
  ]
  for (let round = 0; round < 25; round++) {
    await app.fail({ stack: s, resources: failing[round % 5] })
    await app.succeed(
      [change(s, `${round}`), { stack: s, action: 'check' }, { stack: s, action: 'destroy' }][round % 3],
    )
  }
  // A file may have been open for a moment when they were first counted.
  await expect.poll(counts).toEqual({ ...before, handles: expect.toSatisfy((open) => open <= before.handles) })
  expect([(await worker.stop()).code, readdirSync(TMPDIR)]).toEqual([0, []])
})

describe('a target', () => {
  const busy = (response) => response.writeHead(503).end('later')

  test('that is away is tried again after each pause, while the stack keeps its order', async () => {
    const s = fresh()
    await app.restartWorker({ limits: { retry: ['10ms', '10ms'] } })
    toConsul.fault = busy
    expect(await app.run(change(s))).toMatchObject({
      attempts: { length: 3 },
      error: { code: 'target_unreachable', message: expect.stringContaining('(tried 3 times)') },
    })

    await app.restartWorker({ limits: { retry: ['10ms', '1h'] } })
    const [first, second] = [await app.submit(change(s, '1')), await app.submit(change(s, '2'))]
    await expect.poll(() => app.record(first.id)).toMatchObject({ status: 'queued', attempts: { length: 2 } })
    toConsul.fault = undefined
    await app.succeed(change(fresh()))
    expect([(await app.record(first.id)).waiting, (await app.record(second.id)).waiting]).toMatchObject([
      { reason: 'retry', message: expect.stringContaining('later') },
      { reason: 'stack_busy' },
    ])
    expect((await app.call('POST', `/v1/requests/${first.id}/cancel`)).body.status).toBe('cancelled')
    expect([(await app.settled(second.id)).status, await kv.get(`${s}/a`)]).toEqual(['succeeded', '2'])
  })

  test('whose answer to a create is lost gets no second create', async () => {
    const [s, write] = [fresh(), toNomad.hold(/^PUT \/v1\/acl\/token$/, 'after')]
    void write.reached.then(write.drop)
    const record = await app.apply(s, { t: token({ name: s }) })
    expect([record.attempts.length, ops(record), (await tokensNamed(s)).length]).toEqual([2, ['create t'], 1])
  })

  test.each([
    ['nomad:Namespace', '/v1/namespace/'],
    ['nomad:NodePool', '/v1/node/pool/'],
  ])('whose answer to a delete is lost does not fail it: %s', async (type, path) => {
    const [s, write] = [fresh(), toNomad.hold(/^DELETE /, 'after')]
    void write.reached.then(write.drop)
    await app.restartWorker()
    await app.apply(s, { it: { type, properties: { name: s } } })
    expect([ops(await app.destroy(s)), await nomad.get(path + s)]).toEqual([['delete it'], undefined])
  })

  test('that carries out a create only after its caller gave up gets no second one either', async () => {
    const [s, write] = [fresh(), toNomad.hold(/^PUT \/v1\/acl\/token$/, 'before')]
    await app.restartWorker({ limits: { retry: ['1h'] } })
    const request = { stack: s, resources: { t: token({ name: s }) } }
    const { id } = await app.submit(request)
    await write.reached.then(write.drop)
    await expect.poll(async () => (await app.record(id)).waiting?.reason).toBe('retry')
    const late = await nomad.put('/v1/acl/token', { Name: s, Type: 'client', Policies: ['any'] })
    const cancelled = await app.call('POST', `/v1/requests/${id}/cancel`)
    expect(cancelled.body.notes).toEqual([expect.stringMatching(/^t: its write was cut off .* may still take effect$/)])
    await app.succeed(request)
    expect((await tokensNamed(s)).map(({ AccessorID }) => AccessorID)).toEqual([late.AccessorID])
  })

  test('that refuses is not asked again; the record says what was done, and sending it again converges', async () => {
    const [s, healthy] = [fresh(), fresh()]
    const policy = (rulesHcl) => ({
      type: 'nomad:AclPolicy',
      properties: { name: s, rulesHcl },
      options: { dependsOn: ['k19'] },
    })
    const resources = (rules) => ({
      ...chain(s, 20),
      p: policy(rules),
      n: namespace({ name: s }, { dependsOn: ['p'] }),
    })
    const [record] = await Promise.all([app.run({ stack: s, resources: resources('{') }), app.succeed(change(healthy))])
    expect(record).toMatchObject({
      attempts: { length: 1 },
      error: { code: 'target_rejected', resource: 'p' },
      unfinished: [
        { op: 'create', name: 'p', state: 'failed' },
        { op: 'create', name: 'n', state: 'skipped' },
      ],
    })
    const made = Object.keys(chain(s, 20))
    expect(record.changes.map(({ name }) => name)).toEqual(made)
    expect((await app.get(`/v1/stacks/${s}`)).resources.map(({ name }) => name)).toEqual(made)
    expect(ops(await app.apply(s, resources('node { policy = "read" }')))).toEqual(['create n', 'create p'])
  })
})

const slowJob = (s) => ({ stack: s, resources: { j: job(jobFile(s, { healthyAfter: '4m' })) } })

describe('a deadline', () => {
  /** Checks that the deadline is so many minutes after the start, and lets the whole of limits.run pass. */
  async function lapse(id, minutes) {
    const { deadline, attempts } = await app.record(id)
    expect(Math.round((Date.parse(deadline) - Date.parse(attempts[0].startedAt)) / 60_000)).toBe(minutes)
    await app.store.db.redis.zadd(KEYS.deadlines, Date.now(), id)
    return app.settled(id)
  }

  test('ends a request that waits for a deployment, and keeps what it made', async () => {
    const s = fresh()
    await app.restartWorker({ limits: { run: '1h', lease: '4s' } })
    const { id } = await app.submit(slowJob(s))
    await expect.poll(async () => (await app.record(id)).waiting?.message).toContain('0 of 1 healthy')
    // Nomad's progress deadline comes first.
    await expect.poll(async () => Date.parse((await app.record(id)).deadline) - Date.now()).toBeLessThan(601_000)
    const record = await lapse(id, 10)
    expect([record.status, record.error.code, ops(record)]).toEqual(['failed', 'timed_out', ['create j']])
    expect(ops(await app.destroy(s))).toEqual(['delete j'])
  })

  test('ends a run that is stuck in a call, and the stack goes on', async () => {
    const [s, write] = [fresh(), holdWrite('after')]
    const { id } = await app.submit(change(s))
    await write.reached
    const record = await lapse(id, 60)
    expect([record.error.code, record.unfinished]).toMatchObject(['timed_out', [{ name: 'k', state: 'failed' }]])
    write.release()
    expect(ops(await app.destroy(s))).toEqual(['delete k'])
  })
})

describe('a worker that gets SIGTERM', () => {
  async function spawnWith(shutdown) {
    await app.stopWorker()
    app.configure({ limits: { shutdown, lease: '1h' } })
    return app.spawnWorker()
  }

  test('finishes its run, and takes no other', async () => {
    const [s, worker, write] = [fresh(), await spawnWith('1h'), holdWrite('before')]
    const sent = [await app.submit({ stack: s, resources: chain(s, 2) }), await app.submit(change(s))]
    await write.reached
    const ended = worker.stop()
    await worker.says('stopping')
    write.release()
    expect((await ended).code).toBe(0)
    expect(await Promise.all(sent.map(({ id }) => app.record(id)))).toMatchObject([
      { status: 'succeeded', changes: { length: 2 } },
      { status: 'queued', waiting: { reason: 'no_worker' } },
    ])
  })

  test('hands back a run that takes too long, which the next goes on with without waiting for the lease', async () => {
    const [s, worker, write] = [fresh(), await spawnWith('0'), holdWrite('after')]
    const { id } = await app.submit({ stack: s, resources: chain(s, 20) })
    await write.reached
    const ended = worker.stop()
    await worker.says('stopping')
    write.release()
    expect([(await ended).code, (await app.record(id)).status]).toEqual([0, 'queued'])
    await app.restartWorker()
    expect(await app.settled(id)).toMatchObject({ status: 'succeeded', attempts: { length: 2 } })
  })
})

test('an object that is left behind just before its target goes down can still be taken back', async () => {
  await app.restartWorker({ limits: { retry: ['500ms', '500ms', '500ms'] } })
  const s = fresh()
  const kept = { type: 'consul:Keys', properties: { keys: [{ path: `${s}/kept`, value: '1' }] } }
  await app.apply(s, { ...change(s).resources, kept: { ...kept, options: { dependsOn: ['k'] } } })
  const write = holdWrite('after')
  const { id } = await app.submit({ stack: s, action: 'destroy' })
  await write.reached
  toConsul.fault = (response) => response.destroy()
  write.release()
  await expect.poll(async () => (await app.record(id)).waiting?.reason).toBe('retry')
  toConsul.fault = undefined
  const record = await app.settled(id)
  expect([record.status, ops(record)]).toEqual(['succeeded', ['delete k', 'delete kept']])
  expect(ops(await app.apply(s, { kept }))).toEqual(['create kept'])
})
