import { describe, expect, test } from 'vitest'
import { nextCheck } from '../../core/model/drift-schedule.ts'
import { commonFolder, groupByTopFolder } from '../../workers/providers/consul/folders.ts'
import { keys } from '../support/documents.ts'
import { listen, startInbox, startRelay } from '../support/listeners.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { spawnCli, startStackhand, target } from '../support/stackhand.ts'

const inbox = await startInbox()
const relay = await startRelay(consul.address)
const fragile = await startRelay(consul.address)
const app = await startStackhand({
  targets: {
    usual: target(),
    relayed: target({ consul: { address: relay.address }, watch: true }),
    fragile: target({ consul: { address: fragile.address }, watch: true, drift: { unknownAfter: '0' } }),
    blind: target({ watch: false, drift: { schedule: 'never' } }),
    sleepy: target({ watch: false }),
  },
  wake: [{ url: await listen((_request, _body, response) => response.writeHead(204).end()), targets: ['sleepy'] }],
  callbacks: { allow: [inbox.url] },
  notify: [
    { events: ['stack.*'], url: `${inbox.url}/route` },
    { events: ['stack.*'], stacks: ['team-*'], url: `${inbox.url}/team` },
  ],
})
const cli = (...args) => spawnCli(args, { env: { STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken } }).ended
const driftOf = async (stack) => (await app.get(`/v1/stacks/${stack}`)).drift
const becomes = (stack, status) => expect.poll(async () => (await driftOf(stack)).status).toBe(status)
const routed = (stack) => inbox.about(stack, '/route').map(({ type }) => type)
const listed = async (status) => (await app.get(`/v1/stacks?drift=${status}`)).items.map(({ name }) => name)
const scheduleOf = async (stack, on = 'usual') => (await app.store.checks.schedules(on)).get(stack)

async function made(more = {}) {
  const stack = fresh()
  await app.apply(stack, { k: keys({ [`${stack}/a`]: '1' }) }, { target: 'usual', ...more })
  return stack
}

test('a stack without settings is watched by events and hourly, and its callback hears only what it asks for', async () => {
  const s = await made({ callback: { url: inbox.url } })
  expect(await driftOf(s)).toMatchObject({ status: 'in_sync', watched: true, settings: null })
  await expect.poll(() => scheduleOf(s)).toEqual({ schedule: '1h', timezone: 'UTC' })
  await kv.set(`${s}/a`, 'by hand')
  await becomes(s, 'drifted')
  await kv.set(`${s}/a`, '1')
  await becomes(s, 'in_sync')
  await kv.set(`${s}/a`, 'again')
  await expect.poll(() => routed(s)).toEqual(['stack.drifted', 'stack.in_sync', 'stack.drifted'])
  expect(inbox.types(s)).toEqual([])

  await app.check(s)
  await app.apply(s, { k: keys({ [`${s}/a`]: '1' }) })
  await expect.poll(() => [inbox.types(s), routed(s).length]).toEqual([['drifted', 'in_sync'], 4])
})

test('one that opts out is not checked, and shows as not watched with the time of its last check', async () => {
  const [s, witness] = [await made(), await made()]
  expect((await cli('watch', s, '--off')).stdout).toContain('drift: not watched')
  await expect.poll(() => scheduleOf(s)).toBeUndefined()
  const before = await driftOf(s)
  expect(before).toMatchObject({ watched: false, settings: false, checkedAt: expect.any(String) })
  await kv.set(`${s}/a`, 'by hand')
  await kv.set(`${witness}/a`, 'by hand')
  await becomes(witness, 'drifted')
  expect(await app.get(`/v1/stacks/${s}/drift`)).toMatchObject(before)

  expect([await listed('not_watched'), (await listed('in_sync')).includes(s)]).toEqual([[s], false])
  expect((await app.call('GET', '/metrics')).text).toContain('stackhand_stacks{target="usual",drift="not_watched"} 1')
  for (const { stdout } of await Promise.all([cli('stacks'), cli('drift'), cli('drift', s)]))
    expect(stdout).toMatch(new RegExp(`${s}.* not watched.*${before.checkedAt}`))

  await app.succeed({ stack: s, drift: null })
  await becomes(s, 'drifted')
  expect((await driftOf(s)).watched).toBe(true)
})

test('its own settings are kept while it is not watched, and come back with --resume', async () => {
  const [stack, drift] = [fresh(), { schedule: '2d', remediate: true }]
  await app.apply(stack, {}, { target: 'usual', drift })
  await app.succeed({ stack, drift: false })
  for (const again of [{ drift: false }, {}]) await app.apply(stack, {}, again)
  expect(await driftOf(stack)).toMatchObject({ watched: false, settings: false, pausedSettings: drift })
  expect((await cli('watch', stack, '--resume')).code).toBe(0)
  const { settings, pausedSettings } = await driftOf(stack)
  expect([settings, pausedSettings]).toEqual([drift, undefined])
  for (const next of [false, null, false]) await app.succeed({ stack, drift: next })
  expect(await driftOf(stack)).not.toHaveProperty('pausedSettings')
})

test('`drift: false` is read from YAML and kept by later applies, and `true` is refused', async () => {
  const stack = fresh()
  await app.succeed(`stack: ${stack}\ntarget: usual\ndrift: false\nresources: {}`)
  await app.apply(stack, {})
  expect((await driftOf(stack)).watched).toBe(false)
  expect((await app.refused({ stack, drift: true })).message).toContain('drift: must be a map')
  expect((await app.refused({ stack, action: 'check', drift: false })).message).toContain('goes only with')
})

test('with neither events nor a schedule, a stack is not watched, whatever its settings', async () => {
  const s = await made({ target: 'blind', drift: {} })
  expect((await driftOf(s)).watched).toBe(false)
  await app.succeed({ stack: s, drift: { schedule: '1d' } })
  expect((await driftOf(s)).watched).toBe(true)

  const [never, query] = [{ target: 'usual', drift: { schedule: 'never' } }, fresh()]
  await app.apply(query, { q: { type: 'consul:PreparedQuery', properties: { name: query, service: 'a' } } }, never)
  expect([(await driftOf(query)).watched, (await driftOf(await made(never))).watched]).toEqual([false, true])
  await app.destroy(query)
})

test('where workers scale to zero, the default checks fall together, and a schedule of its own keeps its place', async () => {
  const stacks = await Promise.all(
    [{}, {}, { drift: { schedule: '1h' } }].map((more) => made({ target: 'sleepy', ...more })),
  )
  await expect.poll(async () => (await app.store.checks.schedules('sleepy')).size).toBe(3)
  const now = Date.now()
  const [a, b, own] = await Promise.all(stacks.map(async (s) => nextCheck(await scheduleOf(s, 'sleepy'), s, now)))
  expect([a, a % 3_600_000, a - now <= 3_600_000, own === a]).toEqual([b, 0, true, false])
})

test('an outage is reported by one stack for each set of routes, and by each stack that has settings', async () => {
  const plain = await Promise.all([1, 2, 3].map(() => made({ target: 'fragile' })))
  const [own, team] = [await made({ target: 'fragile', drift: {} }), fresh('team')]
  await app.apply(team, { k: keys({ [`${team}/a`]: '1' }) }, { target: 'fragile' })
  const heard = () => [plain.flatMap(routed), routed(own), routed(team)].map((types) => types.length)
  for (const count of [2, 4]) {
    fragile.cut()
    for (const s of [...plain, own, team]) await becomes(s, 'unknown')
    fragile.mend()
    for (const s of [...plain, own, team]) await becomes(s, 'in_sync')
    await expect.poll(heard).toEqual([count, count, count])
  }
  expect(inbox.about(team, '/team')[0].type).toBe('stack.unknown')
})

test('a role that loses its policy is drifted, though its own index stays', async () => {
  const s = fresh()
  const { ID } = await consul.put('/v1/acl/policy', { Name: s })
  const role = { type: 'consul:AclRole', properties: { name: s, policies: [s] } }
  const { finishedAt } = await app.apply(s, { role }, { target: 'usual' })
  await expect.poll(async () => (await driftOf(s)).checkedAt > finishedAt).toBe(true)
  await consul.delete(`/v1/acl/policy/${ID}`)
  // This ends the blocking query, which would otherwise wait out its time.
  await consul.put('/v1/acl/role', { Name: fresh() })
  await becomes(s, 'drifted')
})

describe("Consul's keys", () => {
  const queries = () => relay.waiting().filter((call) => call.includes('wait='))
  const followed = () => queries().map((call) => call.replace(/^GET \/v1\/kv\/|dc=dc1&|index=.*/g, ''))

  test('are followed by top folder, and never by reading the whole store', async () => {
    const [s, a, b, lone] = [fresh(), fresh('a'), fresh('b'), fresh('c')]
    const values = { [`${a}/x/1`]: '1', [`${a}/y/1`]: '1', [`${b}/z/1`]: '1', [lone]: '1' }
    await app.apply(s, { k: keys(values) }, { target: 'relayed' })
    await expect.poll(() => followed().sort()).toEqual([`${a}/?recurse=true&`, `${b}/z/?recurse=true&`, `${lone}?`])
    for (const path of [`${b}/z/1`, lone]) {
      await kv.set(path, 'by hand')
      await becomes(s, 'drifted')
      await kv.set(path, '1')
      await becomes(s, 'in_sync')
    }
    await app.destroy(s)
  })

  test('in more folders than Consul allows connections share some', async () => {
    const s = fresh()
    const paths = Array.from({ length: 250 }, (_, n) => `${s}-${n}/a`)
    await app.apply(s, { k: keys(Object.fromEntries(paths.map((path) => [path, '1']))) }, { target: 'relayed' })
    await expect.poll(() => queries().length).toBe(32)
    await kv.set(paths[123], 'by hand')
    await becomes(s, 'drifted')
    expect(relay.calls.filter((call) => call.startsWith('GET /v1/kv/?'))).toEqual([])
    await app.destroy(s)
  })

  test('share a connection only with those whose names begin most alike', () => {
    const paths = ['apps/a', 'apps/b/c', 'team-a/x', 'team-b/x', 'tools/x', 'vault-sync']
    const reads = (most) => [...Map.groupBy(paths, groupByTopFolder(paths, most)).values()].map(commonFolder)
    expect([reads(4), reads(1)]).toEqual([
      ['apps/', 'team-', 'tools/', 'vault-sync'],
      ['apps/', 't', 'vault-sync'],
    ])
  })
})

test('without a worker, a stack is watched only until it has missed a check', async () => {
  const [hourly, often, byEvents] = await Promise.all(
    [{}, { drift: { schedule: '1s' } }, { drift: { schedule: 'never' } }].map(made),
  )
  const watched = () => Promise.all([hourly, often, byEvents].map(async (s) => (await driftOf(s)).watched))
  await app.stopWorker()
  await expect.poll(watched).toEqual([true, false, false])
  expect(await listed('not_watched')).toContain(often)
  expect((await cli('drift', often)).stdout).toMatch(/not watched, last checked at.*no worker is running/s)
  await app.restartWorker()
  expect(await watched()).toEqual([true, true, true])
})
