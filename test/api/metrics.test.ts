import { readFileSync, renameSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { METRICS } from '../../core/telemetry/metrics.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { keys } from '../support/documents.ts'
import { listen, startProxy } from '../support/listeners.ts'
import { startPrometheus } from '../support/prometheus.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { apiClient, startStackhand, target } from '../support/stackhand.ts'

const proxy = await startProxy(consul.address)
const receiver = await listen((request, _body, response) => response.writeHead(request.url === '/ok' ? 204 : 500).end())
const app = await startStackhand({
  targets: { test: target({ consul: { address: proxy.address }, watch: false }) },
  callbacks: { allow: [receiver], retry: [] },
  limits: { retry: ['10ms'] },
})
const { redis } = app.store.db
const prometheus = await startPrometheus(app.url, (await app.as('prometheus', 'viewer')).token)
const query = async (text) => Number((await prometheus(`query?query=${encodeURIComponent(text)}`)).result[0]?.value[1])
const shows = (text, value) => expect.poll(() => query(text), { message: text }).toBe(value)
const alerts = async () => (await prometheus('alerts')).alerts.map(({ labels }) => labels.alertname).sort()
const [stack, raised] = [fresh(), new Set()]
const change = (value, rest = {}) => ({ stack, resources: { k: keys({ [stack]: value }) }, ...rest })
async function raises(...names) {
  await expect.poll(alerts).toEqual(expect.arrayContaining(names))
  for (const name of names) raised.add(name)
}

test('Prometheus sees outcomes, phases and deliveries, and a healthy stackhand raises no alert', async () => {
  await shows('stackhand_workers{target="test"}', 1)
  await app.succeed(change('1', { callback: { url: `${receiver}/ok` } }))
  await app.check(stack)
  await shows('stackhand_requests_total{action="apply",status="succeeded"}', 1)
  await shows('stackhand_callback_attempts_total{outcome="delivered"}', 1)
  await shows('stackhand_drift_checks_total{result="in_sync"}', 1)
  await shows('stackhand_stacks{drift="in_sync"}', 1)
  for (const [phase, count] of Object.entries({ queue: 2, plan: 2, execute: 1, publish: 1, attempt: 2 })) {
    await shows(`stackhand_phase_duration_seconds_count{phase="${phase}"}`, count)
    await shows(`stackhand_phase_duration_seconds_bucket{phase="${phase}",le="3600"}`, count)
  }
  const spent = (phase) => `stackhand_phase_duration_seconds_sum{phase="${phase}"}`
  for (const text of [spent('execute'), `${spent('attempt')} - ignoring(phase) ${spent('execute')}`])
    await expect.poll(() => query(text), { message: text }).toBeGreaterThan(0)
  // A scrape that takes over a second makes this one pending until the next.
  expect((await alerts()).filter((name) => name !== 'StackhandDown')).toEqual([])
  await expect.poll(alerts).toEqual([])
})

test('drift, a lost callback and a target that is down raise their alerts', async () => {
  await kv.set(stack, 'by hand')
  await app.succeed({ stack, action: 'check', callback: { url: `${receiver}/broken` } })
  proxy.fault = (response) => response.writeHead(503).end()
  await Promise.all([1, 2, 3].map(() => app.fail(change('2', { stack: fresh() }))))
  proxy.fault = undefined
  await shows('stackhand_request_errors_total{code="target_unreachable"}', 3)
  await raises('StackhandDrift', 'StackhandCallbacksLost', 'StackhandTargetUnreachable', 'StackhandChangesFailing')
})

test('so do a queue and an outbox that no worker takes', async () => {
  await app.stopWorker()
  const [first, second] = [
    await app.submit(change('3')),
    await app.submit(change('4', { callback: { url: `${receiver}/ok` } })),
  ]
  await shows('stackhand_queue_depth', 2)
  await app.call('POST', `/v1/requests/${second.id}/cancel`)
  const anHourAgo = Date.now() - 3_600_000
  await redis.hset(KEYS.request(first.id), 'joinedAt', anHourAgo)
  await redis.zadd(KEYS.outbox, anHourAgo, ...(await redis.zrange(KEYS.outbox, '0', '0')))
  app.reloadServer({ limits: { storage: '1kB' } })
  await raises('StackhandNoWorker', 'StackhandQueueSlow', 'StackhandOutboxStuck', 'StackhandStorageFilling')
  app.reloadServer({})
  await app.call('POST', `/v1/requests/${first.id}/cancel`)
  await shows('stackhand_queue_depth + stackhand_queue_oldest_age_seconds', 0)
})

test('the API and a worker are ready only while they could take a request', async () => {
  const worker = await app.spawnWorker({}, ['--port', '0'])
  const probes = apiClient(`http://127.0.0.1:${/"port":(\d+)/.exec(worker.output.stderr)[1]}`, undefined)
  const answers = (path) => Promise.all([app, probes].map(async (one) => (await one.call('GET', path)).status))
  expect(await answers('/readyz')).toEqual([200, 200])

  await redis.config('SET', 'maxmemory', '1')
  expect([await answers('/readyz'), await answers('/healthz')]).toEqual([
    [503, 503],
    [200, 200],
  ])
  await redis.config('SET', 'maxmemory', '0')
  await expect.poll(() => answers('/readyz')).toEqual([200, 200])

  const state = join(app.folder, '.stackhand/state')
  renameSync(state, `${state}.unmounted`)
  expect(await answers('/readyz')).toEqual([200, 503])
  expect((await probes.get('/readyz')).error.message).toContain('the state backend')
  expect((await worker.stop()).code).toBe(0)
})

test('every rule has been raised, and every metric and rule is documented', async () => {
  await app.stopServer()
  await raises('StackhandDown')
  const [{ rules }] = (await prometheus('rules')).groups
  expect(rules.map(({ name }) => name).sort()).toEqual([...raised].sort())
  const page = readFileSync('docs/guides/observing.md', 'utf8')
  expect([...raised, ...Object.keys(METRICS)].filter((name) => !page.includes(`\`${name}\``))).toEqual([])
})
