import { execFileSync } from 'node:child_process'
import { request as call } from 'undici'
import { expect, test } from 'vitest'
import { ensureProgram } from '../../infra/toolchain/ensure.js'
import { OFFLINE_ENV } from '../../infra/toolchain/offline.js'
import { Baseline } from '../../workers/maintenance/baseline.ts'
import { Bucket } from '../../workers/state/bucket.ts'
import { openBackend } from '../../workers/state/open-backend.ts'
import { keys, token } from '../support/documents.ts'
import { haltingAt } from '../support/halting.ts'
import { listen } from '../support/listeners.ts'
import { copyOfRedis } from '../support/redis-copy.ts'
import { startS3 } from '../support/seaweedfs.ts'
import { fresh, kv } from '../support/servers.ts'
import { afterFile, QUIET, scratchFolder, startStackhand, target } from '../support/stackhand.ts'

const s3 = await startS3(scratchFolder())
afterFile(s3.stop)
const urlOf = (folder, address = s3.address) =>
  `s3://${s3.bucket}/${folder}?endpoint=${new URL(address).host}&disableSSL=true&s3ForcePathStyle=true`
const held = async () => {}

async function open(url, env = s3.env) {
  const backend = await openBackend(url, '.', env)
  afterFile(() => backend.close())
  await backend.prepare()
  return backend
}

/** Passes calls on to S3 as they are, so that their signatures hold. `meddle` may answer instead. */
async function startS3Proxy(meddle) {
  return listen(async (request, body, response) => {
    const pass = () => call(s3.address + request.url, { method: request.method, headers: request.headers, body })
    const answer = await meddle(request, pass)
    if (!answer) return response.destroy()
    return response.writeHead(answer.statusCode, answer.headers).end(await answer.body?.bytes())
  })
}

let outage = false
const flaky = await startS3Proxy((_request, pass) => (outage ? { statusCode: 503 } : pass()))
const app = await startStackhand(
  { targets: { test: target(QUIET) }, state: { backend: urlOf('shared', flaky) }, limits: { lease: '3s' } },
  { env: s3.env, worker: false },
)
const change = (s, value) => ({ stack: s, resources: { k: keys({ [`${s}/a`]: value }) } })

test('workers share state in S3, and one that was paused before publishing cannot overwrite it', async () => {
  const s = fresh()
  const sleeper = await app.spawnWorker(haltingAt('engine done', 'SIGSTOP'))
  const { id } = await app.submit(change(s, '1'))
  await sleeper.says('halting')
  await app.restartWorker()
  expect((await app.settled(id)).status).toBe('succeeded')
  await app.succeed(change(s, '2'))
  const backend = await open(urlOf('shared'))
  const state = await backend.read(s)
  sleeper.child.kill('SIGCONT')
  await sleeper.says('its lease had run out')
  expect(await backend.read(s)).toBe(state)

  await app.stopWorker()
  await app.destroy(s)
  expect([await kv.get(`${s}/a`), await backend.list()]).toEqual([undefined, []])
  await sleeper.stop()
})

test('stock Pulumi reads the state, and rebuild does too', async () => {
  const s = fresh()
  await app.restartWorker()
  await app.apply(s, { t: token({ name: s }) }, { outputs: { secret: '${t.secretId}' } })
  const { secret } = await app.get(`/v1/stacks/${s}/outputs?reveal=true`)
  const env = {
    ...OFFLINE_ENV,
    ...s3.env,
    HOME: scratchFolder(),
    PULUMI_BACKEND_URL: urlOf('shared'),
    PULUMI_CONFIG_PASSPHRASE: app.keyring.statePassphrase(),
  }
  const args = ['stack', 'export', '--show-secrets', '--stack', `organization/stackhand/${s}`]
  expect(execFileSync(await ensureProgram('pulumi'), args, { env, encoding: 'utf8' })).toContain(secret)

  await app.stopWorker()
  await app.store.db.redis.del(`stackhand:stack:${s}`)
  expect(await app.cli(['rebuild'])).toMatchObject({ code: 0, stdout: expect.stringContaining('1 restored') })
  expect((await app.get(`/v1/stacks/${s}`)).revision).toBe(1)
})

test('a request waits out an outage of S3', async () => {
  const s = fresh()
  await app.restartWorker()
  outage = true
  const { id } = await app.submit(change(s, '1'))
  await expect.poll(async () => (await app.record(id)).waiting?.message).toContain('the state backend cannot be used')
  outage = false
  expect([(await app.settled(id)).status, await kv.get(`${s}/a`)]).toEqual(['succeeded', '1'])
})

test('a request waits while the bucket is not the one that the worker started on', async () => {
  const [s, bucket] = [fresh(), new Bucket(urlOf('shared'), s3.env)]
  afterFile(() => bucket.close())
  const { text } = await bucket.get('.stackhand-backend')
  await bucket.delete('.stackhand-backend')
  const { id } = await app.submit(change(s, '1'))
  await expect.poll(async () => (await app.record(id)).waiting?.message).toContain('it is missing')
  expect([await kv.get(`${s}/a`), await bucket.list(`.pulumi/stacks/stackhand/${s}`)]).toEqual([undefined, []])
  await bucket.put('.stackhand-backend', text, undefined)
  expect((await app.settled(id)).status).toBe('succeeded')
})

test('an older Redis runs nothing again, and learns of new objects and removed stacks', async () => {
  const [s, gone] = [fresh(), fresh()]
  await app.stopWorker()
  const waiting = [await app.submit(change(s, '1')), await app.submit(change(gone, '1'))]
  const putBack = await copyOfRedis(app.store.db.redis)
  await app.restartWorker()
  await app.apply(s, { k: keys({ [`${s}/b`]: '2' }) })
  await app.destroy(gone)
  await app.stopWorker()
  await putBack()
  await app.restartWorker()
  for (const { id } of waiting) expect((await app.settled(id)).error?.code).toBe('superseded')
  expect([await kv.under(`${s}/`), await kv.under(`${gone}/`)]).toEqual([{ b: '2' }, {}])
  expect(
    (await app.fail({ stack: fresh(), resources: { k: keys({ [`${s}/b`]: '3' }, { import: `${s}/b` }) } })).code,
  ).toBe('claimed')

  const backend = await open(urlOf('shared'))
  await backend.forgetRemovals(new Date(0))
  expect(await backend.removal(gone)).toContain('stk_')
  await backend.forgetRemovals(new Date(Date.now() + 60_000))
  expect(await backend.removal(gone)).toBeUndefined()
})

test('a store that matches an ETag only without its quotes shuts out earlier holders too', async () => {
  const ceph = await startS3Proxy(({ headers }, pass) =>
    headers['if-match']?.includes('"') ? { statusCode: 412 } : pass(),
  )
  const backend = await open(urlOf('ceph', ceph))
  const stale = await backend.takeOver({ stack: 's', fence: 1 }, held)
  const current = await backend.takeOver({ stack: 's', fence: 2 }, held)
  await current.publish('{"current":1}')
  await expect(stale.publish('{"stale":1}')).rejects.toMatchObject({ code: 'lease_lost' })
  expect(await backend.read('s')).toBe('{"current":1}')
  await current.remove()
  await current.close()
  expect(await backend.list()).toEqual([])
})

test.each([
  ['a new stack', undefined],
  ['one with a state', '{"before":1}'],
])('the holder of an earlier lease on %s can neither publish nor remove', async (_, before) => {
  const [backend, stack] = [await open(urlOf('fenced')), fresh()]
  if (before) await (await backend.takeOver({ stack, fence: 1 }, held)).publish(before)
  const stale = await backend.takeOver({ stack, fence: 9 }, held)
  const alsoStale = await backend.takeOver({ stack, fence: 10 }, held)
  const current = await backend.takeOver({ stack, fence: 11 }, held)
  expect(await backend.read(stack)).toBe(before)
  await expect(stale.publish('{"stale":1}')).rejects.toMatchObject({ code: 'lease_lost' })
  await current.publish('{"current":1}')
  await expect(stale.remove()).rejects.toMatchObject({ code: 'lease_lost' })
  await alsoStale.close()
  expect(await backend.read(stack)).toBe('{"current":1}')
})

test('a write whose answer is lost counts as done', async () => {
  let dropped = null
  const lossy = await startS3Proxy(async ({ method, url }, pass) => {
    const answer = await pass()
    return method === 'PUT' && dropped && !dropped.has(url) && dropped.add(url) ? undefined : answer
  })
  const backend = await open(urlOf('lossy', lossy))
  const writer = await backend.takeOver({ stack: 's', fence: 1 }, held)
  dropped = new Set()
  await writer.publish('{"first":1}')
  await writer.publish('{"second":1}')
  // The state, and the notice of each publication.
  expect([dropped.size, await backend.read('s')]).toEqual([3, '{"second":1}'])
})

test('a publication is found by its notice, and looked for until it has happened', async () => {
  let holding = null
  const slow = await startS3Proxy(async ({ method, url }, pass) => {
    if (method === 'PUT' && url.includes('/.pulumi/stacks/')) await holding?.promise
    return pass()
  })
  const backend = await open(urlOf('noticed', slow))
  const since = { beganAt: performance.now(), notices: [], versions: {}, unsettled: [] }
  const baseline = new Baseline(since)
  const writer = await backend.takeOver({ stack: 's', fence: 1 }, held)
  await backend.takeOver({ stack: 's.json', fence: 1 }, held)
  const before = await backend.versions()
  holding = Promise.withResolvers()
  const publishing = writer.publish('{"new":1}')
  await expect.poll(() => baseline.changes(backend)).toEqual({ s: before.s })
  holding.resolve()
  await publishing
  const { s } = await backend.versions()
  await backend.forgetOldNotices()
  expect([s === before.s, await baseline.changes(backend)]).toEqual([false, { s }])
})

test('a backend that cannot be relied on is refused at start, by cause', async () => {
  const careless = await listen((_request, _body, response) => response.writeHead(200, { etag: '"same"' }).end())
  await expect(open(urlOf('x', careless))).rejects.toThrow('ignores If-Match')
  const stubborn = await startS3Proxy(({ headers }, pass) => (headers['if-match'] ? { statusCode: 412 } : pass()))
  await expect(open(urlOf('x', stubborn))).rejects.toThrow('refuses a write whose If-Match is right')
  await expect(open(urlOf('x'), { ...s3.env, AWS_SECRET_ACCESS_KEY: 'wrong' })).rejects.toThrow('SignatureDoesNotMatch')
  await expect(open(`${urlOf('x')}&regoin=eu`)).rejects.toThrow('did you mean "region"')
})
