import { randomBytes } from 'node:crypto'
import { expect, test } from 'vitest'
import { gitHubDouble } from '../doubles/github.ts'
import { startCollector } from '../support/collector.ts'
import { keys } from '../support/documents.ts'
import { listen, startProxy } from '../support/listeners.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { apiClient, spawnCli, startStackhand, target } from '../support/stackhand.ts'

const [HOOK_SECRET, VALUE] = [fresh('a-secret-of-the-hook'), fresh('hush')]
const [collector, proxy, callbacks] = [await startCollector(), await startProxy(consul.address), []]
const receiver = await listen((request, body, response) => {
  callbacks.push({ traceparent: request.headers.traceparent, ...JSON.parse(body) })
  response.writeHead(204).end()
})
const hub = await gitHubDouble()
const repositories = { 'example/traced': { role: 'operator', stacks: [{ path: 'stack.yaml', stack: fresh() }] } }
const app = await startStackhand(
  {
    targets: { test: target({ consul: { address: proxy.address }, watch: false }) },
    callbacks: { allow: [receiver] },
    hooks: {
      ci: { scheme: 'bearer', secret: HOOK_SECRET, role: 'operator', request: 'payload' },
      github: { ...hub.asApp, repositories },
    },
  },
  { worker: false },
)
const OTEL = {
  OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
  OTEL_EXPORTER_OTLP_HEADERS: 'x-key=k',
  OTEL_BSP_SCHEDULE_DELAY: '50',
}
const server = spawnCli(['serve', '--port', '0'], { env: { ...app.env, ...OTEL, OTEL_SERVICE_NAME: 'api' } })
const [worker] = await Promise.all([app.spawnWorker(OTEL), server.says('listening')])
const linesOf = ({ output }) =>
  output.stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
const { url } = linesOf(server).find((line) => line.message === 'listening')
const secretChange = (stack) => ({
  stack,
  resources: { config: keys({ [`${stack}/a`]: { 'fn::secret': VALUE } }) },
  callback: { url: `${receiver}/${VALUE}` },
})

test('one trace goes from the webhook, through the queue and each call to the target, to the callback', async () => {
  const [stack, trace, sender] = [fresh(), randomBytes(16).toString('hex'), randomBytes(8).toString('hex')]
  const headers = { traceparent: `00-${trace}-${sender}-01` }
  proxy.calls.length = 0
  const { id: request } = await apiClient(url, app.adminToken).submit(secretChange(stack), headers)
  const create = 'attempt > execute > create consul:index/keys:Keys'
  const below = [
    'attempt',
    'attempt > execute',
    create,
    `${create} > Consul GET /v1/kv`,
    `${create} > Consul PUT /v1/txn`,
    'attempt > plan',
    'attempt > plan > Consul GET /v1/catalog',
    'attempt > plan > Consul GET /v1/kv',
    'attempt > publish',
    'callback',
    'queue',
  ]
  const root = 'POST /v1/requests'
  await expect.poll(() => collector.paths(trace)).toEqual([root, ...below.map((path) => `${root} > ${path}`)])
  expect(await kv.get(`${stack}/a`)).toBe(VALUE)

  const spans = collector.spans.filter((span) => span.trace === trace)
  const named = (name) => spans.find((span) => span.name === name)
  expect(named(root)).toMatchObject({ parent: sender, service: 'api', 'stackhand.request': request })
  expect(named('attempt')).toMatchObject({
    service: 'stackhand',
    'stackhand.stack': stack,
    'stackhand.status': 'succeeded',
  })
  expect(spans.filter(({ name }) => name.startsWith('Consul'))).toHaveLength(proxy.calls.length)
  expect(spans.filter(({ failed }) => failed)).toEqual([])
  expect(callbacks.map(({ traceparent }) => traceparent)).toEqual([`00-${trace}-${named('callback').id}-01`])
  expect(collector.calls[0]).toMatchObject({ path: '/v1/traces', headers: { 'x-key': 'k' } })

  const told = () => [server, worker].flatMap(linesOf).filter((line) => line.request === request)
  const messages = ['request accepted', 'request running', 'request succeeded', 'callback delivered']
  await expect
    .poll(() =>
      told()
        .map(({ message }) => message)
        .sort(),
    )
    .toEqual(messages.sort())
  for (const line of told()) expect(line).toMatchObject({ level: 'info', stack, trace })
})

test('keys that do not exist yet mark no span as failed', async () => {
  const [stack, trace] = [fresh(), randomBytes(16).toString('hex')]
  const resources = { k: keys({ [`${stack}/a`]: '1', [`${stack}/b`]: '1' }) }
  await apiClient(url, app.adminToken).submit({ stack, resources }, { traceparent: `00-${trace}-${'1'.repeat(16)}-01` })
  const spans = () => collector.spans.filter((span) => span.trace === trace)
  await expect.poll(spans).toContainEqual(expect.objectContaining({ name: 'attempt', 'stackhand.status': 'succeeded' }))
  expect(spans()).toContainEqual(expect.objectContaining({ 'http.response.status_code': 409 }))
  expect(spans().filter(({ failed }) => failed)).toEqual([])
})

test('a hook without a traceparent begins a trace', async () => {
  const stack = fresh()
  await app.apply(stack, {})
  const { body } = await apiClient(url, HOOK_SECRET).call('POST', '/hooks/ci', { stack, action: 'check' })
  const traceOf = () => collector.spans.find((span) => span['stackhand.request'] === body.results[0].request)?.trace
  await expect.poll(() => collector.paths(traceOf())).toContain('POST /hooks/:source > attempt > plan')
})

test('a push on GitHub is traced through the worker that reads it', async () => {
  const push = hub.repository('example/traced', 'main').push({ 'stack.yaml': 'resources: {}' }, { isNew: true })
  await hub.deliver(url, push)
  const traceOf = () => collector.spans.find((span) => span.name === 'github')?.trace
  await expect.poll(() => collector.paths(traceOf())).toContain('POST /hooks/:source > github > attempt > plan')
})

test('a failure marks its spans with a code, and no secret is traced or logged', async () => {
  proxy.fault = (response) => response.writeHead(403).end(`Permission denied: ${VALUE}`)
  const { id, error } = await apiClient(url, app.adminToken).run(secretChange(fresh()))
  proxy.fault = undefined
  const attempt = () => collector.spans.find((span) => span.name === 'attempt' && span['stackhand.request'] === id)
  await expect.poll(attempt).toMatchObject({ failed: true, 'error.type': error.code })
  const { trace } = attempt()
  await expect.poll(() => collector.paths(trace)).toContain('POST /v1/requests > callback')
  expect(collector.spans.find((span) => span.trace === trace && span.name.startsWith('Consul'))).toMatchObject({
    failed: true,
    'http.response.status_code': 403,
  })
  const all = [...collector.calls.map(({ text }) => text), server.output.stderr, worker.output.stderr].join()
  for (const secret of [VALUE, HOOK_SECRET, app.adminToken, consul.token]) expect(all).not.toContain(secret)
})

test('a collector that refuses spans costs a warning and no request', async () => {
  const refusing = await listen((_request, _body, response) => response.writeHead(400).end())
  const other = spawnCli(['serve', '--port', '0'], {
    env: { ...app.env, ...OTEL, OTEL_EXPORTER_OTLP_ENDPOINT: refusing },
  })
  await other.says('listening')
  const api = apiClient(linesOf(other).find((line) => line.url).url, app.adminToken)
  await api.plan(fresh(), { config: keys({ [fresh()]: '1' }) })
  await other.says('spans were lost')
  expect((await other.stop()).code).toBe(0)
})

test.each([
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'collector:4318' }, 'OTEL_EXPORTER_OTLP_ENDPOINT must be an http or https URL'],
  [{ ...OTEL, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, 'must be http/protobuf, not grpc'],
])('a setting that would lose every span stops start-up: %#', async (env, message) => {
  expect(await app.cli(['serve', '--port', '0'], env)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(message),
  })
})
