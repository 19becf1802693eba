import { join } from 'node:path'
import { expect, test } from 'vitest'
import { startServer } from '../../functions/node.ts'
import { prune } from '../../store/maintenance/prune.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { keys } from '../support/documents.ts'
import { haltingAt } from '../support/halting.ts'
import { listen } from '../support/listeners.ts'
import { decide, flagTemplate, fleetOf, rollOut, settledRollout, statuses } from '../support/rollouts.ts'
import { fresh, kv } from '../support/servers.ts'
import { afterFile, apiClient, QUIET, spawnCli, startStackhand, target } from '../support/stackhand.ts'

const calls = []
const url = await listen((request, body, response) => {
  calls.push({ path: request.url, ...JSON.parse(body) })
  response.writeHead(204).end()
})
const app = await startStackhand({
  targets: { test: target(QUIET) },
  templates: { flag: flagTemplate() },
  limits: { lease: '2s' },
  callbacks: { allow: [url] },
  wake: [{ url: `${url}/wake`, every: '1s' }],
})
const { names, stacks, shares } = await fleetOf(app, 2)
const requestsOf = async (stack, { id }) =>
  (await app.get(`/v1/requests?stack=${stack}&action=apply`)).items.filter(({ rollout }) => rollout === id)

test('a rollout wakes a worker, outlives one that is killed, and is finished by one that drains', async () => {
  await app.stopWorker()
  const unwanted = await rollOut(app, { stacks, set: { share: 9 } }, {})
  expect(statuses((await decide(app, unwanted, 'cancel')).body)).toEqual(['cancelled', 'skipped', 'skipped'])
  const sent = await rollOut(app, { stacks, set: { share: 1 }, callback: { url } }, {})
  await expect.poll(() => calls.map(({ path }) => path)).toContain('/wake')
  await spawnCli(['worker'], { env: { ...app.env, ...haltingAt('wave sent', 'SIGKILL') } }).ended
  expect((await app.get(`/v1/rollouts/${sent.id}`)).stacks[0].request).toBeNull()
  expect(await requestsOf(names[0], sent)).toHaveLength(1)

  expect((await app.cli(['worker', '--drain'])).code).toBe(0)
  expect(statuses(await app.get(`/v1/rollouts/${sent.id}`))).toEqual(['succeeded', 'succeeded', 'succeeded'])
  expect([await shares(), (await requestsOf(names[0], sent)).length]).toEqual([['1', '1'], 1])
  expect(calls.filter(({ data }) => data.id === sent.id).map(({ type }) => type)).toEqual(['rollout.succeeded'])
})

test('an upgrade takes the outdated stacks to the current version', async () => {
  const upgraded = { templates: { flag: flagTemplate({ outputs: { share: '${parameters.share}' } }) } }
  await app.restartWorker(upgraded)
  const server = await startServer({
    ...app.configure(upgraded),
    redisUrl: app.redis.url,
    keyring: app.keyring,
    log() {},
    host: '127.0.0.1',
    port: 0,
  })
  afterFile(server.stop)
  const api = apiClient(server.url, app.adminToken)
  await api.succeed({ stack: names[1], upgrade: true })
  const { version } = await api.get('/v1/templates/flag')
  const env = { STACKHAND_URL: server.url, STACKHAND_TOKEN: api.token }
  const { stdout } = await app.cli(['stacks', '--template', 'flag', '--outdated'], env)
  expect(names.map((name) => stdout.includes(name))).toEqual([true, false])
  expect(stdout).toMatch(new RegExp(`flag@(?!${version})[0-9a-f]{12}`))

  expect((await rollOut(api, { template: 'flag', upgrade: true })).status).toBe('succeeded')
  expect([(await api.get('/v1/stacks?outdated=true')).items, await shares()]).toEqual([[], ['1', '1']])
})

test('a reference that only the change makes still puts its upstream first', async () => {
  const stem = fresh()
  const [reader, upstream] = [`${stem}-a`, `${stem}-b`]
  const variables = { from: names[1], share: '2' }
  await app.apply(upstream, {}, { variables, outputs: { share: '${share}' } })
  const up = { type: 'pulumi:pulumi:StackReference', properties: { name: '${from}' } }
  await app.apply(reader, { up, k: keys({ [reader]: '${up.outputs.share}' }) }, { variables })
  const done = await rollOut(app, { stacks: `${stem}-*`, set: { from: upstream, share: '3' } })
  expect([done.status, done.stacks.map(({ stack }) => stack)]).toEqual(['succeeded', [upstream, reader]])
  expect(await kv.get(reader)).toBe('3')
})

test('a rollout expires unless it is approved in time, and a revoked approval writes nothing', async () => {
  const guarded = { targets: { test: target({ ...QUIET, approval: 'always' }) } }
  await app.restartWorker({ ...guarded, limits: { approval: '500ms' } })
  const late = await rollOut(app, { stacks, set: { share: 5 } }, {})
  await expect.poll(async () => (await app.get(`/v1/rollouts/${late.id}`)).status).toBe('expired')

  await app.restartWorker(guarded)
  const waiting = await rollOut(app, { stacks, set: { share: 5 } })
  await app.stopWorker()
  await (await app.as('leaver', 'approver')).call('POST', `/v1/rollouts/${waiting.id}/approve`, { plan: waiting.plan })
  await app.store.tokens.revoke('leaver')
  await app.restartWorker(guarded)
  const ended = await settledRollout(app, waiting)
  expect([statuses(ended), await shares()]).toEqual([
    ['failed', 'failed', 'skipped'],
    ['1', '1'],
  ])
  expect(ended.stacks[0].error).toMatchObject({ code: 'plan_changed', message: expect.stringContaining('revoked') })
})

test('a restore keeps the rollouts and fails an open one, and pruning takes those that have ended', async () => {
  const { redis } = app.store.db
  const file = join(app.folder, 'backup.jsonl')
  await app.stopWorker()
  const finished = await app.get(`/v1/rollouts/${calls.find(({ type }) => type === 'rollout.succeeded').data.id}`)
  const open = await rollOut(app, { template: 'flag', set: { share: 'hush-hush' } }, {})
  expect(JSON.stringify(await redis.hgetall(KEYS.rollout(open.id)))).not.toContain('hush')
  expect((await app.cli(['backup', file])).code).toBe(0)
  await redis.flushall()
  expect((await app.cli(['restore', file])).stdout).toContain(open.id)
  expect(await app.get(`/v1/rollouts/${finished.id}`)).toEqual(finished)
  expect(await settledRollout(app, open)).toMatchObject({ status: 'failed', error: { code: 'interrupted' } })

  const kept = await rollOut(app, { template: 'flag', set: { share: 4 } }, {})
  await prune(app.store.db, { ...app.configure({}).config.retention, requests: '1ms' })
  expect(await redis.keys(KEYS.rollout('*'))).toEqual([KEYS.rollout(kept.id)])
  expect([await redis.zcard(KEYS.rollouts), await redis.keys(KEYS.delivery('*'))]).toEqual([1, []])
})
