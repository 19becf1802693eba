import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { generateCallbackSecret } from '../../cli/local.ts'
import { recordSchema, stackSchema } from '../../core/model/record.ts'
import { ROUTES } from '../../functions/app.ts'
import { startReceiver } from '../../infra/sandbox/receiver.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { keys, namespace } from '../support/documents.ts'
import { signInWithoutBrowser, startIdentityProvider } from '../support/identity-provider.ts'
import { startProxy } from '../support/listeners.ts'
import { consul, fresh, kv, nomad } from '../support/servers.ts'
import { afterFile, apiClient, startStackhand, target } from '../support/stackhand.ts'
import { startWorkerd } from '../support/workerd.ts'

const proxy = await startProxy(consul.address)
const callbackSecret = generateCallbackSecret()
const receiver = await startReceiver(callbackSecret)
afterFile(receiver.stop)
const provider = await startIdentityProvider({ reviewer: { groups: ['reviewers'] } })
const app = await startStackhand(
  {
    targets: {
      test: target({ consul: { address: proxy.address } }),
      guarded: target({ approval: 'always' }),
      bare: { consul: target().consul },
    },
    callbacks: { allow: [receiver.url] },
    people: { listed: { roles: ['viewer'] } },
    console: { oidc: { ...provider.settings, roles: { reviewers: ['approver'] } } },
  },
  { callbackSecret },
)
const onWorkerd = await startWorkerd(app)
await provider.admit(app.url, onWorkerd)

const eventsIn = (text) =>
  [...text.matchAll(/^event: (.*)\ndata: (.*)\nid: (.*)$/gm)].map(([, event, data, id]) => ({
    event,
    id,
    data: JSON.parse(data),
  }))

describe.each([
  ['Node', app.url],
  ['workerd', onWorkerd],
])('the API on %s', (_runtime, url) => {
  const api = apiClient(url, app.adminToken)
  const as = async (name, ...roles) => apiClient(url, await app.store.tokens.create(name, roles))
  const change = (s, value = '1', rest = {}) => ({
    stack: s,
    target: 'test',
    resources: { k: keys({ [`${s}/a`]: value }) },
    ...rest,
  })
  const post = (body, headers?) => api.call('POST', '/v1/requests', body, headers)
  const countFor = async (s) => (await api.get(`/v1/requests?stack=${s}`)).items.length

  test('a request is accepted, run and called back', async () => {
    const s = fresh()
    const { status, headers, body } = await post(
      change(s, 'v', { outputs: { id: '${k.id}' }, callback: { url: receiver.url } }),
    )
    expect([status, headers.get('location')]).toEqual([202, `/v1/requests/${body.id}`])
    expect(body).toMatchObject({ stack: s, action: 'apply', requester: 'admin', error: null })
    const { type, data } = await receiver.callbackFor(body.id)
    expect([type, data.outputs, await kv.get(`${s}/a`)]).toEqual(['request.succeeded', { id: 'consul' }, 'v'])
    expect(recordSchema.parse(await api.get(headers.get('location')))).toMatchObject({
      status: 'succeeded',
      revision: 1,
      attempts: [{ number: 1 }],
    })
    expect(stackSchema.parse(await api.get(`/v1/stacks/${s}`))).toMatchObject({
      owner: 'admin',
      target: 'test',
      resources: [{ name: 'k' }],
    })
  })

  test('only health and OpenAPI are open', async () => {
    const revoked = await as('revoked', 'admin')
    await app.store.tokens.revoke('revoked')
    for (const stranger of [apiClient(url), apiClient(url, 'sh_wrong'), revoked]) {
      for (const { method, path } of [...ROUTES, { method: 'get', path: '/v1/unknown' }]) {
        const { status, body } = await stranger.call(method.toUpperCase(), path.replace(/:\w+/, 'x'))
        expect([path, status, body.error.code]).toEqual([path, 401, 'unauthorized'])
      }
    }
    for (const path of ['/healthz', '/readyz', '/openapi.json'])
      expect((await apiClient(url).call('GET', path)).status).toBe(200)
  })

  test('roles decide what a token may do, and revealing is audited', async () => {
    const s = fresh()
    const [viewer, operator] = [await as('listed'), await as('operator', 'operator')]
    expect((await viewer.call('POST', '/v1/requests', change(s))).status).toBe(403)
    await operator.succeed(change(s, '1', { outputs: { p: { 'fn::secret': 'hush' } } }))
    expect(await viewer.get(`/v1/stacks/${s}/outputs`)).toEqual({ p: '[secret]' })
    expect((await operator.call('GET', `/v1/stacks/${s}/outputs?reveal=true`)).status).toBe(403)
    expect(await api.get(`/v1/stacks/${s}/outputs?reveal=true`)).toEqual({ p: 'hush' })
    expect((await api.get('/v1/audit?limit=1')).items).toMatchObject([
      { event: 'outputs.revealed', by: 'admin', stack: s },
    ])
  })

  test('an idempotency key gives one request, belongs to its principal, and refuses another body', async () => {
    const s = fresh()
    const key = { 'idempotency-key': fresh() }
    const twins = await Promise.all([1, 2, 3].map(() => api.submit(change(s), key)))
    expect([new Set(twins.map(({ id }) => id)).size, await countFor(s)]).toEqual([1, 1])
    const clash = await post(change(s, '2'), key)
    expect([clash.status, clash.body.error.code]).toEqual([409, 'idempotency_conflict'])
    expect((await (await as('other', 'operator')).submit(change(s), key)).id).not.toBe(twins[0].id)

    const destroying = () => api.submit({ stack: s, action: 'destroy' }, { 'idempotency-key': s, prefer: 'wait=100' })
    expect(await destroying()).toEqual(await destroying())
  })

  test('Prefer: wait gives up in time, and progress streams live and resumes', async () => {
    const s = fresh()
    const write = proxy.hold(/^PUT \/v1\/txn/, 'before')
    const { id, status } = await api.submit(change(s), { prefer: 'respond-async, wait=1' })
    expect(['queued', 'running']).toContain(status)
    const path = `/v1/requests/${id}/events`
    const live = await fetch(url + path, {
      headers: { authorization: `Bearer ${app.adminToken}`, 'accept-encoding': 'identity' },
    })
    let text = ''
    for await (const chunk of live.body.pipeThrough(new TextDecoderStream())) {
      text += chunk
      if (eventsIn(text).some(({ event }) => event === 'step')) break
    }
    const early = eventsIn(text)
    const resumed = api.call('GET', path, undefined, { 'last-event-id': early.at(-1).id })
    write.release()
    const all = [...early, ...eventsIn((await resumed).text)]
    expect(all.map(({ id, event, data }) => `${id} ${event} ${data.status ?? data.state ?? ''}`.trim())).toEqual([
      '1 status queued',
      '2 status running',
      '3 plan',
      '4 step started',
      '5 step done',
      '6 status succeeded',
      'end request succeeded',
    ])
    expect((await api.call('GET', path, undefined, { 'last-event-id': 'end' })).status).toBe(204)
  })

  test('the body is read whatever its encoding and Content-Type', async () => {
    const yaml = '---\r\nstack: enc\r\ntarget: test\r\naction: plan\r\nresources: {}\r\noutputs: { v: "ü=😀&" }\r\n'
    const utf16 = Buffer.from(`\uFEFF${yaml}`, 'utf16le')
    const bodies = [Buffer.from(yaml), Buffer.from(`\uFEFF${yaml}`), utf16, Buffer.from(utf16).swap16()]
    const types = [
      {},
      ...['application/json', 'application/x-www-form-urlencoded', 'text/plain'].map((type) => ({
        'content-type': type,
      })),
    ]
    for (const [index, body] of bodies.entries()) {
      expect((await api.submit(body, { ...types[index], prefer: 'wait=100' })).outputs).toEqual({ v: 'ü=😀&' })
    }
  })

  test('bad input is refused before anything is queued', async () => {
    const s = fresh()
    const { status, body } = await post(
      `stack: ${s}\ntarget: tset\nresources:\n  n:\n    type: nomad:Namespce\ncallback: { url: "https://example.com/" }`,
    )
    expect([status, body.error.code]).toEqual([422, 'invalid_document'])
    expect(body.error.problems).toMatchObject([
      { line: 2, path: 'target', message: expect.stringContaining('did you mean "test"') },
      { line: 5, path: 'resources.n.type' },
      { line: 6, path: 'callback.url' },
    ])
    const refusals = [
      ['', 400, 'empty'],
      [Buffer.from([0x61, 0xff]), 400, 'UTF-8'],
      ['x'.repeat(5 * 1024 * 1024), 413, 'limit'],
      [{ stack: s, resources: {} }, 422, 'required for a new stack'],
      [{ stack: [s], action: { a: 1 }, target: 'constructor', callback: 1 }, 422, 'must be text'],
      [{ stack: s, target: 'bare', resources: { n: namespace({}) } }, 422, 'has no nomad block'],
      [{ stack: s, action: 'destroy' }, 404, 'no stack'],
    ]
    for (const [sent, code, words] of refusals) {
      expect(await post(sent)).toMatchObject({
        status: code,
        body: { error: { message: expect.stringContaining(words) } },
      })
    }
    expect(await countFor(s)).toBe(0)
    expect((await api.call('GET', '/v1/requests?status=done')).status).toBe(400)
    expect((await api.call('GET', '/v1/requests/nothing/events')).status).toBe(404)
  })

  test('a stack is bound to its target', async () => {
    const s = fresh()
    await api.apply(s, {}, { target: 'bare' })
    expect((await api.apply(s, {})).target).toBe('bare')
    expect((await post(change(s))).body.error.message).toContain('bound to "bare"')
  })

  test('lists are filtered and paged', async () => {
    const s = fresh()
    const ids = []
    for (const action of ['apply', 'plan', 'plan', 'apply', 'plan'])
      ids.unshift((await api.succeed({ stack: s, target: 'test', action, resources: {} })).id)
    const page = (after = '') => api.get(`/v1/requests?stack=${s}&action=plan&limit=2${after && `&after=${after}`}`)
    const first = await page()
    const second = await page(first.next)
    expect([first, second].map(({ items }) => items.map(({ id }) => id))).toEqual([[ids[0], ids[2]], [ids[3]]])
    expect(second.next).toBeNull()

    const all = (await api.get('/v1/stacks?limit=200')).items.map(({ name }) => name)
    const { next } = await api.get('/v1/stacks?limit=1')
    expect((await api.get(`/v1/stacks?limit=200&after=${next}`)).items.map(({ name }) => name)).toEqual(all.slice(1))
  })

  test('approve, reject and cancel answer with the record', async () => {
    const s = fresh()
    const approver = await as('approver', 'approver')
    const ask = () => api.run(change(s, '1', { target: 'guarded' }))
    const act = (who, { id }, verb, body?) =>
      who.call('POST', `/v1/requests/${id}/${verb}`, body, { prefer: 'wait=100' })
    expect((await act(approver, await ask(), 'reject')).body).toMatchObject({
      status: 'rejected',
      decision: { by: 'approver' },
    })
    expect((await act(api, await ask(), 'cancel')).body.status).toBe('cancelled')

    const waiting = await ask()
    expect([waiting.status, await kv.get(`${s}/a`)]).toEqual(['awaiting_approval', undefined])
    expect((await act(api, waiting, 'approve', { plan: waiting.plan })).status).toBe(403)
    expect((await act(approver, waiting, 'cancel')).status).toBe(403)
    expect(await act(approver, waiting, 'approve', { plan: 'other' })).toMatchObject({
      status: 409,
      body: { error: { code: 'stale_plan' } },
    })
    expect((await act(approver, waiting, 'approve', { plan: waiting.plan })).body.status).toBe('succeeded')
    expect(await kv.get(`${s}/a`)).toBe('1')
    expect((await act(api, waiting, 'cancel')).status).toBe(409)
  })

  test('a full Redis gives an error to retry, never an acceptance', async () => {
    const s = fresh()
    const { redis } = app.store.db
    await redis.config('SET', 'maxmemory', '1')
    const { status, headers } = await post(change(s)).finally(() => redis.config('SET', 'maxmemory', '0'))
    expect([status, headers.has('retry-after'), await countFor(s)]).toEqual([503, true, 0])
  })

  test('the console is served, and its sign-in gives a session', async () => {
    const page = await fetch(`${url}/requests/any`)
    expect(page.headers.get('content-security-policy')).toContain("default-src 'none'; script-src 'self'")
    const [, script] = /<script type="module" src="(.*?)"/.exec(await page.text())
    const served = await fetch(url + script)
    expect(await served.text()).toContain('Sign in to stackhand')
    expect((await fetch(url + script, { headers: { 'if-none-match': served.headers.get('etag') } })).status).toBe(304)

    const [{ call }, ours] = [apiClient(url), { 'x-stackhand-console': '1' }]
    const { headers } = await call('POST', '/auth/token', { token: app.adminToken }, ours)
    const session = { ...ours, cookie: headers.get('set-cookie').split(';')[0] }
    expect((await call('GET', '/v1/me', undefined, session)).body.name).toBe('admin')
    await call('POST', '/auth/logout', {}, session)
    expect((await call('GET', '/v1/me', undefined, session)).status).toBe(401)
  })

  test("the console's sign-in through a provider gives a session with the groups' roles", async () => {
    // The second goes by what the first has learnt of the provider.
    for (const next of ['/stacks/any.name', '/requests/any']) {
      const { cookie, path } = await signInWithoutBrowser(url, 'reviewer', next)
      const { body } = await apiClient(url).call('GET', '/v1/me', undefined, { cookie, 'x-stackhand-console': '1' })
      expect([path, body.name, body.roles]).toEqual([next, 'reviewer@example.test', ['approver']])
      expect((await fetch(url + path)).status).toBe(200)
    }
  })

  test('an admin ends a session, and its open stream with it', async () => {
    const { id } = await api.run(change(fresh(), '1', { target: 'guarded' }))
    const { cookie } = await signInWithoutBrowser(url, 'reviewer')
    const stream = await fetch(`${url}/v1/requests/${id}/events`, { headers: { cookie } })
    expect((await api.call('POST', '/v1/sessions/reviewer@example.test/end')).status).toBe(200)
    expect([stream.status, await stream.text()]).toEqual([200, expect.not.stringContaining('event: request')])
    expect((await api.get('/v1/sessions')).items).toEqual([])
    await api.call('POST', `/v1/requests/${id}/cancel`)
  })

  test('OpenAPI describes every route and resource', async () => {
    const { paths, components } = await api.get('/openapi.json')
    for (const { method, path } of ROUTES) expect(paths[path.replace(/:(\w+)/, '{$1}')][method].responses).toBeDefined()
    expect(JSON.stringify(components.schemas.Request)).toMatch(/nomad:Job.*preserveCounts.*consul:Service/)
    expect(components.schemas.Record.properties.status.enum).toContain('awaiting_approval')
  })
})

test("the Cloudflare bundle holds nothing of a target's settings", () => {
  const bundled = readFileSync(`${app.folder}/project/.stackhand/cloudflare/config.json`, 'utf8')
  expect(bundled).toContain('guarded')
  for (const text of [nomad.token, consul.token, nomad.address]) expect(bundled).not.toContain(text)
})

test('Prefer: wait outlasts a Redis call that times out', async () => {
  const write = proxy.hold(/^PUT \/v1\/txn/, 'before')
  const stack = fresh()
  const { id } = await app.submit({ stack, target: 'test', resources: { k: keys({ [stack]: '1' }) } })
  const answers = [app.url, onWorkerd].map((url) => apiClient(url, app.adminToken).settled(id))
  const { redis } = app.store.db
  await expect.poll(() => redis.pubsub('NUMSUB', KEYS.events(id))).toEqual([KEYS.events(id), 2])
  // A wait looks once a second, and gives a call a second and a half.
  await redis.call('CLIENT', 'PAUSE', 3000)
  await redis.ping()
  write.release()
  expect(await Promise.all(answers)).toMatchObject([{ status: 'succeeded' }, { status: 'succeeded' }])
})
