import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { Client } from '../../client/client.ts'
import { slackDouble, textOf } from '../doubles/slack.ts'
import { job, jobFile, keys, ops, token } from '../support/documents.ts'
import { listen } from '../support/listeners.ts'
import { fresh, nomad } from '../support/servers.ts'
import { scratchFolder, startStackhand, target } from '../support/stackhand.ts'

const SECRET = 'a-secret-of-some-length'
const callbacks = []
const url = await listen((_request, body, response) => {
  callbacks.push(JSON.parse(body))
  response.writeHead(204).end()
})
const slack = await slackDouble()
const app = await startStackhand({
  targets: { test: target() },
  callbacks: { allow: [url] },
  roles: { oncall: [{ permissions: ['read', 'operate'], stacks: ['*'] }] },
  people: { oncall: { roles: ['oncall'], slack: 'U0CALL' } },
  hooks: {
    slack: slack.settings,
    alert: {
      scheme: 'bearer',
      secret: SECRET,
      role: 'oncall',
      request: '{ "stack": payload.stack, "action": "scale", "count": payload.count, "for": "1h" }',
    },
  },
  policy: [
    { name: 'huge', when: 'resources.exists(r, has(r.job) && r.job.tasks.exists(t, t.count > 50))', deny: 'too many' },
    { name: 'guarded', when: "stack.startsWith('guarded') && operation.count > 1", approvals: { count: 1 } },
  ],
})
const [oncall, approver] = await Promise.all([app.as('pager', 'oncall'), app.as('lead', 'approver')])
const folder = scratchFolder()

const web = (id, parts = {}, properties = {}) => ({
  web: job(jobFile(id, parts), { purgeOnDestroy: true, ...properties }),
})
const live = (id) => nomad.get(`/v1/job/${encodeURIComponent(id)}`)
const countOf = async (id) => (await live(id)).TaskGroups[0].Count
const running = async (id) =>
  (await nomad.get(`/v1/job/${id}/allocations`)).filter(
    (one) => one.DesiredStatus === 'run' && one.ClientStatus === 'running',
  )
const overridesOf = async (stack) => (await app.get(`/v1/stacks/${stack}`)).overrides
const statusOf = async ({ id }) => (await app.record(id)).status
/** Each start of a task adds a line to a file that is named for the job. */
const logging = (id, then = 'exec sleep 600') => `echo started >> ${folder}/${id}; ${then}`
const startsOf = (id) => readFileSync(join(folder, id), 'utf8').trim().split('\n').length
const reports = (id, script) =>
  web(id, {
    type: 'batch',
    top: 'parameterized {\n payload = "optional"\n meta_required = ["key"]\n }',
    task: 'dispatch_payload { file = "input" }',
    script,
  })

describe.concurrent('restart', () => {
  test('it replaces the allocations one at a time, is audited and called back, and is no drift', async ({ expect }) => {
    const stack = fresh()
    await app.apply(stack, web(stack, { count: 2 }))
    const old = (await running(stack)).map(({ ID }) => ID)
    const record = await oncall.succeed({ stack, action: 'restart', callback: { url } })

    const now = (await running(stack)).sort((a, b) => a.CreateIndex - b.CreateIndex)
    expect(now.map(({ ID, DeploymentStatus }) => [old.includes(ID), DeploymentStatus.Healthy])).toEqual([
      [false, true],
      [false, true],
    ])
    expect(now[1].CreateTime / 1e6).toBeGreaterThan(Date.parse(now[0].DeploymentStatus.Timestamp))
    expect(record).toMatchObject({ revision: 1, changes: [{ op: 'restart', name: 'web' }] })
    expect((await app.check(stack)).changes).toEqual([])
    await expect.poll(() => callbacks.find(({ data }) => data.id === record.id)?.type).toBe('request.succeeded')
    const { items } = await app.get(`/v1/audit?stack=${stack}`)
    expect(
      items
        .filter(({ by }) => by === 'pager')
        .map(({ event }) => event)
        .sort(),
    ).toEqual(['request.restart', 'request.succeeded'])
  })

  test('in place, it waits for checks, and stops at the first allocation that fails', async ({ expect }) => {
    const stack = fresh()
    const isWell = { now: true }
    const { port } = new URL(
      await listen((_request, _body, response) => response.writeHead(isWell.now ? 200 : 500).end()),
    )
    const group = `service {\n provider = "nomad"\n name = "${stack}"\n address = "127.0.0.1"\n port = "${port}"
      check {\n type = "http"\n path = "/"\n interval = "1s"\n timeout = "1s"\n }\n }`
    const script = logging(stack, `[ -e ${folder}/${stack}.broken ] && exit 7; exec sleep 600`)
    await app.apply(stack, web(stack, { count: 2, update: 'canary = 1', healthyAfter: '4s', group, script }))

    isWell.now = false
    const sent = await oncall.submit({ stack, action: 'restart' })
    await expect.poll(() => startsOf(stack)).toBe(3)
    const [first] = (await running(stack)).sort((a, b) => a.CreateIndex - b.CreateIndex)
    const checks = async () => Object.values(await nomad.get(`/v1/client/allocation/${first.ID}/checks`))
    const since = Date.now() / 1000
    await expect.poll(async () => (await checks())[0].Timestamp).toBeGreaterThan(since + 1)
    expect({ starts: startsOf(stack), status: await statusOf(sent) }).toEqual({ starts: 3, status: 'running' })
    isWell.now = true
    expect(await app.settled(sent.id)).toMatchObject({ status: 'succeeded', notes: [] })
    expect({ starts: startsOf(stack), version: (await live(stack)).Version }).toEqual({ starts: 4, version: 0 })

    writeFileSync(join(folder, `${stack}.broken`), '')
    const error = await oncall.fail({ stack, action: 'restart' })
    expect(error).toMatchObject({ code: 'deployment_failed', message: expect.stringContaining('Exit Code: 7') })
    expect({ starts: startsOf(stack), running: (await running(stack)).length }).toEqual({ starts: 5, running: 1 })
  })

  test('it and a scale get past a deployment that waits, which then goes on', async ({ expect }) => {
    const stack = fresh()
    const script = logging(stack)
    await app.apply(stack, web(stack, { script }))
    const deploy = await app.submit({
      stack,
      resources: web(stack, { script, update: 'canary = 1', task: 'env { V = "2" }' }),
    })
    expect((await app.settled(deploy.id)).status).toBe('awaiting_promotion')

    const queued = await app.submit({ stack, drift: {} })
    await oncall.succeed({ stack, action: 'restart' })
    await expect.poll(() => startsOf(stack)).toBe(4)
    expect((await live(stack)).Version).toBe(1)
    const { notes } = await oncall.succeed({ stack, action: 'scale', count: 2 })
    expect(notes).toContain('web: Nomad adds no allocation until the canaries are promoted')
    expect(await statusOf(queued)).toBe('queued')
    expect(await countOf(stack)).toBe(2)
    const canaries = async () => (await nomad.get(`/v1/job/${stack}/deployment`)).TaskGroups.main
    await expect.poll(canaries).toMatchObject({ DesiredTotal: 2, HealthyAllocs: 1, Promoted: false })
    const { ID } = await nomad.get(`/v1/job/${stack}/deployment`)
    await nomad.put(`/v1/deployment/promote/${ID}`, { DeploymentID: ID, All: true })
    expect((await app.settled(queued.id)).status).toBe('succeeded')
    expect(await statusOf(deploy)).toBe('succeeded')
    expect({ count: await countOf(stack), drift: (await app.check(stack)).changes }).toEqual({ count: 2, drift: [] })
  })
})

describe.concurrent('scale', () => {
  test('its count is no drift, outlasts a deploy, a rename and a purge, and is cleared to the new document', async ({
    expect,
  }) => {
    const stack = fresh()
    await app.apply(stack, web(stack, { count: 0 }))
    const scaled = await oncall.succeed({ stack, action: 'scale', count: 1 })
    expect(scaled.changes[0].diff).toEqual([
      { path: 'count', object: 'main', from: 0, to: 1 },
      { path: 'override', object: 'main', to: '1 until cleared' },
    ])
    expect(await running(stack)).toHaveLength(1)
    expect((await app.check(stack)).changes).toEqual([])

    const renamed = { app: web(stack, { count: 2, top: 'meta { version = "2" }' }).web }
    expect((await app.apply(stack, renamed)).notes).toEqual([expect.stringContaining('pager has scaled')])
    expect(await live(stack)).toMatchObject({ Meta: { version: '2' }, TaskGroups: [{ Count: 1 }] })
    expect(await overridesOf(stack)).toEqual([
      { resource: 'app', group: 'main', count: 1, until: null, by: 'pager', request: scaled.id },
    ])
    await nomad.delete(`/v1/job/${stack}?purge=true`)
    await app.apply(stack, renamed)
    expect(await countOf(stack)).toBe(1)

    await oncall.succeed({ stack, action: 'scale', count: null })
    expect({ running: (await running(stack)).length, overrides: await overridesOf(stack) }).toEqual({
      running: 2,
      overrides: [],
    })
    expect((await app.check(stack)).changes).toEqual([])
  })

  test('cleared during a deployment, it goes to the count that is being deployed', async ({ expect }) => {
    const stack = fresh()
    await app.apply(stack, web(stack, { count: 0 }))
    await oncall.succeed({ stack, action: 'scale', count: 1 })
    const resources = web(stack, { count: 2, update: 'canary = 1', task: 'env { V = "2" }' })
    expect((await app.run({ stack, resources })).status).toBe('awaiting_promotion')
    await oncall.succeed({ stack, action: 'scale', count: null })
    expect({ count: await countOf(stack), overrides: await overridesOf(stack) }).toEqual({ count: 2, overrides: [] })
  })

  test.for(['cancelled', 'failed'])(
    'it outlasts the auto_revert of a deployment that is %s',
    async (how, { expect }) => {
      const stack = fresh()
      const update = 'auto_revert = true\n canary = 1'
      await app.apply(stack, web(stack, { update }))
      const deploy = await app.run({ stack, resources: web(stack, { update, task: 'env { V = "2" }' }) })
      await oncall.succeed({ stack, action: 'scale', count: 2 })
      const latest = () => nomad.get(`/v1/job/${stack}/deployment`)
      await expect.poll(latest).toMatchObject({ JobVersion: 2 })
      const { ID } = await latest()
      if (how === 'failed') await nomad.put(`/v1/deployment/fail/${ID}`, { DeploymentID: ID })
      else await app.call('POST', `/v1/requests/${deploy.id}/cancel`)
      await expect.poll(() => statusOf(deploy)).toBe(how)
      expect(await live(stack)).toMatchObject({ Version: 4, TaskGroups: [{ Count: 2, Tasks: [{ Env: null }] }] })
    },
  )

  test('one that is stuck has not succeeded when another undoes it', async ({ expect }) => {
    const stack = fresh()
    await app.apply(stack, web(stack, { count: 0, group: 'constraint {\n attribute = "a"\n value = "b"\n }' }))
    const stuck = await oncall.submit({ stack, action: 'scale', count: 3 })
    await expect.poll(async () => (await app.record(stuck.id)).waiting?.message).toContain('cannot be placed')
    await oncall.succeed({ stack, action: 'scale', count: null })
    expect(await app.settled(stuck.id)).toMatchObject({ status: 'expired', error: { code: 'superseded' } })
    expect(await countOf(stack)).toBe(0)
  })

  test('under a freeze, its clearing waits behind it, though there is nothing to clear yet', async ({ expect }) => {
    const stack = fresh()
    await app.apply(stack, web(stack, { count: 0 }, { detach: true }))
    const freeze = (await app.call('POST', '/v1/freezes', { stack, reason: 'audit' })).body
    await oncall.submit({ stack, action: 'scale', count: 1 })
    const { id } = await oncall.submit({ stack, action: 'scale', count: null })
    await expect.poll(async () => (await app.record(id)).waiting?.reason).toBe('frozen')
    await app.call('POST', `/v1/freezes/${freeze.id}/lift`)
    expect((await app.settled(id)).status).toBe('succeeded')
    expect(await live(stack)).toMatchObject({ Version: 2, TaskGroups: [{ Count: 0 }] })
  })

  test('it ends by itself, with the count from before where the document leaves that open', async ({ expect }) => {
    const stack = fresh()
    await app.apply(
      stack,
      web(
        stack,
        {
          count: 3,
          top: 'constraint {\n attribute = "a"\n value = "b"\n }\n update { max_parallel = 0 }',
          update: 'max_parallel = 0',
        },
        { preserveCounts: true, detach: true },
      ),
    )
    await nomad.put(`/v1/job/${stack}/scale`, { Count: 5, Target: { Group: 'main' } })
    const record = await oncall.succeed({ stack, action: 'scale', count: 0, for: '1s' })
    expect(record.destructive).toBe(true)
    await expect.poll(() => overridesOf(stack)).toEqual([])
    const { Versions } = await nomad.get(`/v1/job/${stack}/versions`)
    expect(Versions.map(({ TaskGroups }) => TaskGroups[0].Count)).toEqual([5, 0, 5, 3])
    expect((await app.get(`/v1/requests?stack=${stack}`)).items[0]).toMatchObject({
      action: 'scale',
      requester: '(expiry)',
    })
  })

  test('a plan, a missing permission, the policy, an approval and a freeze each keep it from writing', async ({
    expect,
  }) => {
    const stack = fresh('guarded')
    await app.apply(stack, web(stack, { count: 0 }))
    const request = { stack, action: 'scale', count: 2 }
    const plan = await oncall.succeed({ ...request, action: 'plan', planOf: 'scale' })
    expect(ops(plan)).toEqual(['scale web'])
    expect(await approver.refused(request)).toMatchObject({
      status: 403,
      message: expect.stringContaining('"operate"'),
    })
    expect((await oncall.fail({ ...request, count: 51 })).code).toBe('policy_denied')
    expect((await oncall.fail({ ...request, count: 3, ifPlan: plan.plan })).code).toBe('stale_plan')
    const asked = await oncall.run(request)
    expect(asked).toMatchObject({ status: 'awaiting_approval', plan: plan.plan, changes: plan.changes })

    const freeze = (await app.call('POST', '/v1/freezes', { stack, reason: 'audit' })).body
    await approver.call('POST', `/v1/requests/${asked.id}/approve`, { plan: asked.plan })
    await expect.poll(async () => (await app.record(asked.id)).waiting?.reason).toBe('frozen')
    expect((await live(stack)).Version).toBe(0)
    await app.call('POST', `/v1/freezes/${freeze.id}/lift`)
    expect((await app.settled(asked.id)).status).toBe('succeeded')
    expect(await running(stack)).toHaveLength(2)
  })
})

describe.concurrent('dispatch', () => {
  test("it frees its stack, hands over meta and payload as they are, and reports its child's end", async ({
    expect,
  }) => {
    const stack = fresh()
    const out = join(folder, stack)
    const script = `until [ -e ${out}.$NOMAD_META_key ]; do sleep 0.1; done; cat $NOMAD_TASK_DIR/input > ${out}; exit $NOMAD_META_key`
    await app.apply(stack, reports(stack, script))
    const payload = '${not.a.variable} "é"\r\n'
    const client = new Client(app.url, oncall.token)
    const [good, bad, cancelled] = [
      await client.dispatch(stack, { meta: { key: '0' }, payload }),
      await client.dispatch(stack, { meta: { key: '3' } }),
      await client.dispatch(stack, { meta: { key: 'never' } }),
    ]
    await app.apply(stack, { ...reports(stack, script), flag: keys({ [stack]: '1' }) })
    expect(await Promise.all([good, bad, cancelled].map(statusOf))).toEqual(['running', 'running', 'running'])

    writeFileSync(`${out}.3`, '')
    expect((await app.settled(bad.id)).error).toMatchObject({
      code: 'deployment_failed',
      message: expect.stringContaining('Exit Code: 3'),
    })
    writeFileSync(`${out}.0`, '')
    const { status, outputs, changes } = await app.settled(good.id)
    expect({ status, received: readFileSync(out, 'utf8') }).toEqual({ status: 'succeeded', received: payload })
    expect(await live(outputs.job)).toMatchObject({ ParentID: stack, Meta: { key: '0' } })
    expect(changes[0].diff).toEqual([
      { path: 'meta.key', to: '0' },
      { path: 'payload', to: '24 bytes' },
    ])

    await app.call('POST', `/v1/requests/${cancelled.id}/cancel`)
    const ended = await app.settled(cancelled.id)
    expect(ended).toMatchObject({ status: 'cancelled', notes: [`web: job "${ended.outputs.job}" is stopped`] })
    expect((await live(ended.outputs.job)).Stop).toBe(true)
  })
})

describe.concurrent('replace', () => {
  const holder = (stack, parts = {}) => ({
    token: token({ name: stack }),
    web: job(jobFile(stack, { ...parts, top: 'meta { token = "${token.accessorId}" }' }), { purgeOnDestroy: true }),
  })
  const tokensOf = async (stack) =>
    (await nomad.get('/v1/acl/tokens')).filter(({ Name }) => Name === stack).map(({ AccessorID }) => AccessorID)

  test('the old token goes only once its dependent is healthy with the new one', async ({ expect }) => {
    const stack = fresh()
    const broken = join(folder, stack)
    const resources = holder(stack, { script: `[ -s ${broken} ] && exit 1; exec sleep 600`, healthyAfter: '4s' })
    await app.apply(stack, resources)
    const [first] = await tokensOf(stack)
    expect((await oncall.refused({ stack, replace: ['token'] })).message).toContain('"apply"')

    const env = { STACKHAND_URL: app.url, STACKHAND_TOKEN: app.token }
    const record = JSON.parse((await app.cli(['set', stack, '--replace', 'token', '--json'], env)).stdout)
    expect({ ops: ops(record), destructive: record.destructive }).toEqual({
      ops: ['replace token', 'update web'],
      destructive: true,
    })
    const second = (await live(stack)).Meta.token
    expect(second).not.toBe(first)
    expect(await tokensOf(stack)).toEqual([second])

    writeFileSync(broken, 'yes')
    expect((await app.fail({ stack, resources, replace: ['token'] })).code).toBe('deployment_failed')
    const third = (await live(stack)).Meta.token
    expect((await tokensOf(stack)).sort()).toEqual([second, third].sort())
    writeFileSync(broken, '')
    await app.apply(stack, resources)
    expect(await tokensOf(stack)).toEqual([third])
  })
})

describe.concurrent('a stack with several jobs', async () => {
  const stack = fresh()
  const [idle, batch] = [`${stack}-idle`, `${stack}-batch`]
  const resources = {
    idle: web(idle, { count: 0, group: 'scaling {\n min = 0\n max = 4\n }' }).web,
    batch: reports(batch, 'true').web,
    flag: keys({ [stack]: '1' }),
    first: token({}, { deleteBeforeReplace: true }),
  }
  await app.apply(stack, resources)
  const [scale, dispatch] = [
    { action: 'scale', resource: 'idle', count: 1 },
    { action: 'dispatch', resource: 'batch', meta: { key: 'a' } },
  ]

  test.each([
    [{ action: 'restart' }, 'resource: is required, since the stack has the jobs'],
    [{ action: 'restart', resource: 'idel' }, 'no job "idel"; did you mean "idle"?'],
    [{ action: 'restart', resource: 'flag' }, '"flag" is a consul:Keys, and only a job takes operations'],
    [{ action: 'restart', resource: 'batch' }, 'is a batch job'],
    [{ action: 'restart', resource: 'idle' }, 'there is nothing to restart'],
    [{ action: 'restart', resource: 'idle', count: 1 }, 'count: goes only with the action scale'],
    [{ ...scale, group: 'mian' }, 'has no group "mian"; did you mean "main"?'],
    [{ ...scale, count: undefined }, 'count: is required'],
    [{ ...scale, count: -1 }, 'count: '],
    [{ ...scale, count: 5 }, 'count: must be from 0 to 4'],
    [{ ...scale, count: null, for: '1h' }, 'for: cannot go with a count of null'],
    [{ ...scale, for: 'soon' }, 'for: must be a duration'],
    [{ ...scale, resource: 'batch' }, 'only a service can be scaled'],
    [{ ...dispatch, resource: 'idle' }, 'takes no dispatch'],
    [{ ...dispatch, meta: {} }, 'requires key'],
    [{ ...dispatch, meta: { kye: 'a' } }, 'takes no key "kye"'],
    [{ ...dispatch, meta: { key: '${NOMAD_TOKEN}' } }, 'Nomad would fill in'],
    [{ ...dispatch, payload: 'é'.repeat(8193) }, 'has 16386 bytes'],
    [{ replace: ['idle'] }, 'they cannot exist together'],
    [{ replace: ['flag'] }, 'they cannot exist together'],
    [{ replace: ['first'] }, 'it has deleteBeforeReplace'],
    [{ replace: ['frist'] }, 'no resource "frist"; did you mean "first"?'],
    [{ action: 'destroy', replace: ['first'] }, 'replace: goes only with'],
  ])('bad input %# changes nothing, and is told why', async (fields, message) => {
    const { body } = await app.call('POST', '/v1/requests', { stack, ...fields }, { prefer: 'wait=60' })
    expect(body.error).toMatchObject({ code: 'invalid_document', message: expect.stringContaining(message) })
    expect((await live(idle)).Version).toBe(0)
    expect(await nomad.get(`/v1/jobs?prefix=${batch}/`)).toEqual([])
  })
})

test.concurrent('the command, Slack and a hook each send operations', async ({ expect }) => {
  const stack = fresh()
  const batch = `${stack}-batch`
  await app.apply(stack, { ...web(stack, { count: 0 }, { detach: true }), batch: reports(batch, 'true').web })
  const cli = (...args) => app.cli(args, { STACKHAND_URL: app.url, STACKHAND_TOKEN: oncall.token })
  const person = slack.person(app.url, 'U0CALL')
  async function inSlack(command) {
    const [id] = /req_\w+/.exec(textOf(await person.type(command)))
    expect(await app.settled(id)).toMatchObject({ status: 'succeeded', channel: 'slack' })
  }

  const { code, stdout } = await cli('scale', stack, '1', '--resource', 'web', '--for', '1h')
  expect({ code, count: await countOf(stack) }).toEqual({ code: 0, count: 1 })
  expect(stdout).toMatch(/↕ scale web nomad:Job\n.*count: 0 -> 1 \(main\).*succeeded, 1 scaled/s)
  expect(textOf(await person.type(`status ${stack}`))).toContain('pager has scaled')
  await inSlack(`scale ${stack} none --resource web`)
  expect(await countOf(stack)).toBe(0)
  await inSlack(`dispatch ${stack} key=a --resource batch`)
  expect(await nomad.get(`/v1/jobs?prefix=${batch}/`)).toHaveLength(1)

  await app.apply(stack, web(stack, { count: 0 }, { detach: true }))
  const { body } = await app.call(
    'POST',
    '/hooks/alert',
    { stack, count: 1 },
    { authorization: `Bearer ${SECRET}`, 'content-type': 'application/json' },
  )
  expect(await app.settled(body.results[0].request)).toMatchObject({ status: 'succeeded', channel: 'hook' })
  expect(await countOf(stack)).toBe(1)
})
