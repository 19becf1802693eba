import { expect, test } from 'vitest'
import { generateCallbackSecret } from '../../cli/local.ts'
import { tick } from '../../functions/wake.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { startCollector } from '../chaos/servers.ts'
import { canaryStack, versionsRunning } from '../support/canaries.ts'
import { ops, token } from '../support/documents.ts'
import { haltingAt, WAIT_STEPS } from '../support/halting.ts'
import { listen } from '../support/listeners.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { afterFile, startStackhand } from '../support/stackhand.ts'

const callbackSecret = generateCallbackSecret()
const collector = await startCollector(callbackSecret)
afterFile(collector.stop)
const app = await startStackhand(
  { limits: { lease: '1s' }, callbacks: { allow: [collector.address] } },
  { callbackSecret, worker: false },
)
const s = fresh()
// With two allocations, the deployment goes on for a while after the promotion.
const version = (number, rest = {}) => canaryStack(s, number, { count: 2, ...rest })
function withToken(request) {
  const t = token({ name: s, expirationTtl: `${request.variables.version}h` })
  return { ...request, resources: { ...request.resources, t } }
}
const drain = async () => expect((await app.cli(['worker', '--drain'])).code).toBe(0)
const statusOf = async (id) => (await app.record(id)).status

test('a worker that drains sees a deployment through, where nothing would wake another', async () => {
  const { id } = await app.submit(withToken(version('1')))
  await drain()
  expect(await statusOf(id)).toBe('succeeded')
})

test('a change with canaries survives a worker that is killed at each step of its wait', async () => {
  const { id } = await app.submit(withToken(version('2', { healthyAfter: '5s', callback: { url: collector.address } })))
  for (const step of Object.keys(WAIT_STEPS)) {
    if (step === 'promotion made') expect((await app.call('POST', `/v1/requests/${id}/promote`)).status).toBe(200)
    const { code, stderr } = await app.cli(['worker'], haltingAt(step, 'SIGKILL'))
    expect([code, stderr]).toEqual([null, expect.stringContaining(`halting at ${step}`)])
    expect(await kv.get(`${s}/version`)).toBe(step === 'wait over' ? '2' : '1')
  }
  await app.restartWorker()
  const record = await app.settled(id)
  expect([record.status, record.revision, ops(record)]).toEqual(['succeeded', 2, ['replace t', 'update j', 'update k']])
  expect([(await nomad.get(`/v1/job/${s}`)).Version, await versionsRunning(s)]).toEqual([1, [1, 1]])
  await expect.poll(() => new Set(collector.received.get(id)?.map(({ message }) => message)).size).toBe(2)
  const awaiting = collector.received.get(id).find((one) => one.record.status === 'awaiting_promotion')
  expect(ops(awaiting.record)).toEqual(['replace t', 'update j'])
  expect((await app.check(s)).changes).toEqual([])
  await app.stopWorker()
})

test('workers scale to zero while canaries await promotion, and one is woken to fail them', async () => {
  let wakes = 0
  const url = await listen((_request, _body, response) => response.end(String(++wakes)))
  const { config } = app.configure({ wake: [{ url }] })
  const { id } = await app.submit(version('3'))
  await expect.poll(() => drain().then(() => statusOf(id))).toBe('awaiting_promotion')
  await tick(config, app.store, () => {})
  expect(wakes).toBe(0)

  await app.call('POST', `/v1/requests/${id}/cancel`)
  await tick(config, app.store, () => {})
  expect([wakes, (await app.record(id)).waiting.reason]).toEqual([1, 'no_worker'])
  await drain()
  expect([await statusOf(id), await versionsRunning(s)]).toEqual(['cancelled', [1, 1]])
})

test('a cancel for which no worker comes says that nothing was stopped', async () => {
  const { id } = await app.submit(version('4'))
  await expect.poll(() => drain().then(() => statusOf(id))).toBe('awaiting_promotion')
  const { body } = await app.call('POST', `/v1/requests/${id}/cancel`)
  expect([body.waiting.reason, Math.round((Date.parse(body.deadline) - Date.now()) / 60_000)]).toEqual(['no_worker', 3])
  await app.store.db.redis.zadd(KEYS.deadlines, Date.now() - 600_000, id)
  await app.store.lifecycle.expire()
  expect(await app.record(id)).toMatchObject({
    status: 'cancelled',
    changes: [{ name: 'j' }],
    notes: [expect.stringContaining('may still go live')],
  })
})
