import { describe, expect, test } from 'vitest'
import { generateCallbackSecret } from '../../cli/local.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { startCollector } from '../chaos/servers.ts'
import { canaryStack, versionsRunning } from '../support/canaries.ts'
import { ops } from '../support/documents.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { afterFile, startStackhand } from '../support/stackhand.ts'

const callbackSecret = generateCallbackSecret()
const collector = await startCollector(callbackSecret)
afterFile(collector.stop)
const roles = { oncall: { permissions: ['operate', 'read'], stacks: ['*'] } }
const app = await startStackhand(
  { roles, limits: { approval: '5h' }, callbacks: { allow: [collector.address] } },
  { callbackSecret },
)
const [sender, oncall, viewer] = await Promise.all([
  app.as('sender', 'operator'),
  app.as('oncall', 'oncall'),
  app.as('viewer', 'viewer'),
])
const act = (who, { id }, verb) => who.call('POST', `/v1/requests/${id}/${verb}`, {}, { prefer: 'wait=60' })
const cli = (...args) => app.cli(args, { STACKHAND_URL: app.url, STACKHAND_TOKEN: oncall.token })
const deployment = (s) => nomad.get(`/v1/job/${s}/deployment`)

/** A stack at version 1, and the request whose canary of version 2 awaits promotion. */
async function withCanary(change = (s) => canaryStack(s, '2')) {
  const s = fresh()
  await sender.succeed(canaryStack(s, '1'))
  const waiting = await sender.run(change(s))
  expect([waiting.status, waiting.error]).toEqual(['awaiting_promotion', null])
  return [s, waiting]
}

describe.concurrent('canaries', () => {
  test('hold back dependents until someone who may promotes them, which is audited and reported', async ({
    expect,
  }) => {
    const [s, waiting] = await withCanary((s) => canaryStack(s, '2', { callback: { url: collector.address } }))
    expect([await versionsRunning(s), await kv.get(`${s}/version`)]).toEqual([[0, 1], '1'])
    expect(Math.round((Date.parse(waiting.deadline) - Date.now()) / 3_600_000)).toBe(5)
    expect((await act(viewer, waiting, 'promote')).status).toBe(403)
    expect((await act(viewer, waiting, 'cancel')).status).toBe(403)
    expect(await cli('status', waiting.id)).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('canary promote'),
    })

    const env = { STACKHAND_URL: app.url, STACKHAND_TOKEN: viewer.token }
    const following = app.cli(['wait', waiting.id], env)
    expect((await cli('canary', 'promote', waiting.id)).code).toBe(0)
    expect(await following).toMatchObject({ code: 0, stdout: expect.stringContaining('promoted the canaries') })
    const record = await app.record(waiting.id)
    expect(record).toMatchObject({ status: 'succeeded', plan: waiting.plan, revision: 2, notes: [] })
    expect(ops(record)).toEqual(['update j', 'update k'])
    expect([(await deployment(s)).Status, await kv.get(`${s}/version`)]).toEqual(['successful', '2'])
    expect((await act(sender, waiting, 'promote')).body.error.code).toBe('wrong_status')
    const { items } = await app.get(`/v1/audit?stack=${s}`)
    expect(
      items
        .filter(({ request }) => request === waiting.id)
        .map(({ event, by }) => `${event} ${by}`)
        .sort(),
    ).toEqual([
      'request.apply sender',
      'request.awaiting_promotion sender',
      'request.promoted oncall',
      'request.succeeded sender',
    ])
    await expect
      .poll(() => collector.received.get(waiting.id)?.map(({ record }) => record.status))
      .toEqual(['awaiting_promotion', 'succeeded'])
  })

  test('that are promoted in Nomad are noticed, and a change of other values has waited for them', async ({
    expect,
  }) => {
    const [s, waiting] = await withCanary((s) => ({ stack: s, set: { version: '2' } }))
    const other = await sender.submit({ stack: s, set: { other: 'b' } })
    await sender.succeed({ stack: s, action: 'plan', set: { version: '3' } })
    expect((await app.record(other.id)).waiting).toMatchObject({ reason: 'stack_busy', heldBy: waiting.id })
    const { ID } = await deployment(s)
    await nomad.put(`/v1/deployment/promote/${ID}`, { DeploymentID: ID, All: true })
    expect((await app.settled(other.id)).status).toBe('succeeded')
    expect(await app.record(waiting.id)).toMatchObject({
      status: 'succeeded',
      notes: [expect.stringContaining('promoted in Nomad')],
    })
    expect(await kv.under(`${s}/`)).toEqual({ version: '2', other: 'b' })
  })

  test('that are failed leave the old version running, and the record says so', async ({ expect }) => {
    const [s, waiting] = await withCanary()
    await sender.succeed({ stack: s, action: 'plan', set: { other: 'b' } })
    const { code, stdout } = await cli('canary', 'fail', s)
    expect([code, stdout]).toEqual([0, expect.stringContaining('version 0 runs in 1 allocation')])
    expect(await app.record(waiting.id)).toMatchObject({ status: 'cancelled', decision: { by: 'oncall' } })
    expect([(await deployment(s)).Status, await versionsRunning(s)]).toEqual(['failed', [0]])
    expect(await kv.get(`${s}/version`)).toBe('1')
  })

  test('that nobody promotes in time are failed', async ({ expect }) => {
    const [s, { id }] = await withCanary()
    await app.store.db.redis.zadd(KEYS.deadlines, Date.now(), id)
    await expect.poll(() => app.record(id)).toMatchObject({ status: 'expired', error: { code: 'not_promoted' } })
    expect([(await deployment(s)).Status, await versionsRunning(s)]).toEqual(['failed', [0]])
  })

  test('are undone by a plain rollback, which goes back to the version that serves', async ({ expect }) => {
    const [s, waiting] = await withCanary()
    await sender.succeed({ stack: s, action: 'rollback' })
    expect(await app.record(waiting.id)).toMatchObject({ status: 'expired', error: { code: 'superseded' } })
    expect((await nomad.get(`/v1/job/${s}`)).TaskGroups[0].Tasks[0].Env).toEqual({ V: '1' })
    expect([(await versionsRunning(s)).length, (await app.check(s)).changes]).toEqual([1, []])
  })

  test('are superseded by a set of the same values, a full apply and a destroy, in order', async ({ expect }) => {
    const [s, first] = await withCanary((s) => ({ stack: s, set: { version: '2' } }))
    const isSuperseded = async ({ id }, by) =>
      expect(await app.record(id)).toMatchObject({
        status: 'expired',
        error: { code: 'superseded', message: expect.stringContaining(by.id) },
      })
    const second = await sender.run({ stack: s, set: { version: '3' } })
    await isSuperseded(first, second)
    // The same version again has nothing to register, and must still not pass for a success.
    const third = await sender.run(canaryStack(s, '3'))
    expect([second.status, third.status]).toEqual(['awaiting_promotion', 'awaiting_promotion'])
    await isSuperseded(second, third)
    await sender.fail({ stack: s, action: 'rollback', revision: 1, ifPlan: 'a'.repeat(32) })
    expect((await app.record(third.id)).status).toBe('awaiting_promotion')

    const queued = await sender.submit({ stack: s, ttl: '1h' })
    const last = await app.destroy(s)
    await isSuperseded(third, last)
    expect((await app.record(queued.id)).status).toBe('succeeded')
    expect([(await nomad.get(`/v1/job/${s}`)).Stop, await kv.under(`${s}/`)]).toEqual([true, {}])
  })
})
