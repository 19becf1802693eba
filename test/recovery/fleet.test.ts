import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { keys } from '../support/documents.ts'
import { listen, startProxy } from '../support/listeners.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { apiClient, startStackhand, target } from '../support/stackhand.ts'
import { startWorkerd } from '../support/workerd.ts'

const change = (s, rest = {}) => ({ stack: s, target: 'near', resources: { k: keys({ [`${s}/a`]: '1' }) }, ...rest })

describe('several workers', async () => {
  const proxy = await startProxy(consul.address)
  const targets = { near: target(), far: target({ consul: { address: proxy.address } }) }
  const app = await startStackhand({ targets, limits: { concurrency: 2 } })

  test('a target that hangs, with more requests than slots, holds up no other', async () => {
    const hanging = []
    proxy.fault = (response) => hanging.push(response)
    const stuck = await Promise.all([1, 2, 3].map(() => app.submit(change(fresh(), { target: 'far' }))))
    await expect.poll(() => hanging.length).toBe(2)
    await app.succeed(change(fresh()))
    const records = await Promise.all(stuck.map(({ id }) => app.record(id)))
    expect(records.map(({ status, waiting }) => waiting?.reason ?? status).sort()).toEqual([
      'next',
      'running',
      'running',
    ])
    proxy.fault = undefined
    for (const response of hanging) response.destroy()
    await Promise.all(stuck.map(({ id }) => app.settled(id)))
  })

  test('one with a state backend of its own does not start beside the others, nor from an empty state', async () => {
    const s = fresh()
    await app.succeed(change(s))
    const state = { backend: 'file://elsewhere' }
    app.configure({ state })
    expect(await app.cli(['worker'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('keeps its state elsewhere'),
    })
    await app.restartWorker({ state })
    expect((await app.fail({ stack: s, resources: {} })).message).toContain('this worker finds no state for it')
    await app.restartWorker()
    expect((await app.check(s)).changes).toEqual([])
  })

  test("one that is tied to a target needs no other's credentials, and a request for another says so", async () => {
    await app.stopWorker()
    const config = join(app.folder, 'tied.yaml')
    writeFileSync(
      config,
      JSON.stringify({ targets: { ...targets, far: target({ consul: { token: { env: 'FAR_TOKEN' } } }) } }),
    )
    expect((await app.cli(['worker', '--config', config, '--target', 'nera'])).stderr).toContain('did you mean "near"')
    await app.spawnWorker({}, ['--config', config, '--target', 'near'])
    const { id, waiting } = await app.submit(change(fresh(), { target: 'far' }))
    expect(waiting).toEqual({ reason: 'no_worker', message: 'no worker for the target "far" is running' })
    await app.succeed(change(fresh()))
    expect((await app.record(id)).attempts).toEqual([])
    await app.spawnWorker({ FAR_TOKEN: consul.token }, ['--config', config, '--target', 'far'])
    expect(await app.settled(id)).toMatchObject({ status: 'succeeded', waiting: null })
  })
})

describe('with no worker running', async () => {
  const [calls, callbacks] = [[], []]
  const origin = await listen(({ url, headers }, body, response) => {
    ;(url === '/wake' ? calls : callbacks).push({ authorization: headers.authorization, ...JSON.parse(body) })
    response.writeHead(204).end()
  })
  const proxy = await startProxy(consul.address)
  const settings = {
    targets: { near: target({ consul: { address: proxy.address } }) },
    callbacks: { allow: [`${origin}/hooks`] },
    wake: [{ url: `${origin}/wake`, headers: { Authorization: 'Bearer waker' }, every: '1h' }],
    limits: { lease: '4s', retry: ['12s'] },
  }
  const app = await startStackhand(settings, { worker: false })
  const callback = { url: `${origin}/hooks` }
  const wanted = (...targets) => ({ authorization: 'Bearer waker', type: 'worker.wanted', data: { targets } })
  const drain = async () => expect((await app.cli(['worker', '--drain'])).code).toBe(0)

  test('requests wake one worker, which does all there is, calls back and exits', async () => {
    const s = fresh()
    const sent = [await app.submit(change(s, { callback })), await app.submit(change(fresh(), { callback }))]
    await expect.poll(() => calls.length).toBe(1)
    await drain()
    expect([calls.splice(0), await kv.get(`${s}/a`)]).toEqual([[wanted('near')], '1'])
    expect(
      callbacks
        .splice(0)
        .map(({ type, data }) => [type, data.id])
        .sort(),
    ).toEqual(sent.map(({ id }) => ['request.succeeded', id]).sort())
  })

  test('on Cloudflare a request wakes one, and the cron trigger does for a retry that has come due', async () => {
    await app.stopServer()
    const url = await startWorkerd(app)
    const api = apiClient(url, app.adminToken)
    proxy.fault = (response) => response.writeHead(503).end()
    const { id } = await api.submit(change(fresh()))
    await expect.poll(() => calls.length).toBe(1)
    await drain()
    proxy.fault = undefined
    expect(await api.record(id)).toMatchObject({ status: 'queued', attempts: { length: 1 } })
    await expect
      .poll(() => fetch(`${url}/cdn-cgi/handler/scheduled`).then(() => calls.length), { interval: 500 })
      .toBe(2)
    await drain()
    expect([(await api.record(id)).status, calls.splice(0)]).toEqual(['succeeded', [wanted('near'), wanted('near')]])
  })

  test('a schedule is started by the worker that drains, and wakes another when it is due', async () => {
    const other = await startStackhand(settings, { worker: false })
    const [s, drainOther] = [fresh(), () => other.cli(['worker', '--drain'])]
    await other.submit(change(s, { drift: { schedule: '2s' } }))
    await expect.poll(() => calls.splice(0)).toEqual([wanted('near')])
    await drainOther()
    await kv.set(`${s}/a`, 'by hand')
    await expect.poll(() => calls).toEqual([wanted('near')])
    await drainOther()
    expect((await other.get(`/v1/stacks/${s}`)).drift.status).toBe('drifted')
    await other.stopServer()
  })

  test('a request expires at its deadline, leaves no job, and wakes a worker for its callback', async () => {
    const other = await startStackhand({ ...settings, limits: { queued: '1ms' } }, { worker: false })
    const record = await other.run(change(fresh(), { callback }))
    expect(record).toMatchObject({
      status: 'expired',
      error: { code: 'timed_out', message: expect.stringContaining('no worker for') },
    })
    await expect.poll(() => calls.at(-1)).toEqual(wanted())
    expect(await other.store.db.redis.keys(`stackhand:queue:*${record.id}*`)).toEqual([])
  })
})
