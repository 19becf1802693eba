import { expect, test } from 'vitest'
import { destroyInConsole, openStack } from '../console/stack-life.ts'
import { controlPlane } from '../doubles/control-plane.ts'
import { forward, serveDouble } from '../doubles/http.ts'
import { card, shows } from '../support/browser.ts'
import { ops } from '../support/documents.ts'
import { fresh } from '../support/servers.ts'
import { QUIET, startStackhand } from '../support/stackhand.ts'

const api = await controlPlane()
/** While set, sees each call first, and may answer it. */
let meddle = null
const endpoint = await serveDouble(async (call) => (await meddle?.(call)) ?? forward(api.block.endpoint, call))
const app = await startStackhand({ targets: { test: { ...QUIET, cpln: { ...api.block, endpoint } } } })

const to = (name) => `/org/${api.org}/gvc/shop/workload/${name}`
const nameOf = (s) => `${s}.${api.apex}`
const domain = (s, port = {}, rest = {}) => ({
  site: {
    type: 'cpln:Domain',
    properties: {
      name: nameOf(s),
      spec: { acceptAllHosts: true, ports: [{ number: 443, protocol: 'http2', ...port }] },
      ...rest,
    },
  },
})
const RECORDS = { outputs: { records: '${site.statuses[0].dnsConfigs}' } }
const live = (s) => api.get(`/domain/${nameOf(s)}`)
const routesOf = async (s) => (await live(s)).spec.ports[0].routes

async function addRoute(s, prefix) {
  const { spec } = await live(s)
  spec.ports[0].routes = [...(spec.ports[0].routes ?? []), { prefix, workloadLink: to('theirs') }]
  await api.patch(`/domain/${nameOf(s)}`, { '$replace/spec': spec })
}

test('the DNS records that it asks for are outputs of its first apply', async () => {
  const s = fresh()
  const routes = [{ workloadLink: to('web') }]
  const { outputs } = await app.apply(s, domain(s, { routes }), RECORDS)
  const { alias } = await api.get('/gvc/shop')
  expect(outputs.records).toMatchObject([
    { type: 'CNAME', host: nameOf(s), value: expect.stringMatching(`^${alias}\\.`) },
  ])
  await app.destroy(s)
})

test("the console shows a domain's DNS records, and destroys it", async (context) => {
  const s = fresh()
  await app.apply(s, domain(s, { routes: [{ workloadLink: to('web') }] }), RECORDS)
  const page = await openStack(context, app.url, app.adminToken, s)
  await shows(card(page, 'Resources'), 'cpln:Domain')
  await shows(card(page, 'Outputs'), 'CNAME')
  await destroyInConsole(page, s)
  expect(await live(s)).toBeUndefined()
})

test("a DNS record whose GVC's alias is not known has no value, and a note says why", async () => {
  const s = fresh()
  meddle = ({ url }) => (url.pathname.includes('/gvc/') ? { status: 403, body: { message: 'no view' } } : undefined)
  const applying = app.apply(s, domain(s, { routes: [{ workloadLink: to('web') }] }), RECORDS)
  const { outputs, notes } = await applying.finally(() => {
    meddle = null
  })
  expect([outputs.records[0].value, notes.join()]).toEqual(['', expect.stringContaining('the GVC "shop"')])
  await app.destroy(s)
})

test('with a gvcLink the mode is ns, unless the domain has one and another mode already', async () => {
  const s = fresh()
  const modeAfter = async (spec) => {
    await app.apply(s, domain(s, {}, { spec: { gvcLink: '//gvc/shop', ...spec } }))
    return (await live(s)).spec.dnsMode
  }
  expect([await modeAfter({}), await modeAfter({ dnsMode: 'cname' }), await modeAfter({})]).toEqual([
    'ns',
    'cname',
    'cname',
  ])
  await app.destroy(s)
})

test('maxAge is sent in one whole unit', async () => {
  const s = fresh()
  for (const [maxAge, sent] of [
    ['2d', '48h'],
    ['1h30m', '90m'],
  ]) {
    await app.apply(s, domain(s, { cors: { maxAge } }))
    expect((await live(s)).spec.ports[0].cors.maxAge).toBe(sent)
  }
  const { message } = await app.refused({ stack: s, resources: domain(s, { cors: { maxAge: '1500ms' } }) })
  expect(message).toContain('must be whole seconds')
  await app.destroy(s)
})

test('a domain whose ownership is unproved fails with the records that would prove it', async () => {
  const s = fresh()
  const error = await app.fail({ stack: s, resources: domain(s, {}, { name: `${s}.example` }) })
  expect(error).toMatchObject({ code: 'target_rejected', message: expect.stringContaining(`_cpln.${s}.example TXT`) })
})

test("others' routes survive every update, even one that they collide with, and are no drift", async () => {
  const s = fresh()
  await app.apply(s, domain(s))
  await addRoute(s, '/first')
  expect((await app.check(s)).changes).toEqual([])
  await app.apply(s, domain(s, {}, { description: 'new' }))
  meddle = async ({ method }) => {
    if (method !== 'PATCH') return
    meddle = null
    await addRoute(s, '/second')
  }
  await app.apply(s, domain(s, { tls: { minProtocolVersion: 'TLSV1_3' } }))
  expect((await routesOf(s)).map(({ prefix }) => prefix).sort()).toEqual(['/first', '/second'])
  expect((await app.fail({ stack: s, resources: domain(s, { number: 8443 }) })).code).toBe('in_use')
  expect((await app.fail({ stack: s, action: 'destroy' })).code).toBe('in_use')
  const declaring = (workload) =>
    domain(s, { routes: ['/first', '/second'].map((prefix) => ({ prefix, workloadLink: to(workload) })) })
  expect((await app.fail({ stack: s, resources: declaring('ours') })).code).toBe('already_exists')
  await app.apply(s, declaring('theirs'))
  await app.apply(s, declaring('ours'))
  await app.destroy(s)
})

test('routes that differ only by host are two, and only the order of regex routes counts', async () => {
  const s = fresh()
  const [eu, us] = ['eu', 'us'].map((hostPrefix) => ({ prefix: '/', hostPrefix, workloadLink: to(hostPrefix) }))
  const [a, b] = ['^/a', '^/b'].map((regex) => ({ regex, workloadLink: to('web') }))
  await app.apply(s, domain(s, { routes: [eu, us] }))
  expect((await app.apply(s, domain(s, { routes: [us, eu] }))).changes).toEqual([])
  await app.apply(s, domain(s, { routes: [us] }))
  expect(await routesOf(s)).toEqual([us])
  await app.apply(s, domain(s, { routes: [a, b] }))
  expect(ops(await app.apply(s, domain(s, { routes: [b, a] })))).toEqual(['update site'])
  expect(await routesOf(s)).toEqual([b, a])
  await app.destroy(s)
})

test('a domain that cannot be read is neither written nor taken for gone', async () => {
  const s = fresh()
  await app.apply(s, domain(s))
  const { version } = await live(s)
  for (const status of [403, 404, 500]) {
    meddle = ({ method }) => (method === 'GET' ? { status, body: { status, message: 'no' } } : undefined)
    await app.fail({ stack: s, resources: domain(s, {}, { description: 'new' }) })
  }
  meddle = null
  expect((await live(s)).version).toBe(version)
  expect((await app.check(s)).changes).toEqual([])
  await app.destroy(s)
})

test('a rate limit is waited out, and a quota is not', async () => {
  const s = fresh()
  let posts = 0
  const limiting =
    (message, times) =>
    ({ method }) =>
      method === 'POST' && ++posts <= times ? { status: 429, body: { message } } : undefined
  meddle = limiting('Domain quota reached', 9)
  expect([(await app.fail({ stack: s, resources: domain(s) })).code, posts]).toEqual(['target_rejected', 1])
  meddle = limiting('Too many requests', 3)
  await app.apply(s, domain(s))
  expect(posts).toBe(4)
  await app.destroy(s)
})
