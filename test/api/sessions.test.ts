import { describe, expect, test } from 'vitest'
import { hashOf } from '../../store/admin/tokens.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { startIssuer } from '../support/issuer.ts'
import { fresh } from '../support/servers.ts'
import { sessionOfAccount, sessionOfToken } from '../support/sign-in.ts'
import { apiClient, startStackhand } from '../support/stackhand.ts'

const { issuer, audience, settings, sign, account } = await startIssuer()
// With no worker, a request stays queued and its stream stays open.
const app = await startStackhand(
  {
    people: { kim: { roles: ['viewer'], email: 'kim@example.test' } },
    oidc: [{ issuer, audience, principals: [{ name: 'pipeline', claims: { sub: 'one' }, roles: ['viewer'] }] }],
    console: { oidc: { ...settings, roles: { staff: ['viewer'] } } },
  },
  { worker: false },
)
const signOn = (email) => sessionOfAccount(app.url, account({ email, email_verified: true, groups: ['staff'] }))
const statusOf = async ({ call }) => (await call('GET', '/v1/me')).status
const cli = (...args) => app.cli(args, { STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken })
const listed = async (kind, name) => (await app.get(`/v1/${kind}`)).items.filter((one) => one.name === name)

test("an admin lists sessions, and ends one alone or all of a person's", async () => {
  const sessions = []
  for (const name of ['kim', 'kim', 'kim', 'lee']) sessions.push(await signOn(`${name}@example.test`))
  const kims = await listed('sessions', 'kim')
  expect(kims).toMatchObject(Array(3).fill({ email: 'kim@example.test', token: null, current: false }))
  expect(Math.round((Date.parse(kims[0].expiresAt) - Date.parse(kims[0].startedAt)) / 3_600_000)).toBe(8)
  expect((await sessions[3].call('POST', `/v1/sessions/${kims[0].id}/end`)).status).toBe(403)

  expect((await app.call('POST', `/v1/sessions/${kims[0].id}/end`)).body).toEqual({ ended: 1 })
  expect(await Promise.all(sessions.map(statusOf))).toEqual([401, 200, 200, 200])
  expect((await cli('session', 'list')).stdout).toMatch(new RegExp(`${kims[1].id} +kim +kim@example.test`))
  expect((await cli('session', 'end', 'Kim@example.test')).stdout).toBe('ended 2 sessions\n')
  expect(await Promise.all(sessions.map(statusOf))).toEqual([401, 401, 401, 200])
  // What it has sent may be scheduled for any time, so its mark does not expire.
  const { redis } = app.store.db
  const lives = await Promise.all((await redis.keys(KEYS.session('*'))).map((key) => redis.pttl(key)))
  expect(lives.filter((ms) => ms === -1)).toHaveLength(3)
  expect((await app.call('POST', '/v1/sessions/kim/end')).status).toBe(404)
  const { items } = await app.get('/v1/audit?event=session.ended&by=admin')
  expect(items.map(({ detail }) => detail).sort()).toEqual(kims.map(({ id }) => `${id} of kim`).sort())
})

test('a token is revoked alone by its ID, with its sessions, and its replacement goes on', async () => {
  const name = fresh()
  const make = async () => (await app.call('POST', '/v1/tokens', { name, roles: ['viewer'] })).body
  const made = [await make(), await make(), await make()]
  const sessions = await Promise.all(made.map(({ token }) => sessionOfToken(app.url, token)))
  expect((await cli('token', 'list')).stdout).toMatch(new RegExp(`${made[0].id} +admin`))

  expect((await app.call('POST', `/v1/tokens/${made[0].id}/revoke`)).body).toEqual({ revoked: 1 })
  expect((await cli('token', 'revoke', made[1].id)).stdout).toBe('revoked 1 token\n')
  const callers = [...made.map(({ token }) => apiClient(app.url, token)), ...sessions]
  expect(await Promise.all(callers.map(statusOf))).toEqual([401, 401, 200, 401, 401, 200])
  expect(await listed('tokens', name)).toMatchObject([{ id: made[2].id, madeBy: 'admin' }])
  expect(await listed('sessions', name)).toMatchObject([{ token: made[2].id }])
  expect((await app.call('POST', `/v1/tokens/${made[0].id}/revoke`)).status).toBe(404)
})

describe.concurrent('an open stream', () => {
  const bearing = (token) => ({ authorization: `Bearer ${token}` })
  const tokenOf = (name, options = {}) => app.store.tokens.create(name, ['viewer'], options)
  const revoke = (name) => () => app.call('POST', `/v1/tokens/${name}/revoke`)
  const nothing = () => {}

  /** Each gives the headers to open it with, and what ends their worth. */
  const ENDINGS = {
    'its token is revoked': async (name) => [bearing(await tokenOf(name)), revoke(name)],
    'its token expires': async (name) => [bearing(await tokenOf(name, { expires: '12s' })), nothing],
    // An issuer's clock may be 30 s off.
    'its JWT expires': async () => [bearing(await sign({ exp: Math.floor(Date.now() / 1000) - 18 })), nothing],
    "its session's token is revoked": async (name) => [
      (await sessionOfToken(app.url, await tokenOf(name))).headers,
      revoke(name),
    ],
    async 'its person signs out'(name) {
      const { headers, signOut } = await signOn(`${name}@example.test`)
      return [headers, signOut]
    },
    async 'its session expires'(name) {
      const { headers } = await sessionOfToken(app.url, await tokenOf(name))
      return [headers, () => app.store.db.redis.pexpire(KEYS.session(hashOf(headers.cookie.split('=')[1])), 0)]
    },
    async 'an admin ends its session'(name) {
      const { headers } = await signOn(`${name}@example.test`)
      return [headers, () => app.call('POST', `/v1/sessions/${name}@example.test/end`)]
    },
  }

  const queue = async () => (await app.submit({ stack: fresh(), resources: {} })).id

  async function open(id, headers) {
    const follow = () => fetch(`${app.url}/v1/requests/${id}/events`, { headers })
    const response = await follow()
    expect(response.status).toBe(200)
    return { id, follow, text: response.text() }
  }

  test.each(Object.keys(ENDINGS))('ends when %s', async (ending) => {
    const id = await queue()
    const [headers, end] = await ENDINGS[ending](fresh())
    const { follow, text } = await open(id, headers)
    await end()
    expect(await text).not.toContain('event: request')
    expect((await follow()).status).toBe(401)
  })

  test('tells nothing that happens after a revocation, while that of a replacement goes on', async () => {
    const name = fresh()
    const make = async () => (await app.call('POST', '/v1/tokens', { name, roles: ['viewer'] })).body
    const [old, next] = [await make(), await make()]
    const [stopped, going] = [
      await open(await queue(), bearing(old.token)),
      await open(await queue(), bearing(next.token)),
    ]
    const waiting = apiClient(app.url, old.token).settled(stopped.id)
    await revoke(old.id)()
    for (const { id } of [stopped, going]) await app.call('POST', `/v1/requests/${id}/cancel`)
    expect((await stopped.text) + JSON.stringify(await waiting)).not.toContain('cancelled')
    expect(await going.text).toMatch(/cancelled.*event: request/s)
  })
})
