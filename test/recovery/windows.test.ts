import { expect, test } from 'vitest'
import { keys, ops } from '../support/documents.ts'
import { HOLD_STEPS, haltingAt } from '../support/halting.ts'
import { listen } from '../support/listeners.ts'
import { fresh, kv } from '../support/servers.ts'
import { spawnCli, startStackhand } from '../support/stackhand.ts'

const change = (s, more = {}) => ({ stack: s, resources: { k: keys({ [s]: '1' }) }, ...more })
const fromNow = (ms) => new Date(Date.now() + ms).toISOString()
const start = (settings = {}) => startStackhand({ limits: { lease: '1s' }, ...settings }, { worker: false })

async function killAt(app, step) {
  const { stderr } = await spawnCli(['worker'], { env: { ...app.env, ...haltingAt(step, 'SIGKILL') } }).ended
  expect(stderr).toContain(`halting at ${step}`)
}

test.concurrent('a worker that is killed while it sets a request aside leaves it held, with its plan', async () => {
  const [app, s] = [await start(), fresh()]
  const { body: freeze } = await app.call('POST', '/v1/freezes', { target: 'test', reason: 'a sale' })
  const { id } = await app.submit(change(s))
  for (const step of Object.keys(HOLD_STEPS)) await killAt(app, step)
  const held = await app.record(id)
  expect([held.waiting.reason, ops(held), await kv.get(s)]).toEqual(['frozen', ['create k'], undefined])
  await app.call('POST', `/v1/freezes/${freeze.id}/lift`)
  await app.restartWorker()
  expect([(await app.settled(id)).status, await kv.get(s)]).toEqual(['succeeded', '1'])
})

test.concurrent('workers scale to zero until the window, and a change that is cut off in it finishes after it', async ({
  expect,
}) => {
  const calls = []
  const url = await listen((_request, _body, response) => {
    calls.push(new Date().toISOString())
    response.writeHead(204).end()
  })
  const [app, s] = [await start({ wake: [{ url, every: '1h' }], limits: { lease: '4s' } }), fresh()]
  // This fills the caches, and shows how long a worker takes to start on this machine.
  const began = Date.now()
  expect((await app.cli(['worker', '--drain'])).code).toBe(0)
  const leadMs = 8000 + 2 * (Date.now() - began)
  const window = { notBefore: fromNow(leadMs), notAfter: fromNow(2 * leadMs) }
  const { id } = await app.submit(change(s, window))
  await expect.poll(() => calls.length).toBe(1)
  expect((await app.cli(['worker', '--drain'])).code).toBe(0)
  expect((await app.record(id)).waiting.reason).toBe('scheduled')

  await expect.poll(() => calls.length).toBe(2)
  expect([calls[1] >= window.notBefore, await kv.get(s)]).toEqual([true, undefined])
  await killAt(app, 'engine done')
  await expect.poll(() => fromNow(0) > window.notAfter).toBe(true)
  await app.restartWorker()
  const record = await app.settled(id)
  expect([record.status, ops(record), await kv.get(s)]).toEqual(['succeeded', ['create k'], '1'])
})

test.concurrent('a release or a setting whose worker died before it began does not run after its window', async ({
  expect,
}) => {
  const [app, released, extended] = [await start(), fresh(), fresh()]
  await app.restartWorker()
  await Promise.all([released, extended].map((s) => app.succeed(change(s))))
  await app.stopWorker()
  const notAfter = fromNow(3000)
  const sent = [
    await app.submit({ stack: released, action: 'release', notAfter }),
    await app.submit({ stack: extended, ttl: '1h', notAfter }),
  ]
  for (const { id } of sent)
    expect(await app.store.lifecycle.begin(id, 'gone', { lease: '1s', run: '1h' })).toBeDefined()
  await expect.poll(() => fromNow(0) > notAfter).toBe(true)
  await app.restartWorker()
  for (const { id } of sent)
    expect(await app.settled(id)).toMatchObject({ status: 'expired', error: { code: 'window_missed' } })
  for (const s of [released, extended]) expect(await app.get(`/v1/stacks/${s}`)).toMatchObject({ expiresAt: null })
})
