import { afterEach, expect, test } from 'vitest'
import { controlPlane } from '../doubles/control-plane.ts'
import { makeGateway } from '../providers/bad-answers/gateway.ts'
import { keys, ops, token } from '../support/documents.ts'
import { isWrite } from '../support/listeners.ts'
import { consul, fresh, kv, nomad } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

const [gateway, cpln] = [makeGateway(), await controlPlane()]
const through = async ({ address }) => ({ address: await gateway.front(() => address) })
const endpoint = await gateway.front(() => cpln.block.endpoint)
const app = await startStackhand({
  targets: {
    test: target({ nomad: await through(nomad), consul: await through(consul), cpln: { ...cpln.block, endpoint } }),
  },
})
function answerWrites(answer?) {
  gateway.meddle = async (call, pass) => (answer && isWrite(call) ? answer : pass())
}
afterEach(() => answerWrites())

const variable = (path, value) => ({ type: 'nomad:Variable', properties: { path, items: { value } } })
const TAKEN = { status: 200, body: '{"Results":[],"Errors":null}' }

test.each([
  ['a key, with an empty 200', { status: 200 }, 'target_unreachable', (s, value) => keys({ [s]: value })],
  ["a key, in Consul's own words", TAKEN, 'verification_failed', (s, value) => keys({ [s]: value })],
  ['a variable, with a 404', { status: 404 }, 'target_unreachable', variable],
  ['a token, with a 503', { status: 503 }, 'target_unreachable', (s, value) => token({ name: s + value })],
])('a write that a gateway has answered alone is not among the changes: %s', async (_, answer, code, declare) => {
  const stack = fresh()
  const apply = (value) => ({ stack, resources: { it: declare(stack, value) } })
  for (const request of [apply('1'), apply('2'), { stack, action: 'destroy' }]) {
    answerWrites(answer)
    expect(await app.run(request)).toMatchObject({ changes: [], error: { code, resource: 'it' } })
    answerWrites()
    expect((await app.succeed(request)).changes).toHaveLength(1)
  }
})

test('a write that was made is among the changes, although its answer is lost', async () => {
  const s = fresh()
  await app.apply(s, { it: keys({ [`${s}/a`]: '1', [`${s}/b`]: '2' }) })
  gateway.meddle = (call, pass) => pass().then((answer) => (isWrite(call) ? { status: 502 } : answer))
  const record = await app.run({ stack: s, resources: { it: keys({ [`${s}/a`]: '1' }) } })
  expect([record.status, ops(record), await kv.under(`${s}/`)]).toEqual(['failed', ['update it'], { a: '1' }])
})

test("a gateway that blanks Control Plane's writes is unreachable, to a create and to a delete", async () => {
  const [old, next] = [fresh(), fresh()]
  const spec = { acceptAllHosts: true, ports: [{ number: 443 }] }
  const site = (s) => ({ site: { type: 'cpln:Domain', properties: { name: `${s}.${cpln.apex}`, spec } } })
  await app.apply(old, site(old))
  answerWrites({ status: 200 })
  const requests = [
    { stack: old, action: 'destroy' },
    { stack: next, resources: site(next) },
  ]
  for (const record of await Promise.all(requests.map((request) => app.run(request))))
    expect(record).toMatchObject({ changes: [], error: { code: 'target_unreachable' } })
  answerWrites()
  await app.destroy(old)
  expect(await cpln.get(`/domain/${old}.${cpln.apex}`)).toBeUndefined()
})
