import { createHmac } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Webhook } from 'standardwebhooks'
import { afterAll, describe, expect, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { gitHubDouble, REVIEWER } from '../doubles/github.ts'
import { slackDouble, textOf } from '../doubles/slack.ts'
import { job, jobFile } from '../support/documents.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { scratchFolder, startStackhand, target } from '../support/stackhand.ts'
import { keysTemplate, shipped } from '../support/templates.ts'
import { startWorkerd } from '../support/workerd.ts'

// Each kind of hook on both runtimes. The finer points of Slack and GitHub have files of their own.

const [slack, hub] = await Promise.all([slackDouble(), gitHubDouble()])
const example = parse(readFileSync('examples/hooks/stackhand.yaml', 'utf8'))
const sample = (name) => JSON.parse(readFileSync(`examples/hooks/${name}.json`, 'utf8'))
const [TOKEN, OLD_TOKEN] = ['a-token-of-some-length', 'the-token-before-that']
const [WHSEC, OLD_WHSEC] = [TOKEN, OLD_TOKEN].map((text) => `whsec_${btoa(text.repeat(2))}`)
const note = {
  role: 'operator',
  secret: TOKEN,
  previousSecret: OLD_TOKEN,
  request:
    '{ "stack": payload.stack, "action": "plan", "template": "note", "parameters": { "text": event.?subject.orValue("none") } }',
}
const gitHost = { apiUrl: hub.asApp.apiUrl, token: 'token-for-workers', webhookSecret: TOKEN, repositories: {} }
const RUNTIMES = ['node', 'workerd']

const textFile = join(scratchFolder(), 'text')
writeFileSync(textFile, 'from a ${file}')
const lists = keysTemplate(
  { zones: { type: 'list', of: 'name' }, env: { type: 'map', of: 'text', default: {} } },
  { outputs: { text: { 'fn::readFile': textFile } } },
)

const app = await startStackhand({
  targets: { test: target({ approval: 'destructive' }) },
  templates: {
    web: shipped('web-service', { runtime: 'sandbox' }),
    preview: shipped('preview', { runtime: 'sandbox' }),
    note: keysTemplate({ text: { type: 'text' } }),
    lists,
  },
  roles: example.roles,
  people: {
    developer: { roles: ['operator'], slack: 'U0DEV' },
    lead: { roles: ['approver'], slack: 'U0LEAD' },
  },
  hooks: {
    ...Object.fromEntries(Object.entries(example.hooks).map(([name, source]) => [name, { ...source, secret: TOKEN }])),
    slack: { ...slack.settings, previousSigningSecret: OLD_TOKEN },
    github: {
      ...hub.asApp,
      previousWebhookSecret: "It's a Secret to Everybody",
      repositories: Object.fromEntries(
        RUNTIMES.map((name) => [
          `example/${name}`,
          { role: 'operator', stacks: [{ path: '*.yaml', stack: `${name}-{name}` }] },
        ]),
      ),
    },
    code: { ...gitHost, host: 'forgejo' },
    lab: { ...gitHost, host: 'gitlab' },
    standard: { ...note, scheme: 'standard', secret: WHSEC, previousSecret: OLD_WHSEC },
    zones: {
      ...note,
      scheme: 'bearer',
      request: '{ "stack": payload.stack, "set": { "zones": current.zones + payload.more } }',
    },
    bearer: { ...note, scheme: 'bearer' },
    hmac: { ...note, scheme: 'hmac', hmac: { header: 'X-Signature', prefix: 'sha256=', timestampHeader: 'X-Time' } },
  },
})
const urls = { node: app.url, workerd: await startWorkerd(app) }
const team = fresh('shop')
await nomad.put(`/v1/namespace/${team}`, { Name: team })
await app.succeed({ stack: 'shop.web', template: 'web', parameters: { team, image: 'web:v1', replicas: 0 } })
const shopJob = async () => nomad.get(`/v1/job/${(await app.get('/v1/stacks/shop.web')).outputs.job}?namespace=${team}`)
afterAll(() => app.succeed({ stack: 'shop.web', set: { replicas: 0 } }))

describe.each(RUNTIMES)('on %s', (runtime) => {
  const url = urls[runtime]
  async function post(source, body, headers = { authorization: `Bearer ${TOKEN}` }) {
    const text = typeof body === 'string' ? body : JSON.stringify(body)
    const response = await fetch(`${url}/hooks/${source}`, { method: 'POST', body: text, headers })
    const { results = [], error } = await response.json()
    return { status: response.status, results, error, outcomes: results.map(({ outcome }) => outcome) }
  }
  async function carriedOut({ results }) {
    const record = await app.settled(results.find(({ request }) => request).request)
    expect(record.error).toBeNull()
    return record
  }

  test("lists and maps come from Slack's form and from a hook, for a template that reads a file", async () => {
    const [developer, stack] = [slack.person(url, 'U0DEV'), fresh('lists')]
    await developer.type('new lists')
    const [form, typed] = [slack.views.at(-1), { stack, 'parameters.zones': 'a\nb', 'parameters.env': 'A=x, y' }]
    expect((await developer.submit(form, { ...typed, 'parameters.zones': 'a\nb c' })).errors).toEqual({
      'parameters.zones': expect.stringContaining('item 2: must be one word'),
    })
    await developer.submit(form, typed)
    await slack.shows(stack, 'succeeded')
    const { outputs } = await carriedOut(await post('zones', { stack, more: ['c'] }))
    expect([await kv.under(`${stack}/`), outputs]).toEqual([
      { zones: '["a","b","c"]', env: '{"A":"x, y"}' },
      { text: 'from a ${file}' },
    ])
  })

  test('a form in Slack starts a Nomad job, and a confirmed and approved destroy stops it', async () => {
    const [developer, lead] = [slack.person(url, 'U0DEV'), slack.person(url, 'U0LEAD')]
    const stack = fresh('form')
    expect((await developer.type('new web')).status).toBe(200)
    const form = slack.views.at(-1)
    const typed = { stack, 'parameters.team': team, 'parameters.image': 'web:v2', 'parameters.replicas': '1' }
    expect(
      await developer.submit(form, { ...typed, 'parameters.replicas': '99', 'parameters.port': 'http' }),
    ).toMatchObject({
      response_action: 'errors',
      errors: { 'parameters.replicas': 'must be at most 20', 'parameters.port': 'must be a whole number' },
    })
    await (await developer.submit(form, typed)).again()
    await slack.shows(stack, 'succeeded')
    const { outputs } = await app.get(`/v1/stacks/${stack}`)
    const read = () => nomad.get(`/v1/job/${outputs.job}?namespace=${team}`)
    expect(await read()).toMatchObject({ Status: 'running', TaskGroups: [{ Tasks: [{ Env: { IMAGE: 'web:v2' } }] }] })

    await developer.click(await developer.type(`destroy ${stack}`), 'Destroy it')
    const waiting = await slack.shows(`destroy of ${stack}`, 'awaiting approval')
    expect(textOf(waiting)).toContain('- delete web')
    expect(await (await developer.click(waiting, 'Approve')).reply()).toContain('lacks the permission "approve"')
    await lead.click(waiting, 'Approve')
    expect(textOf(await slack.shows(`destroy of ${stack}`, 'succeeded'))).toContain('approved by lead')
    expect((await read())?.Stop ?? true).toBe(true)
    expect([slack.about(stack).length, slack.violations]).toEqual([2, []])
  })

  test("Slack's deliveries need a fresh signature by either secret", async () => {
    const { type } = slack.person(url, 'U0DEV')
    const signings = [{ secret: OLD_TOKEN }, { secret: 'another' }, { time: Math.floor(Date.now() / 1000) - 400 }]
    expect(await Promise.all(signings.map(async (one) => (await type('help', one)).status))).toEqual([200, 401, 401])
    expect((await fetch(`${url}/hooks/slack`, { method: 'POST', body: 'ssl_check=1&token=x' })).status).toBe(200)
  })

  test('a pull request gets a plan, and its merge starts the Nomad job', async () => {
    const [repo, id] = [hub.repository(`example/${runtime}`), fresh('merged')]
    const file = stringify({ resources: { web: job({ 'fn::readFile': 'jobs/web.hcl' }, { purgeOnDestroy: true }) } })
    const pull = repo.open({ 'web.yaml': file, 'jobs/web.hcl': jobFile(id) })
    expect(await hub.deliver(url, pull.opened, { secret: 'another' })).toMatchObject({ status: 401 })
    expect(await hub.deliver(url, pull.opened, { asForm: true })).toMatchObject({ status: 202 })
    expect(await pull.shows('1 to create')).toContain(`job "${id}"`)
    await expect.poll(() => repo.checkOn(pull.data.head.sha)?.conclusion).toBe('success')
    expect(await nomad.get(`/v1/job/${id}`)).toBeUndefined()

    const payloads = pull.merge(REVIEWER)
    for (const outcome of ['accepted', 'duplicate']) {
      for (const payload of payloads) expect(await hub.deliver(url, payload)).toMatchObject({ outcome })
    }
    await pull.shows('succeeded, 1 created')
    await expect.poll(() => repo.checkOn(repo.tip)?.conclusion).toBe('success')
    expect((await nomad.get(`/v1/job/${id}`)).Status).toBe('running')
    const { items } = await app.get(`/v1/requests?stack=${runtime}-web`)
    expect(items.map(({ action, channel, requester }) => [action, channel, requester])).toEqual(
      ['apply', 'plan'].map((action) => [action, 'github', `github:example/${runtime}`]),
    )
    expect([pull.ours().length, hub.violations]).toEqual([1, []])
    await nomad.delete(`/v1/job/${id}?purge=true`)
  })

  test('the deliveries of Forgejo and GitLab are verified and read', async () => {
    const push = { ref: 'refs/heads/main', before: 'a'.repeat(40), after: 'b'.repeat(40) }
    const forgejo = JSON.stringify({ ...push, repository: { id: 1, full_name: 'a/b' }, sender: REVIEWER })
    const gitlab = {
      ...push,
      object_kind: 'push',
      project: { id: 1, path_with_namespace: 'a/b' },
      user_id: 1,
      user_username: 'a',
    }
    const signature = createHmac('sha256', TOKEN).update(forgejo).digest('hex')
    for (const [hook, body, header, value] of [
      ['code', forgejo, 'x-gitea-signature', signature],
      ['lab', gitlab, 'x-gitlab-token', TOKEN],
    ]) {
      expect((await post(hook, body, { [header]: value })).results[0].reason).toContain(`not under hooks.${hook}.`)
      expect((await post(hook, body, { [header]: `${value}0` })).status).toBe(401)
    }
  })

  test("GitHub's published signature is taken, for exactly its bytes", async () => {
    const headers = { 'x-hub-signature-256': 'sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17' }
    expect((await post('github', 'Hello, World!', headers)).error.message).toContain('neither JSON nor a form')
    expect((await post('github', 'Hello, World! ', headers)).status).toBe(401)
  })

  test('an alert scales a service once however often it is repeated, and its end scales it back', async () => {
    const payload = sample('alertmanager')
    const [alert, other] = payload.alerts
    alert.fingerprint = runtime
    const first = await post('alertmanager', payload)
    expect(first).toMatchObject({ status: 202, outcomes: ['accepted', 'ignored'] })
    expect(await carriedOut(first)).toMatchObject({ requester: 'hook:alertmanager', reason: 'HighLoad is firing' })
    expect((await shopJob()).TaskGroups[0].Count).toBe(3)
    expect(await post('alertmanager', { ...payload, alerts: [other, alert] })).toMatchObject({
      status: 200,
      results: [{ outcome: 'ignored' }, { outcome: 'duplicate', request: first.results[0].request }],
    })
    const oneOfTwo = [alert, { ...alert, fingerprint: `${runtime}1`, status: 'resolved' }]
    expect((await post('alertmanager', { ...payload, alerts: oneOfTwo })).outcomes).toEqual(['duplicate', 'ignored'])
    await carriedOut(await post('alertmanager', { ...payload, alerts: [{ ...alert, status: 'resolved' }] }))
    expect((await shopJob()).TaskGroups[0].Count).toBe(1)

    const elsewhere = { ...alert, fingerprint: `${runtime}2`, labels: { ...alert.labels, stack: 'bank.web' } }
    expect((await post('alertmanager', { ...payload, alerts: [elsewhere] })).outcomes).toEqual(['refused'])
  })

  test('a registry push deploys its tag', async () => {
    const payload = sample('registry')
    const tag = `v1.4.${RUNTIMES.indexOf(runtime)}`
    Object.assign(payload.events[1], { id: tag, target: { ...payload.events[1].target, tag } })
    await carriedOut(await post('registry', payload))
    expect((await shopJob()).TaskGroups[0].Tasks[0].Env.IMAGE).toBe(`registry.example.com/shop/web:${tag}`)
  })

  test('a merge request on GitLab gets a preview, and its close a destroy', async () => {
    const payload = sample('gitlab')
    const send = (changes, key, token = TOKEN) => {
      const attributes = { ...payload.object_attributes, iid: runtime.length, ...changes }
      return post(
        'gitlab',
        { ...payload, object_attributes: attributes },
        { 'x-gitlab-token': token, 'idempotency-key': runtime + key },
      )
    }
    expect((await send({}, 'a', 'another')).status).toBe(401)
    expect((await send({ source_project_id: 9 }, 'b')).outcomes).toEqual(['ignored'])
    const { outputs } = await carriedOut(await send({}, 'c'))
    expect((await nomad.get(`/v1/job/web?namespace=${outputs.namespace}`)).Status).toBe('running')
    expect((await send({}, 'c')).outcomes).toEqual(['duplicate'])
    const destroy = await carriedOut(await send({ action: 'close', state: 'closed' }, 'd'))
    expect(destroy).toMatchObject({ action: 'destroy', status: 'awaiting_approval' })
    expect((await app.approve(destroy)).body.status).toBe('succeeded')
    expect(await nomad.get(`/v1/namespace/${outputs.namespace}`)).toBeUndefined()
  })

  test('each scheme takes both secrets, and no other, no changed body and no old signature', async () => {
    const SIGN = {
      standard: (secret, body, time, id) => ({
        'webhook-id': id,
        'webhook-timestamp': String(time),
        'webhook-signature': `v1,AAAA ${new Webhook(`whsec_${btoa(secret.repeat(2))}`).sign(id, new Date(time * 1000), body)}`,
      }),
      hmac: (secret, body, time) => ({
        'x-time': String(time),
        'x-signature': `sha256=${createHmac('sha256', secret).update(`${time}.${body}`).digest('hex')}`,
      }),
      bearer: (secret) => ({ authorization: `bearer ${secret}` }),
    }
    for (const [scheme, sign] of Object.entries(SIGN)) {
      const [id, time] = [fresh(), Math.floor(Date.now() / 1000)]
      const body = `{ "stack" : "${id}", "note": "é" }\n`
      const status = async (secret, sent = body, at = time) =>
        (await post(scheme, sent, sign(secret, body, at, id))).status
      expect([await status('a-third-token-entirely'), (await post(scheme, body, {})).status], scheme).toEqual([
        401, 401,
      ])
      if (scheme !== 'bearer') {
        expect([await status(TOKEN, body.trim()), await status(TOKEN, body, time - 400)], scheme).toEqual([401, 401])
      }
      expect([await status(TOKEN), await status(OLD_TOKEN, body, time - 5)], scheme).toEqual([202, 200])
      expect((await app.get(`/v1/requests?stack=${id}`)).items).toHaveLength(1)
    }
  })

  test('forms and CloudEvents of each mode are understood, and an event counts once', async () => {
    const stack = fresh()
    const send = (body, headers = {}) => post('bearer', body, { authorization: `Bearer ${TOKEN}`, ...headers })
    const planned = async (answer) => JSON.stringify((await carriedOut(answer)).changes)
    expect(await planned(await send(`stack=${stack}&other=a+b`))).toContain(`${stack}/`)
    const event = { specversion: '1.0', source: '/ci', type: 'built', id: stack, subject: 'ü b' }
    const binary = Object.fromEntries(
      Object.entries(event).map(([name, value]) => [`ce-${name}`, encodeURIComponent(value)]),
    )
    expect(await planned(await send({ stack }, { ...binary, 'content-type': 'application/json' }))).toContain('ü b')
    expect(
      (await send({ ...event, data: { stack } }, { 'content-type': 'application/cloudevents+json' })).outcomes,
    ).toEqual(['duplicate'])
    const batch = [
      { ...event, data: { stack } },
      { ...event, id: `${stack}2`, data_base64: btoa(JSON.stringify({ stack })) },
    ]
    expect((await send(batch, { 'content-type': 'application/cloudevents-batch+json' })).outcomes).toEqual([
      'duplicate',
      'accepted',
    ])
    expect(await kv.under(stack)).toEqual({})

    for (const [body, status, message] of [
      ['', 400, 'the body is empty'],
      ['{ "password": "hunter2"', 400, 'not valid JSON'],
      [{ ...event, id: undefined }, 400, 'has no "id"'],
      [{ other: 1 }, 422, '"request" failed on this payload'],
      [{ stack: 'Not A Name' }, 422, 'stack: '],
    ]) {
      expect(await send(body)).toMatchObject({ status, error: { message: expect.stringContaining(message) } })
    }
    expect((await post('nobody', {})).status).toBe(404)
  })
})

test('recent deliveries are listed with their reasons, and no secret is kept, logged or bundled', async () => {
  const env = { STACKHAND_URL: app.url, STACKHAND_TOKEN: app.adminToken }
  const { stdout } = await app.cli(['hooks', 'list', 'gitlab'], env)
  for (const text of ['unverified', '"when" is false', 'duplicate', 'shop.mr-4']) expect(stdout).toContain(text)
  const all = JSON.stringify([await app.get('/v1/hooks/deliveries?limit=500'), app.logs])
  for (const secret of [TOKEN, 'hunter2', slack.settings.botToken, 'ghs_']) expect(all).not.toContain(secret)
  expect(readFileSync(join(app.folder, 'project/.stackhand/cloudflare/config.json'), 'utf8')).not.toMatch(
    /PRIVATE KEY|token-for-workers/,
  )
})

test('the command line shows what a payload would do, with no secret and no server', async () => {
  const run = (source, file) =>
    app.cli(['hooks', 'test', source, `examples/hooks/${file}.json`, '--config', 'examples/hooks/stackhand.yaml'])
  const [fitting, wrong] = await Promise.all([run('alertmanager', 'alertmanager'), run('registry', 'gitlab')])
  expect(fitting).toMatchObject({ code: 0, stdout: expect.stringMatching(/accepted: .*scaler.*replicas: 3.*ignored/s) })
  expect(wrong).toMatchObject({ code: 1, stdout: expect.stringContaining('"each" failed on this payload') })
})
