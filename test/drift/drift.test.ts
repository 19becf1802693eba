import { describe, expect, test } from 'vitest'
import { checkQueue, QUEUE_PREFIX } from '../../store/redis/queue-names.ts'
import { keys, ops, prefix } from '../support/documents.ts'
import { startInbox, startProxy } from '../support/listeners.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { QUIET, spawnCli, startStackhand, target } from '../support/stackhand.ts'

const inbox = await startInbox()
const proxy = await startProxy(consul.address)
// Without events, each check here is one that the test or a schedule has asked for.
const unwatched = (changes = {}) => target({ watch: false, ...changes, drift: { schedule: 'never', ...changes.drift } })
const targets = {
  plain: unwatched(),
  careful: unwatched({ approval: 'destructive' }),
  strict: unwatched({ approval: 'always' }),
  timed: unwatched({ drift: { schedule: '1s' } }),
  proxied: unwatched({ consul: { address: proxy.address }, drift: { concurrency: 1, unknownAfter: '0' } }),
}
const app = await startStackhand({
  targets,
  callbacks: { allow: [inbox.url] },
  notify: [{ events: ['stack.drifted'], stacks: ['routed-*'], url: `${inbox.url}/route` }],
  policy: [
    { name: 'no robots', when: "stack.startsWith('manual') && plan.remediate", deny: 'repair it by hand' },
    { name: 'admins', when: "stack.startsWith('admin') && !('admin' in requester.roles)", deny: 'admins only' },
  ],
})
const lead = await app.as('lead', 'approver')
const REPAIR = { drift: { remediate: true } }
const WAIT = { prefer: 'wait=170' }

const request = (stack, value, more = {}) => ({
  stack,
  target: 'plain',
  resources: { k: keys({ [`${stack}/a`]: value }) },
  callback: { url: inbox.url },
  ...more,
})
async function made(more = {}, stack = fresh()) {
  const record = await app.run(request(stack, 'declared', more))
  expect((record.status === 'awaiting_approval' ? (await lead.approve(record)).body : record).status).toBe('succeeded')
  return stack
}
async function edited(stack, value = 'by hand') {
  await kv.set(`${stack}/a`, value)
  return app.check(stack)
}
const driftOf = (stack) => app.get(`/v1/stacks/${stack}/drift`)
const repairsOf = async (stack) => (await app.get(`/v1/requests?stack=${stack}&requester=(drift)`)).items
const repaired = async (stack) => app.settled((await repairsOf(stack))[0].id)
const told = (stack, ...types) => expect.poll(() => inbox.types(stack)).toEqual(types)
const post = (stack, verb, body?, client = app) => client.call('POST', `/v1/stacks/${stack}/${verb}`, body, WAIT)
const scheduled = async (name) => [...(await app.store.checks.schedules(name)).keys()]

describe('a check', () => {
  test('tells once of drift, again when it changes or ends, and keeps a history', async () => {
    const s = await made({}, fresh('routed'))
    const state = app.state(s)
    await edited(s)
    await app.check(s)
    await edited(s, 'again')
    expect(await driftOf(s)).toMatchObject({ status: 'drifted', changes: [{ diff: [{ from: 'again' }] }] })
    await edited(s, 'declared')
    await told(s, 'drifted', 'drifted', 'in_sync')
    const diff = [{ path: 'keys[0].value', from: 'by hand', to: 'declared' }]
    expect(inbox.about(s)[0].data).toMatchObject({ stack: s, owner: 'admin', changes: [{ name: 'k', diff }] })
    await expect
      .poll(() => inbox.about(s, '/route').map(({ type }) => type))
      .toEqual(['stack.drifted', 'stack.drifted'])
    const { items } = await app.get(`/v1/stacks/${s}/drift/history`)
    expect(items.map(({ status }) => status)).toEqual(['in_sync', 'drifted', 'drifted', 'in_sync'])
    expect(app.state(s)).toBe(state)

    await app.destroy(s)
    expect(await app.store.db.redis.keys(`stackhand:drift:${s}`)).toEqual([])
  })

  test('says that a secret has changed, and shows it nowhere', async () => {
    const s = fresh()
    await app.succeed(request(s, { 'fn::secret': 'first-hush' }))
    await edited(s, 'second-hush')
    await told(s, 'drifted')
    const answers = await Promise.all(['', '/history', '/patch'].map((path) => app.get(`/v1/stacks/${s}/drift${path}`)))
    expect(inbox.about(s)[0].data.changes[0].diff).toEqual([
      { path: 'keys[0].value', object: `${s}/a`, from: '[secret]', to: '[secret]' },
    ])
    expect(JSON.stringify([answers, inbox.about(s), app.logs])).not.toContain('hush')
  })

  test.each([
    [503, 'answered (503)'],
    [403, 'refused the token'],
    [404, 'answered (404)'],
  ])('that is answered %d gives unknown with the cause, and repairs nothing', async (status, cause) => {
    const s = await made({ target: 'proxied', ...REPAIR })
    proxy.fault = (response) => response.writeHead(status).end()
    await app.fail({ stack: s, action: 'check' })
    proxy.fault = undefined
    expect(await driftOf(s)).toMatchObject({ status: 'unknown', cause: expect.stringContaining(cause), changes: [] })
    await app.check(s)
    await told(s, 'unknown', 'in_sync')
    expect(await repairsOf(s)).toEqual([])
    await app.destroy(s)
  })

  test('that is stuck delays no change, even of its own stack, and takes none for drift', async () => {
    const [s, other] = [await made({ target: 'proxied', drift: {} }), await made({ target: 'proxied' })]
    const stuck = proxy.hold(new RegExp(`GET /v1/kv/${s}/a`), 'before')
    await app.store.checks.add('proxied', [s], 'sweep')
    await stuck.reached
    const waiting = await app.submit({ stack: other, action: 'check' })
    for (const stack of [s, other]) await app.succeed(request(stack, 'next', { target: 'proxied' }))
    expect((await app.record(waiting.id)).status).toBe('succeeded')

    // It now reads the new value, and compares that with the old revision.
    const { checkedAt } = await driftOf(s)
    stuck.release()
    await expect.poll(async () => (await driftOf(s)).checkedAt).not.toBe(checkedAt)
    expect((await app.get(`/v1/stacks/${s}/drift/history`)).items.map(({ status }) => status)).toEqual(['in_sync'])
  })
})

describe('a schedule', () => {
  test('is a setting that a plan shows, an apply keeps, null clears and a destroy removes', async () => {
    const s = await made()
    const drift = { schedule: '0 6 * * 1-5', timezone: 'Europe/Berlin', remediate: false }
    expect((await app.succeed({ stack: s, action: 'plan', drift })).settings).toEqual([{ path: 'drift', to: drift }])
    expect((await driftOf(s)).settings).toBeNull()
    await app.succeed({ stack: s, drift })
    await app.succeed(request(s, 'declared'))
    expect((await app.get(`/v1/stacks/${s}`)).drift.settings).toEqual(drift)
    await expect
      .poll(async () => (await app.store.checks.schedules('plain')).get(s))
      .toEqual({ schedule: drift.schedule, timezone: drift.timezone })
    await app.succeed({ stack: s, drift: null })
    await expect.poll(() => scheduled('plain')).toEqual([])
    await app.succeed({ stack: s, drift })
    await expect.poll(() => scheduled('plain')).toEqual([s])
    await app.destroy(s)
    await expect.poll(() => scheduled('plain')).toEqual([])
  })

  test('comes from the target, leaves no requests, and is neither lost nor doubled by other workers', async () => {
    const [s, optedOut] = [
      await made({ target: 'timed' }),
      await made({ target: 'timed', drift: { schedule: 'never' } }),
    ]
    await kv.set(`${s}/a`, 'by hand')
    await told(s, 'drifted')
    const second = await app.spawnWorker()
    await app.restartWorker()
    await kv.set(`${s}/a`, 'declared')
    await told(s, 'drifted', 'in_sync')
    await second.stop()
    const queue = `${QUEUE_PREFIX}:${checkQueue('timed')}`
    expect(await scheduled('timed')).toEqual([s])
    expect(await app.store.db.redis.zcard(`${queue}:delayed`)).toBeLessThanOrEqual(1)
    expect((await app.get(`/v1/requests?stack=${s}`)).items.length).toBe(1)
    for (const stack of [s, optedOut]) await app.destroy(stack)
  })
})

describe('a repair', () => {
  test('replays the revision with what its data sources said, as its author, and needs no approval for the edit', async () => {
    const s = fresh('admin')
    await kv.set(`${s}-source`, 'first')
    const variables = { v: { 'fn::consul:getKeys': { keys: [{ name: 'it', path: `${s}-source` }] } } }
    const resources = { p: prefix(`${s}/`, { a: '${v.var.it}' }) }
    await app.succeed(request(s, '', { target: 'careful', variables, resources, ...REPAIR }))
    await Promise.all([kv.set(`${s}-source`, 'second'), kv.set(`${s}/stray`, 'x')])
    await edited(s)
    expect(await repaired(s)).toMatchObject({
      status: 'succeeded',
      channel: 'drift',
      revision: 1,
      changes: [{ overwritesEdit: true }],
    })
    expect(await kv.under(`${s}/`)).toEqual({ a: 'first' })
    await told(s, 'drifted', 'in_sync')
    expect(inbox.about(s)[0].data.repairing).toBe(true)
  })

  test('follows at once when it is turned on for a stack that has drifted', async () => {
    const s = await made()
    await edited(s)
    await app.succeed({ stack: s, ...REPAIR })
    await told(s, 'drifted', 'in_sync')
    expect(await kv.get(`${s}/a`)).toBe('declared')
  })

  test('can be forbidden by policy', async () => {
    expect(await app.fail(request(fresh('manual'), 'x', REPAIR))).toMatchObject({ code: 'policy_denied' })
  })

  test('waits for approval once, beside a waiting change, and is withdrawn when the drift ends', async () => {
    const s = await made({ target: 'strict', ...REPAIR })
    const more = { k: keys({ [`${s}/a`]: 'declared' }), more: keys({ [`${s}/b`]: '1' }) }
    const waiting = await app.run({ stack: s, resources: more })
    await edited(s)
    const repair = await repaired(s)
    await app.check(s)
    expect((await repairsOf(s)).map(({ status }) => status)).toEqual(['awaiting_approval'])
    expect((await lead.approve(repair)).body.status).toBe('succeeded')
    expect((await lead.approve(waiting)).body.status).toBe('succeeded')

    await edited(s)
    await repaired(s)
    await edited(s, 'declared')
    expect((await repairsOf(s))[0].status).toBe('cancelled')
  })

  test('is held by a freeze, and undoes no change that got past it', async () => {
    const s = await made(REPAIR)
    const freeze = (await app.call('POST', '/v1/freezes', { stack: s, reason: 'incident' })).body
    await edited(s)
    await expect.poll(async () => (await repairsOf(s))[0].waiting?.reason).toBe('frozen')
    await app.succeed(request(s, 'newer', { breakGlass: true, reason: 'fix' }))
    await app.call('POST', `/v1/freezes/${freeze.id}/lift`)
    expect(await repaired(s)).toMatchObject({ status: 'expired', error: { code: 'superseded' } })
    expect(await kv.get(`${s}/a`)).toBe('newer')
  })

  test('that is queued behind a change does not undo it', async () => {
    const s = await made({ target: 'proxied' })
    const write = proxy.hold(/PUT \/v1\/txn/, 'before')
    await app.submit(request(s, 'newer', { target: 'proxied' }))
    await write.reached
    const { id } = (await app.call('POST', `/v1/stacks/${s}/repair`)).body
    write.release()
    expect(await app.settled(id)).toMatchObject({ status: 'expired', error: { code: 'superseded' } })
    expect(await kv.get(`${s}/a`)).toBe('newer')
  })

  test('does not undo a change that failed half-way', async () => {
    const s = await made(REPAIR)
    const broken = {
      type: 'consul:AclPolicy',
      properties: { name: s, rules: 'no such {' },
      options: { dependsOn: ['${k}'] },
    }
    await app.fail({ stack: s, resources: { k: keys({ [`${s}/a`]: 'newer' }), broken } })
    expect(await driftOf(s)).toMatchObject({ status: 'unknown', cause: expect.stringContaining('stopped half-way') })
    expect(ops(await app.check(s))).toEqual(['update k'])
    expect((await post(s, 'repair')).body.error.message).toContain('roll back to revision 1')
    expect([await repairsOf(s), await kv.get(`${s}/a`)]).toEqual([[], 'newer'])
    await app.succeed({ stack: s, action: 'rollback', revision: 1 })
    await edited(s)
    expect((await repaired(s)).status).toBe('succeeded')
  })

  test('goes on after a change that failed and left nothing behind', async () => {
    const s = await made(REPAIR)
    const broken = { type: 'consul:AclPolicy', properties: { name: s, rules: 'no such {' } }
    await app.fail({ stack: s, resources: { ...request(s, 'declared').resources, broken } })
    await app.check(s)
    await edited(s)
    expect((await repaired(s)).status).toBe('succeeded')
  })

  test('stops after three rounds and says so, until a person asks for one', async () => {
    const s = await made(REPAIR)
    for (let round = 0; round < 4; round++) {
      await edited(s)
      await repaired(s)
    }
    await expect.poll(() => inbox.types(s).slice(6).sort()).toEqual(['drifted', 'repair_stopped'])
    expect([(await repairsOf(s)).length, await kv.get(`${s}/a`)]).toEqual([3, 'by hand'])
    expect((await post(s, 'repair', {}, await app.as('reader', 'viewer'))).status).toBe(403)
    expect((await post(s, 'repair')).body.status).toBe('succeeded')
    expect(await driftOf(s)).toMatchObject({ status: 'in_sync', repairStopped: null })
  })

  test('and its message wait for the end of a snooze, which is audited', async () => {
    const s = await made(REPAIR)
    expect((await post(s, 'snooze', { for: '31d' })).body.error.message).toContain('at most 30d')
    expect((await post(s, 'snooze', { for: '1h' }, await app.as('reader', 'viewer'))).status).toBe(403)
    await post(s, 'snooze', { for: '1h', reason: 'hotfix' })
    await edited(s)
    expect([await repairsOf(s), inbox.types(s)]).toEqual([[], []])
    await post(s, 'snooze', { for: '300ms' })
    await told(s, 'drifted', 'in_sync')
    expect((await app.get(`/v1/audit?stack=${s}&event=drift.snoozed`)).items[1].detail).toMatch(/^until .*: hotfix$/)
  })
})

describe('a hotfix', () => {
  test('is marked in any plan that would undo it, and not in one that keeps it', async () => {
    const s = fresh()
    const document = (a, b) => ({ k: keys({ [`${s}/a`]: a, [`${s}/b`]: b }), gone: prefix(`${s}-p/`, { a: '1' }) })
    await app.apply(s, document('1', '1'), { target: 'plain' })
    const marks = async (a, b) =>
      (await app.plan(s, document(a, b))).changes.map(({ name, overwritesEdit }) => [name, overwritesEdit])
    expect(await marks('2', '1')).toEqual([['k', undefined]])
    await kv.set(`${s}/a`, 'hotfix')
    expect(await marks('1', '2')).toEqual([['k', true]])
    await kv.delete(`${s}-p/a`)
    expect(await marks('hotfix', '2')).toEqual([
      ['k', undefined],
      ['gone', true],
    ])
  })

  test('comes as a patch, after which the document matches', async () => {
    const s = fresh()
    const listed = keys(Object.fromEntries(['a', 'b', 'c'].map((key) => [`${s}/${key}`, '1'])))
    const body = { stack: s, target: 'plain', resources: { k: listed, p: prefix(`${s}-p/`, { a: '1', b: '1' }) } }
    await app.succeed(body)
    await Promise.all([kv.delete(`${s}/a`), kv.set(`${s}/c`, '${x}'), kv.delete(`${s}-p/a`), kv.set(`${s}-p/x/y`, '2')])
    await app.check(s)
    const { patch, manual } = await app.get(`/v1/stacks/${s}/drift/patch`)
    for (const { op, path, value } of patch) {
      const steps = path
        .split('/')
        .slice(1)
        .map((step) => step.replaceAll('~1', '/'))
      const [last, parent] = [steps.pop(), steps.reduce((found, step) => found[step], body)]
      if (op !== 'remove') parent[last] = value
      else if (Array.isArray(parent)) parent.splice(last, 1)
      else delete parent[last]
    }
    expect([patch.length, manual, (await app.succeed(body)).changes]).toEqual([4, [], []])
  })
})

test('the command line checks all, lists the fleet, and watches, snoozes and repairs a stack', async () => {
  const own = await startStackhand({
    targets: { plain: target(QUIET) },
    callbacks: { allow: [inbox.url] },
  })
  const cli = (...args) => spawnCli(args, { env: { STACKHAND_URL: own.url, STACKHAND_TOKEN: own.adminToken } }).ended
  const s = fresh()
  await own.succeed(request(s, 'declared'))
  for (let n = 0; n < 10; n++) await own.apply(fresh(), {})
  await kv.set(`${s}/a`, 'by hand')
  const all = await cli('check', '--all')
  expect([all.code, all.stderr]).toEqual([2, 'checked 10 of 11\n'])
  expect(all.stdout).toMatch(
    /: drifted\n.*update k.*\n.*"by hand" -> "declared" \(.*\/a\)\n1 drifted, 0 unknown, 10 in sync\n$/,
  )
  expect((await cli('watch', s, '--schedule', '1h')).stdout).toContain('drift: report, schedule 1h')
  expect((await cli('snooze', s, '2h')).stdout).toContain('is snoozed until')
  expect(await cli('drift')).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/drifted .* 1 to update; snoozed until/),
  })
  expect(JSON.parse((await cli('drift', s, '--patch')).stdout)).toMatchObject([{ op: 'replace', value: 'by hand' }])
  expect((await cli('repair', s)).stdout).toContain('~ update k consul:Keys (overwrites a manual edit)')
  expect(await cli('check', '--all')).toMatchObject({ code: 0, stdout: '0 drifted, 0 unknown, 11 in sync\n' })
})
