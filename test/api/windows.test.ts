import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { summaryLines } from '../../core/render/summary.ts'
import { keys, ops } from '../support/documents.ts'
import { startProxy } from '../support/listeners.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { spawnCli, startStackhand, target } from '../support/stackhand.ts'

const [slow, flaky] = [await startProxy(consul.address), await startProxy(consul.address)]
const app = await startStackhand({
  targets: {
    open: target(),
    reviewed: target({ approval: 'always' }),
    slow: target({ consul: { address: slow.address } }),
    flaky: target({ consul: { address: flaky.address } }),
  },
  limits: { queued: '1h', concurrency: 16 },
})
const approver = await app.as('approver', 'approver')
const HOUR = 3_600_000
/** Long enough for a plan and an approval to come first. */
const SOON = 16_000

const fromNow = (ms) => new Date(Date.now() + ms).toISOString()
const change = (s, value, more = {}) => ({ stack: s, target: 'open', resources: { k: keys({ [s]: value }) }, ...more })
const approve = ({ id, plan }) => approver.call('POST', `/v1/requests/${id}/approve`, { plan })
const freeze = async (stack, more = {}) =>
  (await app.call('POST', '/v1/freezes', { stack, reason: 'a sale', ...more })).body
const lift = ({ id }) => app.call('POST', `/v1/freezes/${id}/lift`)
const cli = (...args) => spawnCli(args, { env: { STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken } })
async function waitsAs(reason, { id }) {
  await vi.waitUntil(async () => (await app.record(id)).waiting?.reason === reason, { timeout: 60_000, interval: 100 })
  return app.record(id)
}
const scheduled = async (request) => waitsAs('scheduled', await app.submit(request))

describe.concurrent('a request with a window', () => {
  test('is planned and approved now, and runs when the window opens, while "wait" follows it', async () => {
    const [s, notBefore] = [fresh(), fromNow(SOON)]
    const asking = await app.run(change(s, '1', { target: 'reviewed', notBefore }))
    expect(asking).toMatchObject({ status: 'awaiting_approval', notBefore, notAfter: null })
    expect(summaryLines(asking)).toContainEqual(expect.stringContaining('window: from '))
    const waiter = cli('wait', asking.id)
    await approve(asking)
    const held = await waitsAs('scheduled', asking)
    expect(held).toMatchObject({ status: 'queued', plan: asking.plan, approval: { given: [{ by: 'approver' }] } })
    expect([ops(held), await kv.get(s)]).toEqual([['create k'], undefined])
    expect(Date.parse(held.deadline)).toBe(Date.parse(notBefore) + HOUR)

    expect(await waiter.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('succeeded') })
    expect((await app.record(asking.id)).attempts.at(-1).startedAt >= notBefore).toBe(true)
    expect(await kv.get(s)).toBe('1')
  })

  test('holds nothing meanwhile, and a later change supersedes it', async () => {
    const s = fresh()
    await app.succeed(change(s, '1'))
    const { code, stdout } = await cli('destroy', s, '--not-before', '2999-01-01T22:00:00+01:00').ended
    expect([code, stdout]).toEqual([0, expect.stringMatching(/from 2999-01-01T21:00:00Z.*stackhand wait req_/s)])
    const others = [
      await scheduled(change(s, '1', { notBefore: fromNow(HOUR) })),
      await scheduled({ stack: s, action: 'release', notBefore: fromNow(HOUR) }),
      await scheduled({ stack: s, ttl: '1s', notBefore: fromNow(HOUR) }),
      await waitsAs('scheduled', (await app.call('POST', `/v1/stacks/${s}/repair`, { notBefore: fromNow(HOUR) })).body),
    ]
    expect((await app.succeed(change(s, '9', { action: 'plan', notBefore: fromNow(HOUR) }))).notBefore).toBeNull()
    expect((await app.get(`/v1/stacks/${s}`)).expiresAt).toBeNull()

    await app.succeed(change(s, '2'))
    const waited = await cli('wait', /req_\w+/.exec(stdout)[0], '--json').ended
    expect(waited.code).toBe(1)
    for (const record of [JSON.parse(waited.stdout), ...(await Promise.all(others.map(({ id }) => app.record(id))))])
      expect(record).toMatchObject({ status: 'expired', error: { code: 'superseded' }, changes: [] })
    expect(await kv.get(s)).toBe('2')
  })

  test('asks, and writes nothing, if its plan differs by then', async () => {
    const s = fresh()
    await app.succeed(change(s, '1'))
    const held = await scheduled(change(s, '2', { notBefore: fromNow(SOON) }))
    await kv.set(s, 'by hand')
    const asking = await app.settled(held.id)
    expect(asking).toMatchObject({ status: 'awaiting_approval', notes: [expect.stringContaining('was scheduled')] })
    expect(await kv.get(s)).toBe('by hand')
    expect([(await approver.approve(asking)).body.status, await kv.get(s)]).toEqual(['succeeded', '2'])
  })

  test('expires at its end, whether approval or a freeze kept it', async ({ expect }) => {
    const [unapproved, frozen] = [fresh(), fresh()]
    await app.succeed(change(frozen, '1'))
    await freeze(frozen)
    const window = { notBefore: fromNow(SOON / 2), notAfter: fromNow(SOON + 1000) }
    const sent = [
      await app.run(change(unapproved, '2', { target: 'reviewed', ...window })),
      await waitsAs('frozen', await app.submit(change(frozen, '2', window))),
    ]
    for (const { id, deadline } of sent) {
      expect(deadline).toBe(window.notAfter)
      await expect.poll(() => app.record(id)).toMatchObject({ status: 'expired', error: { code: 'window_missed' } })
    }
    expect([await kv.get(unapproved), await kv.get(frozen)]).toEqual([undefined, '1'])
  })

  test('finishes once it has begun, while the one behind it expires', async () => {
    const [s, write] = [fresh(), slow.hold(/^PUT \/v1\/txn/, 'before')]
    const more = { target: 'slow', notAfter: fromNow(SOON) }
    const [first, second] = [await app.submit(change(s, '1', more)), await app.submit(change(s, '2', more))]
    await write.reached
    expect((await app.settled(second.id)).error).toMatchObject({
      code: 'window_missed',
      message: expect.stringContaining(first.id),
    })
    write.release()
    expect([(await app.settled(first.id)).status, await kv.get(s)]).toEqual(['succeeded', '1'])
  })

  test.each([
    [{ notAfter: '2020-01-01T00:00:00Z' }, 'notAfter', 'is in the past'],
    [{ notBefore: '2020-01-01T00:00:00Z' }, 'notBefore', 'is in the past'],
    [{ notBefore: '2999-01-01T01:00:00Z', notAfter: '2999-01-01T01:30:00+01:00' }, 'notAfter', 'later than notBefore'],
    [{ notBefore: '2999-01-01T22:00:00' }, 'notBefore', 'with its zone'],
    [{ notBefore: '2999-02-30T22:00:00Z' }, 'notBefore', 'must be a time'],
    [{ notAfter: 'tonight' }, 'notAfter', 'must be a time'],
    [{ notAfter: ['2999'] }, 'notAfter', 'must be text'],
    [{ action: 'check', resources: undefined, notBefore: '2999-01-01T22:00:00Z' }, 'notBefore', 'only with a change'],
  ])('is refused for %j', async (fields, path, message) => {
    const s = fresh()
    const { status, problems } = await app.refused(change(s, '1', fields))
    expect([status, problems]).toMatchObject([422, [{ path, message: expect.stringContaining(message) }]])
    expect((await app.get(`/v1/requests?stack=${s}`)).items).toEqual([])
  })

  test('runs at once if it is open already, and takes its times from a file', async () => {
    const s = fresh()
    const window = 'notBefore: 2020-01-01T22:00:00+01:00\nnotAfter: 2999-01-01T23:30:00+01:00'
    const file = join(app.folder, 'open.yaml')
    writeFileSync(file, `stack: ${s}\ntarget: open\n${window}\nresources: ${JSON.stringify(change(s, '1').resources)}`)
    const record = JSON.parse((await cli('apply', file, '--json').ended).stdout)
    expect(record).toMatchObject({ status: 'succeeded', notAfter: '2999-01-01T22:30:00.000Z', attempts: { length: 1 } })
  })
})

describe.concurrent('a request that a freeze holds', () => {
  test('is planned and approved meanwhile, and runs when the freeze is lifted', async () => {
    const s = fresh()
    await approver.approve(await app.run(change(s, '1', { target: 'reviewed' })))
    const frozen = await freeze(s, { for: '63h' })
    const asking = await app.run(change(s, '2', { target: 'reviewed' }))
    expect(asking).toMatchObject({ status: 'awaiting_approval', notes: [expect.stringContaining('a sale')] })
    expect(Date.parse(asking.deadline)).toBe(Date.parse(frozen.until) + 24 * HOUR)
    const env = { STACKHAND_URL: app.url, STACKHAND_TOKEN: approver.token }
    const { stdout } = await spawnCli(['approve', asking.id, '--plan', asking.plan], { env }).ended
    expect([stdout, await kv.get(s)]).toEqual([expect.stringContaining('waiting: frozen by admin'), '1'])
    await lift(frozen)
    expect([(await app.settled(asking.id)).status, await kv.get(s)]).toEqual(['succeeded', '2'])
  })

  test('stays held if it cannot be planned yet', async () => {
    const s = fresh()
    await app.succeed(change(s, '1', { target: 'flaky' }))
    const frozen = await freeze(s)
    flaky.fault = (response) => response.writeHead(503).end()
    const held = await waitsAs('frozen', await app.submit(change(s, '2', { target: 'flaky' })))
    expect(held).toMatchObject({ error: null, plan: null, notes: [expect.stringContaining('could not be planned')] })
    flaky.fault = undefined
    await lift(frozen)
    expect(await app.settled(held.id)).toMatchObject({ status: 'succeeded', notes: [] })
  })
})
