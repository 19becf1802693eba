import { expect, test } from 'vitest'
import { prune } from '../../store/maintenance/prune.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { slackDouble, textOf } from '../doubles/slack.ts'
import { job, jobFile, keys, prefix } from '../support/documents.ts'
import { fresh, kv } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

const slack = await slackDouble()
const app = await startStackhand({
  targets: { test: target(), prod: target({ approval: 'always' }) },
  people: { oncall: { roles: ['approver'], slack: 'U0CALL' }, guest: { roles: ['viewer'], slack: 'U0GUEST' } },
  roles: { outsider: { permissions: ['read', 'audit'], stacks: ['other.*'] } },
  hooks: { slack: slack.settings },
  notify: [{ events: ['request.awaiting_approval'], slack: 'C0ALERTS' }],
})
const approver = await app.as('ana', 'approver')
const cli = (token, ...args) => app.cli(args, { STACKHAND_URL: app.url, STACKHAND_TOKEN: token })
const about = async (list, object, api = app) => (await api.get(`/v1/${list}?${new URLSearchParams({ object })}`)).items
const changers = async (object) => (await about('audit', object)).map(({ request }) => request)
const holders = async (object) => (await about('stacks', object)).map(({ name }) => name)

test('an object leads to the requests that changed it, and to the stack that manages it', async () => {
  const s = fresh()
  const resources = (value) => ({
    plain: keys({ [`${s}/a`]: value, [`${s}/b`]: 'same', [`${s}/\${policy.id}`]: 'late' }),
    tree: prefix(`${s}-tree/`, { a: value, b: 'same' }),
    policy: { type: 'consul:AclPolicy', properties: { name: `${s}-policy`, rules: 'operator = "read"' } },
    web: job(jobFile(`${s}-web`, { count: 0 }), { detach: true }),
  })
  const rest = { target: 'test', outputs: { policy: '${policy.id}' } }
  const made = await app.apply(s, resources('1'), rest)
  await app.plan(s, resources('2'))
  const changed = await app.apply(s, resources('2'), rest)
  const twice = [`${s}/a`, `${s}-tree/a`]
  const once = [`${s}/b`, `${s}-tree/b`, `${s}/${made.outputs.policy}`, `${s}-policy`, `${s}-web`]
  for (const object of twice) expect(await changers(object), object).toEqual([changed.id, made.id])
  for (const object of once) expect(await changers(object), object).toEqual([made.id])
  for (const object of [...twice, ...once]) expect(await holders(object), object).toEqual([s])
  for (const object of [`${s}/`, `${s}/aa`, s])
    expect([await changers(object), await holders(object)]).toEqual([[], []])

  const first = await app.get(`/v1/audit?object=${s}/a&limit=1`)
  expect(await app.get(`/v1/audit?object=${s}/a&limit=1&after=${first.next}`)).toMatchObject({
    items: [{ request: made.id }],
    next: null,
  })
  const outsider = await app.as('outsider', 'outsider')
  for (const list of ['audit', 'stacks']) expect(await about(list, `${s}/a`, outsider)).toEqual([])

  // Neither a backup nor release 0.1.0 has these.
  await app.store.db.redis.del(KEYS.auditObjects, KEYS.auditIndexed, KEYS.claimNames)
  expect([await changers(`${s}/b`), await holders(`${s}/b`)]).toEqual([[made.id], [s]])

  const destroyed = await app.destroy(s)
  for (const object of once) {
    expect([await changers(object), await holders(object)], object).toEqual([[destroyed.id, made.id], []])
  }
})

test('an operation and a deployment that fails both count as changes to their job', async () => {
  const s = fresh()
  const made = await app.apply(s, { web: job(jobFile(s, { count: 0 })) }, { target: 'test' })
  const scaled = await app.succeed({ stack: s, action: 'scale', count: 1 })
  const failed = await app.run({
    stack: s,
    resources: { web: job(jobFile(s, { count: 1, script: 'exit 1', healthyAfter: '4m' })) },
  })
  expect([failed.status, await changers(s)]).toEqual(['failed', [failed.id, scaled.id, made.id]])
})

test("an approver's reason reaches the requester, and the log has the reason and the approvers of a change", async () => {
  const s = fresh()
  const ask = (value) => app.run({ stack: s, target: 'prod', reason: 'launch', resources: { k: keys({ [s]: value }) } })
  const refused = await ask('1')
  const long = await approver.call('POST', `/v1/requests/${refused.id}/reject`, { reason: 'x'.repeat(2001) })
  expect(long.body.error.message).toContain('reason')
  const { stdout } = await cli(approver.token, 'reject', refused.id, '--reason', 'not on a Friday')
  expect(stdout).toContain('rejected by ana: not on a Friday')
  expect((await app.record(refused.id)).decision).toMatchObject({ by: 'ana', reason: 'not on a Friday' })
  expect((await app.get(`/v1/audit?request=${refused.id}`)).items[0]).toMatchObject({ reason: 'not on a Friday' })

  const { id, plan } = await ask('2')
  await cli(approver.token, 'approve', id, '--plan', plan, '--reason', 'looks right')
  expect([await kv.get(s), (await app.record(id)).decision.reason]).toEqual(['2', 'looks right'])
  expect(await about('audit', s)).toMatchObject([{ by: 'admin', objects: [s], reason: 'launch', approvers: ['ana'] }])
  const log = await cli(app.token, 'audit', '--object', s)
  expect(log.stdout).toContain(`objects: ${s}; reason: launch; approved by ana`)
})

test('in Slack, a form takes the decision with its reason', async () => {
  const s = fresh()
  const { id } = await app.run({ stack: s, target: 'prod', resources: { k: keys({ [s]: '1' }) } })
  const [oncall, guest] = ['U0CALL', 'U0GUEST'].map((user) => slack.person(app.url, user))
  const message = await slack.shows(id, 'awaiting approval')
  expect(await (await guest.click(message, 'Give a reason')).reply()).toContain('lacks the permission')
  await oncall.click(message, 'Give a reason')
  const form = slack.views.at(-1)
  expect(JSON.stringify(await guest.submit(form, { decision: 'approve', reason: 'mine' }))).toContain(
    'lacks the permission',
  )
  await oncall.submit(form, { decision: 'reject', reason: 'ask <!channel> first' })
  expect(textOf(await slack.shows(id, 'rejected by oncall: ask'))).not.toContain('<!channel>')
  expect([(await app.record(id)).decision.reason, slack.violations]).toEqual(['ask <!channel> first', []])
})

test('an entry is found behind more entries than a search reads, and leaves the index when it is pruned', async () => {
  const { audit, db } = app.store
  await audit.add({ event: 'request.succeeded', by: 'ana', objects: ['rare'], detail: 'half a pair: \ud83d' })
  await Promise.all(Array.from({ length: 10_500 }, () => audit.add({ event: 'request.plan', by: 'ana' })))
  expect(await app.get('/v1/audit?object=rare')).toMatchObject({ items: [{ objects: ['rare'] }], next: null })
  await prune(db, { ...app.configure({}).config.retention, audit: '1ms' })
  expect([await changers('rare'), await db.redis.exists(KEYS.auditObjects)]).toEqual([[], 0])
})
