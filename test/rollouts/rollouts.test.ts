import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { Client } from '../../client/client.ts'
import { syncTaskId } from '../../store/outbox/sync-tasks.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { slackDouble, textOf } from '../doubles/slack.ts'
import { job, jobFile, keys, token } from '../support/documents.ts'
import { listen } from '../support/listeners.ts'
import { decide, flagTemplate, fleetOf, rollOut, settledRollout, statuses } from '../support/rollouts.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { QUIET, startStackhand, target } from '../support/stackhand.ts'

const slack = await slackDouble()
const heard = []
const url = await listen((request, body, response) => {
  heard.push({ path: request.url, ...JSON.parse(body) })
  response.writeHead(204).end()
})
const app = await startStackhand({
  targets: { test: target(QUIET), prod: target({ ...QUIET, approval: 'always' }) },
  templates: { flag: flagTemplate() },
  roles: { first: { permissions: ['read', 'set', 'approve'], stacks: ['*.a'], set: ['*'] } },
  people: { boss: { roles: ['approver'], slack: 'U0BOSS' } },
  policy: [{ name: 'interns', when: 'stack.endsWith(".b") && requester.name == "intern"', deny: 'not for interns' }],
  hooks: { slack: slack.settings },
  callbacks: { allow: [url] },
  notify: [
    { events: ['request.*'], targets: ['prod'], slack: 'C0OPS' },
    { events: ['request.*', 'rollout.*'], url: `${url}/whole` },
    { events: ['request.*'], url: `${url}/each` },
    { events: ['rollout.*'], stacks: ['*.ours'], url: `${url}/part` },
    { events: ['rollout.*'], stacks: ['*.ours'], slack: 'C0PART' },
  ],
})
const [dev, approver] = await Promise.all([app.as('dev', 'operator'), app.as('approver', 'approver')])
const cli = (who, ...args) => app.cli(args, { STACKHAND_URL: app.url, STACKHAND_TOKEN: who.token })
const typesAt = (path, { id }) =>
  heard.filter((one) => one.path === path && [one.data.id, one.data.rollout].includes(id)).map(({ type }) => type)
const reference = (name) => ({ type: 'pulumi:pulumi:StackReference', properties: { name } })

describe.concurrent('a rollout', () => {
  test('tells a notify route only of the stacks that it fits', async ({ expect }) => {
    const stem = fresh()
    const [ours, theirs] = [`${stem}.ours`, `${stem}.theirs`]
    await app.succeed({ stack: ours, target: 'test', template: 'flag' })
    await app.succeed({ stack: theirs, target: 'test', template: 'flag', parameters: { share: 'their-share' } })
    const { id, groups } = await rollOut(dev, { stacks: `${stem}.*`, set: { share: 50 } })
    expect(groups.map(({ stacks }) => stacks)).toEqual([[ours], [theirs]])

    await expect.poll(() => typesAt('/part', { id })).toEqual(['rollout.succeeded'])
    const { data } = heard.find((one) => one.path === '/part' && one.data.id === id)
    expect(data).toMatchObject({ stacks: [{ stack: ours }], groups: [{ stacks: [ours] }] })
    const message = textOf(await slack.shows(id, 'it also takes 1 stack outside this notify route'))
    expect(message).toContain(ours)
    expect(message + JSON.stringify(data)).not.toContain('their')
  })

  test('has one plan and one approval, goes in waves, and is reported once', async ({ expect }) => {
    const { names, stacks, shares } = await fleetOf(app, 4, 'prod')
    const waiting = await rollOut(dev, { stacks, set: { share: 50 }, waves: [1, 2], callback: { url: `${url}/own` } })
    expect(waiting).toMatchObject({ status: 'awaiting_approval', groups: [{ stacks: names }] })
    expect(waiting.groups[0].changes[0].diff).toMatchObject([{ object: '{stack}/share', from: '0', to: '50' }])
    expect(waiting.stacks.map(({ wave }) => wave)).toEqual([1, 2, 2, 3])
    expect((await decide(approver, { ...waiting, plan: 'other' }, 'approve')).body.error.code).toBe('stale_plan')
    expect((await decide(dev, waiting, 'approve')).status).toBe(403)
    expect((await decide(await app.as('narrow', 'first'), waiting, 'approve')).status).toBe(404)
    expect(await shares()).toEqual(['0', '0', '0', '0'])

    const message = await slack.shows(waiting.id, 'awaiting approval')
    expect(textOf(message)).toContain('"0" -&gt; "50"')
    await slack.person(app.url, 'U0BOSS').click(message, 'Approve')
    const done = await settledRollout(dev, waiting)
    expect(statuses(done)).toEqual(Array(5).fill('succeeded'))
    expect(await shares()).toEqual(['50', '50', '50', '50'])
    const [a, b, c, d] = await Promise.all(done.stacks.map(({ request }) => app.record(request)))
    expect([b.createdAt >= a.finishedAt, d.createdAt >= b.finishedAt, d.createdAt >= c.finishedAt]).not.toContain(false)
    expect(d).toMatchObject({ rollout: done.id, requester: 'dev', approval: { given: [{ by: 'boss' }] } })

    await slack.shows(done.id, '4 succeeded')
    expect([slack.about(done.id).length, slack.about(d.id)]).toEqual([1, []])
    const once = ['rollout.awaiting_approval', 'rollout.succeeded']
    await expect
      .poll(() => ['/own', '/whole', '/each'].map((path) => typesAt(path, done)))
      .toEqual([once, once, Array(4).fill('request.succeeded')])
    const { items } = await app.get(`/v1/audit?request=${done.id}`)
    expect(items.map(({ event, by }) => `${event} ${by}`).reverse()).toEqual([
      'rollout.apply dev',
      'rollout.awaiting_approval dev',
      'access.denied dev',
      'rollout.approved boss',
      'rollout.succeeded dev',
    ])

    expect((await decide(approver, done, 'redeliver')).status).toBe(403)
    expect((await cli(dev, 'redeliver', done.id)).code).toBe(0)
    await expect.poll(() => typesAt('/own', done)).toEqual([...once, 'rollout.succeeded'])
  })

  test.for([
    ['stop', '1'],
    ['rollback', '0'],
  ])('halts at a stack whose plan has changed, with onFailure: %s', async ([onFailure, left], { expect }) => {
    const { names, stacks, shares } = await fleetOf(app, 3, 'prod')
    const waiting = await rollOut(dev, { stacks, set: { share: 1 }, waves: [1, 1], onFailure })
    await kv.set(`${names[1]}/share`, 'by hand')
    const { body } = await decide(approver, waiting, 'approve')
    expect(statuses(body)).toEqual(['failed', 'succeeded', 'failed', 'skipped'])
    expect(body.error).toMatchObject({ code: 'stale_plan', message: expect.stringContaining(names[1]) })
    expect(await shares()).toEqual([left, 'by hand', '0'])
    expect(body.stacks.map(({ rollback }) => rollback?.status)).toEqual([
      onFailure === 'rollback' ? 'succeeded' : undefined,
      undefined,
      undefined,
    ])
  })

  test('that is sent again still tries one stack first, though its first wave has nothing to change', async ({
    expect,
  }) => {
    const { names, stacks } = await fleetOf(app, 3, 'test')
    await dev.succeed({ stack: names[0], set: { share: 1 } })
    const done = await rollOut(dev, { stacks, set: { share: 1 } })
    const [, b, c] = await Promise.all(done.stacks.map(({ request }) => app.record(request)))
    expect([done.status, c.createdAt >= b.finishedAt]).toEqual(['succeeded', true])
  })

  test("plans a reader against its upstream's planned outputs, and puts both back", async ({ expect }) => {
    const stem = fresh()
    const [reader, upstream, last] = ['a', 'b', 'c'].map((letter) => `${stem}.${letter}`)
    const usual = { target: 'prod', variables: { isGlobal: false }, breakGlass: true, reason: 'new' }
    const outputs = { id: '${t.id}', isGlobal: '${isGlobal}' }
    await app.apply(upstream, { t: token({ global: '${isGlobal}' }) }, { ...usual, outputs })
    const copies = { [`${reader}/id`]: '${up.outputs.id}', [`${reader}/global`]: 'is ${up.outputs.isGlobal}' }
    await app.apply(reader, { up: reference(upstream), k: keys(copies) }, { ...usual, drift: { follow: true } })
    await app.apply(last, { k: keys({ [`${last}/global`]: 'is ${isGlobal}' }) }, usual)
    const copiedToken = async () => nomad.get(`/v1/acl/token/${await kv.get(`${reader}/id`)}`)

    const waiting = await rollOut(dev, {
      stacks: `${stem}.*`,
      set: { isGlobal: true },
      waves: [2],
      onFailure: 'rollback',
    })
    expect(waiting.stacks.map(({ stack }) => stack)).toEqual([upstream, reader, last])
    const { diff } = waiting.groups.find(({ stacks }) => stacks[0] === reader).changes[0]
    expect(diff.map(({ to }) => to).sort()).toEqual(['(known after apply)', 'is true'])
    await kv.set(`${last}/global`, 'by hand')
    const { body } = await decide(approver, waiting, 'approve')
    expect(statuses(body)).toEqual(['failed', 'succeeded', 'succeeded', 'failed'])
    const applied = (await app.record(body.stacks[1].request)).changes[0].diff.map(({ to }) => to)
    expect(applied).toContain((await app.record(body.stacks[0].request)).outputs.id)
    expect([(await copiedToken()).Global, await kv.get(`${reader}/global`)]).toEqual([false, 'is false'])

    const again = await rollOut(dev, { stacks: `${stem}.*`, set: { isGlobal: true }, waves: [1, 1] })
    await kv.set(`${reader}/global`, 'by hand')
    const halted = (await decide(approver, again, 'approve')).body
    expect([statuses(halted), await kv.get(`${reader}/global`)]).toEqual([
      ['failed', 'succeeded', 'failed', 'skipped'],
      'by hand',
    ])
  })

  test('holds each stack to roles, policy and freezes, and can be rejected or cancelled', async ({ expect }) => {
    const { names, stacks, shares } = await fleetOf(app, 2, 'test')
    const rollout = { stacks, set: { share: 1 } }
    const refusal = async (body, who = dev) => (await who.call('POST', '/v1/rollouts', body)).body.error
    expect((await refusal(rollout, approver)).code).toBe('forbidden')
    expect((await refusal({ stacks })).message).toContain('at least one value')
    expect((await refusal({ set: { share: 1 } })).message).toContain('template')
    expect((await refusal({ ...rollout, waves: [0] })).message).toContain('at least 1')
    expect((await refusal({ stacks, set: { shar: 1 } })).message).toContain('share')
    expect((await refusal({ template: 'flg', upgrade: true })).message).toContain('"flag"')
    const denied = await rollOut(await app.as('intern', 'operator'), rollout)
    expect([statuses(denied), denied.error.code]).toEqual([['failed', 'skipped', 'failed'], 'policy_denied'])
    expect((await rollOut(dev, { ...rollout, ifPlan: 'other' })).error.code).toBe('stale_plan')

    await app.call('POST', '/v1/freezes', { stack: names[1], reason: 'an audit' })
    const held = await rollOut(dev, rollout, { 'idempotency-key': stacks })
    expect((await rollOut(dev, rollout, { 'idempotency-key': stacks })).id).toBe(held.id)
    await expect.poll(async () => (await dev.get(`/v1/rollouts/${held.id}`)).stacks[1].waiting).toMatch(/an audit/)
    // Its task comes back by itself and renews its time, however long the freeze lasts.
    const [{ redis }, task, due] = [app.store.db, syncTaskId('rollout', held.id), Date.now()]
    await expect.poll(async () => Number(await redis.zscore(KEYS.outbox, task))).toBeGreaterThan(due + 3_600_000)
    await redis.multi().pexpire(KEYS.syncTask(task), 600_000).zadd(KEYS.outbox, due, task).exec()
    await app.store.deliveries.dispatch([{ id: task, due }])
    await expect.poll(() => redis.pttl(KEYS.syncTask(task))).toBeGreaterThan(86_400_000)
    expect((await decide(approver, held, 'cancel')).status).toBe(403)
    expect(statuses((await decide(dev, held, 'cancel')).body)).toEqual(['cancelled', 'succeeded', 'skipped'])
    expect(await shares()).toEqual(['1', '0'])
  })

  test('waits for the canaries of a wave, and halts when they are failed', async ({ expect }) => {
    const stem = fresh()
    const names = ['a', 'b', 'c'].map((letter) => `${stem}-${letter}`)
    const jobOf = (name) => ({ j: job(jobFile(name, { update: 'canary = 1', task: 'env { V = "${version}" }' })) })
    const resourcesOf = (name) => (name === names[2] ? { k: keys({ [`${name}/v`]: '${version}' }) } : jobOf(name))
    await Promise.all(
      names.map((name) => app.apply(name, resourcesOf(name), { target: 'test', variables: { version: 'one' } })),
    )
    const first = await rollOut(dev, { stacks: `${stem}-*`, set: { version: 'two' }, waves: [1, 1] })
    expect(statuses(first)).toEqual(['awaiting_promotion', 'awaiting_promotion', 'queued', 'queued'])
    await dev.call('POST', `/v1/requests/${first.stacks[0].request}/promote`)
    const second = await settledRollout(dev, first)
    expect(statuses(second)).toEqual(['awaiting_promotion', 'succeeded', 'awaiting_promotion', 'queued'])
    await dev.call('POST', `/v1/requests/${second.stacks[1].request}/cancel`)
    expect(statuses(await settledRollout(dev, first))).toEqual(['failed', 'succeeded', 'cancelled', 'skipped'])
    const deployments = await Promise.all(names.slice(0, 2).map((name) => nomad.get(`/v1/job/${name}/deployment`)))
    expect([...deployments.map(({ Status }) => Status), await kv.get(`${names[2]}/v`)]).toEqual([
      'successful',
      'failed',
      'one',
    ])
  })

  test('puts back the jobs of every wave after an unhealthy deployment, promoting what goes back', async ({
    expect,
  }) => {
    const stem = fresh()
    const names = [`${stem}-a`, `${stem}-b`]
    const parts = [{ update: 'canary = 1' }, { script: '[ $V = one ] && exec sleep 600', healthyAfter: '5s' }]
    const jobOf = (name, at) => ({ j: job(jobFile(name, { ...parts[at], task: 'env { V = "${version}" }' })) })
    const first = { target: 'test', variables: { version: 'one' } }
    await Promise.all(names.map((name, at) => app.apply(name, jobOf(name, at), first)))
    const sent = await rollOut(dev, { stacks: `${stem}-*`, set: { version: 'two' }, onFailure: 'rollback' })
    await dev.call('POST', `/v1/requests/${sent.stacks[0].request}/promote`)
    const ended = await settledRollout(dev, sent)
    expect([statuses(ended), ended.error.code]).toEqual([['failed', 'succeeded', 'failed'], 'deployment_failed'])
    expect(ended.stacks.map(({ rollback }) => rollback.status)).toEqual(['succeeded', 'succeeded'])
    for (const name of names) {
      const [live, deployment] = await Promise.all(['', '/deployment'].map((end) => nomad.get(`/v1/job/${name}${end}`)))
      expect([live.TaskGroups[0].Tasks[0].Env.V, deployment.Status]).toEqual(['one', 'successful'])
    }
  })

  test('is planned, sent and decided with the client and the command', async ({ expect }) => {
    const { names, stacks, shares } = await fleetOf(app, 2, 'prod')
    const client = new Client(app.url, dev.token)
    const rejected = await client.runRollout({ stacks, set: { share: 3 } })
    expect(statuses((await decide(approver, rejected, 'reject')).body)).toEqual(['rejected', 'skipped', 'skipped'])
    const { plan, status } = await client.runRollout({ stacks, set: { share: '2' }, action: 'plan' })
    expect([status, await shares()]).toEqual(['succeeded', ['0', '0']])

    const sent = await cli(dev, 'rollout', '--stacks', stacks, 'share=2', '--if-plan', plan, '--reason', 'ramp up')
    expect([sent.code, sent.stdout.match(/"0" -> "2"/g)]).toEqual([3, ['"0" -> "2"']])
    const approved = await cli(
      approver,
      ...sent.stdout.match(/stackhand (approve .*)/)[1].split(' '),
      '--reason',
      'fine',
    )
    expect(approved.code).toBe(0)
    expect(approved.stdout).toMatch(/reason: ramp up.*approved by approver: fine.*2 succeeded/s)
    const [entry] = (await app.get(`/v1/audit?object=${names[1]}/share`)).items
    expect(entry).toMatchObject({ by: 'dev', reason: 'ramp up', approvers: ['approver'] })
    expect(await shares()).toEqual(['2', '2'])
    expect((await dev.get('/v1/rollouts?status=rejected')).items.map(({ id }) => id)).toEqual([rejected.id])
  })

  test('is not needed to apply a folder, whose files go upstreams first', async ({ expect }) => {
    const [reader, upstream, folder] = [fresh('a'), fresh('b'), join(app.folder, 'requests')]
    const write = (name, request) => writeFileSync(join(folder, name), stringify({ target: 'test', ...request }))
    mkdirSync(folder)
    write('a.yaml', { stack: reader, resources: { up: reference(upstream), k: keys({ [reader]: '${up.outputs.v}' }) } })
    write('b.yml', { stack: upstream, resources: {}, outputs: { v: 'passed on' } })
    write('c.yaml', { stack: fresh(), resorces: {} })
    expect(await cli(dev, 'apply', folder)).toMatchObject({ code: 1, stderr: expect.stringContaining('c.yaml') })
    expect((await app.call('GET', `/v1/stacks/${upstream}`)).status).toBe(404)
    write('c.yaml', { stack: fresh(), target: 'prod', resources: { k: keys({ [fresh()]: '1' }) } })
    expect(await cli(dev, 'apply', folder)).toMatchObject({ code: 3, stdout: expect.stringContaining('2 of 3') })
    expect(await kv.get(reader)).toBe('passed on')
  })
})

test('Slack has refused nothing', () => expect(slack.violations).toEqual([]))
