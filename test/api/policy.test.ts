import { describe, expect, test } from 'vitest'
import { scheduledNow } from '../../core/model/freeze.ts'
import { job, jobFile, keys, ops, token } from '../support/documents.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

const targets = { prod: target(), careful: target({ approval: 'destructive' }), icy: target(), closed: target() }
const app = await startStackhand({
  targets,
  roles: { security: { permissions: ['read', 'approve'], stacks: ['*'] } },
  freezes: [
    { targets: ['closed'], reason: 'closed for the year', from: '2000-01-01T00:00:00Z', until: '2999-01-01T00:00:00Z' },
  ],
  policy: [
    {
      name: 'no raw_exec',
      when: "target == 'prod' && resources.exists(r, r.type == 'nomad:Job' && 'raw_exec' in r.job.drivers)",
      deny: 'use Docker',
    },
    {
      name: 'broken',
      when: "stack.startsWith('broken') && resources.exists(r, r.properties.nothing == 1)",
      deny: 'never shown',
    },
    {
      name: 'management',
      when: "resources.exists(r, r.type == 'nomad:AclToken' && r.properties.type == 'management' && r.op != 'same')",
      approvals: { count: 2, role: 'security' },
    },
    {
      name: 'no UUIDs',
      when: "resources.exists(r, r.type == 'consul:Keys' && r.properties.keys.exists(k, k.value.matches('^[0-9a-f-]{36}$')))",
      deny: 'that is an ID',
    },
  ],
})
const [operator, approver, first, second] = await Promise.all(
  [
    ['ops', 'operator'],
    ['lead', 'approver'],
    ['sec-1', 'security'],
    ['sec-2', 'security'],
  ].map((one) => app.as(...one)),
)
const writing = (stack, target, value, more = {}) => ({
  stack,
  target,
  resources: { k: keys({ [stack]: value }) },
  ...more,
})

describe.concurrent('policy', () => {
  test('denies by the parsed job, however the type and the job are spelled', async () => {
    const s = fresh()
    const asJson = JSON.stringify({
      id: s,
      taskgroups: [{ name: 'g', TASKS: [{ name: 't', driver: 'raw_exec', config: { command: 'true' } }] }],
    })
    const viaVariable = job(`variable "d" {}\n${jobFile(s).replace('"raw_exec"', 'var.d')}`, {
      hcl2: { vars: { d: 'raw_exec' } },
    })
    for (const j of [{ ...job(jobFile(s)), type: 'nomad:index/job:Job' }, job(asJson), viaVariable]) {
      for (const action of ['plan', 'apply']) {
        const error = await app.fail({
          stack: s,
          action,
          target: 'prod',
          resources: { j },
          breakGlass: true,
          reason: 'even so',
        })
        expect(error).toMatchObject({
          code: 'policy_denied',
          message: 'the rule "no raw_exec" denies this: use Docker',
        })
      }
    }
    expect(await nomad.get(`/v1/job/${s}`)).toBeUndefined()
    expect((await app.get(`/v1/audit?stack=${s}&event=request.denied`)).items[0].detail).toContain('no raw_exec')
  })

  test('judges a value that the plan could not know before it is written', async () => {
    const s = fresh()
    const dependents = {
      k: keys({ [s]: '${t.accessorId}' }),
      j: job(jobFile(s, { top: 'meta { id = "${t.accessorId}" }' })),
    }
    for (const [name, resource] of Object.entries(dependents)) {
      const record = await app.run({
        stack: `${s}-${name}`,
        target: 'prod',
        resources: { t: token(), [name]: resource },
      })
      expect([record.error.code, record.error.resource, ops(record)]).toEqual(['policy_denied', name, ['create t']])
    }
    expect([await kv.get(s), await nomad.get(`/v1/job/${s}`)]).toEqual([undefined, undefined])
  })

  test('names the resource that it denies, of many whose values become known at once', async () => {
    const s = fresh()
    const valueAt = (n) => (n === 7 ? '${t.accessorId}' : 'id-${t.accessorId}')
    const many = Array.from({ length: 12 }, (_, n) => [`k${n}`, keys({ [`${s}/${n}`]: valueAt(n) })])
    const error = await app.fail({ stack: s, target: 'prod', resources: { t: token(), ...Object.fromEntries(many) } })
    expect([error.code, error.resource, await kv.get(`${s}/7`)]).toEqual(['policy_denied', 'k7', undefined])
  })

  test('denies when a rule fails', async () => {
    expect((await app.fail(writing(fresh('broken'), 'prod', '1'))).message).toBe(
      'the rule "broken" failed, which denies: No such key: nothing',
    )
  })

  test('can ask for two approvals from a role, which a new plan voids', async () => {
    const s = fresh()
    await kv.set(`${s}-name`, 'first name')
    const variables = { read: { 'fn::consul:getKeys': { keys: [{ name: 'name', path: `${s}-name` }] } } }
    const request = {
      stack: s,
      target: 'prod',
      variables,
      resources: { t: token({ type: 'management', policies: [], name: '${read.var.name}' }) },
    }
    expect((await operator.succeed({ ...request, action: 'plan' })).notes).toEqual([
      'an apply would need 2 approvals from the role security (management)',
    ])
    const waiting = await operator.run(request)
    expect((await approver.approve(waiting)).status).toBe(403)
    for (const _twice of [1, 2])
      expect((await first.approve(waiting)).body).toMatchObject({
        status: 'awaiting_approval',
        approval: { given: [{ by: 'sec-1' }] },
      })

    await kv.set(`${s}-name`, 'second name')
    const { body: again } = await second.approve(waiting)
    expect(again).toMatchObject({ status: 'awaiting_approval', approval: { given: [] }, decision: null })
    expect(again.plan).not.toBe(waiting.plan)
    await Promise.all([first.approve(again), second.approve(again)])
    expect(await app.settled(waiting.id)).toMatchObject({
      status: 'succeeded',
      plan: again.plan,
      approval: { given: [{}, {}] },
    })
  })
})

describe.concurrent('approval', () => {
  test('is no longer waited for once a later request has changed the stack', async () => {
    const s = fresh()
    await operator.succeed(writing(s, 'careful', '1'))
    const { id } = await operator.run({ stack: s, action: 'destroy' })
    await operator.succeed(writing(s, 'careful', '1'))
    expect((await app.settled(id)).status).toBe('awaiting_approval')
    await operator.succeed(writing(s, 'careful', '2'))
    expect(await app.settled(id)).toMatchObject({ status: 'expired', error: { code: 'superseded' } })
  })

  test('is needed for an earlier expiry, and then not again for the expiry itself', async ({ expect }) => {
    const s = fresh()
    await operator.succeed(writing(s, 'careful', '1', { ttl: '1h' }))
    await operator.succeed({ stack: s, ttl: '2h' })
    const waiting = await operator.run({ stack: s, ttl: '1s' })
    expect(waiting).toMatchObject({ status: 'awaiting_approval', changes: [], settings: [{ path: 'ttl', to: '1s' }] })
    await approver.approve(waiting)
    await expect.poll(() => kv.get(s)).toBeUndefined()
  })

  test('is passed by breaking the glass, which takes a permission and a reason, and is audited', async () => {
    const s = fresh()
    await operator.succeed(writing(s, 'careful', '1'))
    const urgent = { stack: s, action: 'destroy', breakGlass: true, reason: 'it leaks' }
    expect([(await operator.refused(urgent)).status, (await app.refused({ ...urgent, reason: ' ' })).status]).toEqual([
      403, 422,
    ])
    expect((await app.succeed(urgent)).breakGlass).toBe(true)
    expect((await app.get(`/v1/audit?stack=${s}&event=request.break_glass`)).items).toMatchObject([
      { by: 'admin', detail: 'it leaks' },
    ])
    const stored = (await app.store.db.redis.lrange('stackhand:audit', 0, -1)).join('\n')
    expect(stored).toContain('request.break_glass')
    expect(stored).not.toContain('it leaks')
  })
})

describe('a freeze', () => {
  const freeze = async (where) => (await operator.call('POST', '/v1/freezes', { ...where, reason: 'an incident' })).body
  const lift = ({ id }) => operator.call('POST', `/v1/freezes/${id}/lift`)
  async function held(request) {
    const { id } = await operator.submit(request)
    await expect.poll(async () => (await app.get(`/v1/requests/${id}`)).waiting?.reason).toBe('frozen')
    return id
  }

  test('holds changes and expiry in their order, while plans and extensions go on', async () => {
    const [s, expiring] = [fresh(), fresh()]
    for (const stack of [s, expiring]) await operator.succeed(writing(stack, 'icy', '1'))
    const frozen = await freeze({ target: 'icy' })
    await operator.succeed({ stack: expiring, ttl: '1s' })
    const ids = [await held(writing(s, 'icy', '2')), await held(writing(s, 'icy', '3'))]
    expect((await app.get(`/v1/requests/${ids[0]}`)).waiting.message).toBe('frozen by ops: an incident')
    await operator.succeed(writing(s, 'icy', '4', { action: 'plan' }))

    // A stack elsewhere that expires later shows that the clock has come by.
    const later = fresh()
    await operator.succeed(writing(later, 'prod', '1', { ttl: '2s' }))
    await expect.poll(() => kv.get(later)).toBeUndefined()
    expect([await kv.get(s), await kv.get(expiring)]).toEqual(['1', '1'])

    await lift(frozen)
    for (const id of ids) expect((await app.settled(id)).status).toBe('succeeded')
    expect(await kv.get(s)).toBe('3')
    await expect.poll(() => kv.get(expiring)).toBeUndefined()
  })

  test('on one stack is passed by broken glass, which nothing that was held then undoes', async () => {
    const [s, other] = [fresh(), fresh()]
    await operator.succeed(writing(s, 'icy', '1'))
    await freeze({ stack: s })
    const [stale, unwanted] = [await held(writing(s, 'icy', '2')), await held({ stack: s, action: 'destroy' })]
    await operator.succeed(writing(other, 'icy', '1'))
    expect((await operator.call('POST', `/v1/requests/${unwanted}/cancel`)).body.status).toBe('cancelled')
    await app.succeed(writing(s, 'icy', 'hotfix', { breakGlass: true, reason: 'it is down' }))
    expect([(await app.settled(stale)).error.code, await kv.get(s)]).toEqual(['superseded', 'hotfix'])
  })

  test('in the config cannot be lifted, and one by command can end by itself', async () => {
    await held(writing(fresh(), 'closed', '1'))
    expect((await lift({ id: 'config-1' })).body.error.code).toBe('wrong_status')
    await freeze({ target: 'icy', for: '1s' })
    await operator.succeed(writing(fresh(), 'icy', '1'))
  })

  test('follows a cron line in its time zone', () => {
    const weekend = {
      cron: '0 17 * * FRI',
      for: '63h',
      timezone: 'Europe/Berlin',
      targets: ['*'],
      stacks: ['*'],
      reason: 'weekend',
    }
    const untilAt = (time) => scheduledNow([weekend], Date.parse(time))[0]?.until
    const monday = '2030-01-07T07:00:00.000Z'
    expect(['2030-01-04T15:59Z', '2030-01-04T16:00Z', '2030-01-07T06:59Z', '2030-01-07T07:00Z'].map(untilAt)).toEqual([
      undefined,
      monday,
      monday,
      undefined,
    ])
  })
})
