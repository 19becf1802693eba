import { expect, test } from 'vitest'
import { button, card, confirm, describing, expectUsable, field, link, PHONE, shows } from '../support/browser.ts'
import { job, jobFile, keys, token } from '../support/documents.ts'
import { consul, fresh, kv, nomad } from '../support/servers.ts'
import { target } from '../support/stackhand.ts'
import { keysTemplate } from '../support/templates.ts'
import { providersNamed } from '../support/terraform.ts'

export const SETTINGS = {
  greeting: { type: 'text', default: 'hello' },
  port: { type: 'integer', default: 80 },
  zones: { type: 'list', of: 'name', default: ['east'] },
  labels: { type: 'map', of: 'text', default: {} },
  password: { type: 'text', secret: true },
  tokens: { type: 'map', of: { type: 'text', secret: true }, default: {} },
}

export function changing({ app, open, reconfigure }) {
  test('edits parameters, with lists and maps and emptied defaults, and then upgrades', async (context) => {
    const [s, owner] = [fresh(), await app.as(fresh(), 'requester')]
    const parameters = { password: 'the-first-password', labels: { tier: 'web' } }
    await owner.succeed({ stack: s, target: 'test', template: 'settings', parameters })
    const page = await open(context, `/stacks/${s}`, { token: owner.token })
    await link(page, 'Edit').click()
    expect(await field(page, 'labels').inputValue()).toBe('tier=web')
    for (const name of ['greeting', 'port', 'zones']) await field(page, name).fill('')
    await field(page, 'labels').fill('tier=db\nno key=x')
    await button(page, 'Show the plan').click()
    await expect.poll(() => describing(page, 'port')).toMatch(/This is required.*default is 80/)
    expect(await describing(page, 'labels')).toContain('Must be a map')
    await field(page, 'port').fill('80')
    await field(page, 'labels').fill('tier=db\nteam=shop')
    await field(page, 'tokens').fill('ci=first-token\ncd=second-token')
    expect(await field(page, 'tokens').evaluate((input) => getComputedStyle(input).webkitTextSecurity)).toBe('disc')
    expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain('first-token')
    await button(page, 'Show the plan').click()
    await shows(card(page, 'Plan'), /"hello" ""/)
    await expectUsable(page)

    await owner.succeed({ stack: s, set: { port: 81 } })
    await shows(page.getByRole('main'), 'The stack has changed')
    expect(await button(page, 'Apply').count()).toBe(0)
    await field(page, 'port').fill('81')
    await button(page, 'Plan again').click()
    await button(page, 'Apply').click()
    await shows(card(page, 'Changes'), '1 updated')
    await shows(card(page, 'What is asked'), /greeting\s+hello → ""/)
    const { labels, tokens, ...rest } = await kv.under(`${s}/`)
    expect([JSON.parse(labels), JSON.parse(tokens), rest]).toEqual([
      { tier: 'db', team: 'shop' },
      { ci: 'first-token', cd: 'second-token' },
      { greeting: '', port: '81', zones: '[]', password: 'the-first-password' },
    ])

    const { greeting, ...others } = SETTINGS
    const next = { ...others, motto: { ...greeting, renamedFrom: 'greeting' }, region: { type: 'name' } }
    await reconfigure({ templates: { settings: keysTemplate(next) } })
    await link(page, s).click()
    await link(page, 'Upgrade').click()
    await button(page, 'Show the plan').click()
    await expect.poll(() => describing(page, 'region')).toContain('This is required')
    await field(page, 'region').fill('north')
    await button(page, 'Show the plan').click()
    await button(page, 'Upgrade').click()
    await shows(card(page, 'Changes'), '1 updated')
    await shows(card(page, 'What is asked'), 'settings, upgraded from')
    expect(await kv.under(`${s}/`)).toMatchObject({ motto: '', region: 'north', port: '81' })
    expect(await page.content()).not.toContain('first-password')
  })

  test('schedules a change of variables, reads the document, and turns watching off and on', async (context) => {
    const s = fresh()
    const resources = {
      k: keys({ [`${s}/a`]: '${level}', [`${s}/b`]: '${password}', [`${s}/c`]: { 'fn::secret': '${unmarked}' } }),
    }
    const variables = { level: 'info', password: { 'fn::secret': 'marked-s3cret' }, unmarked: 'plain-s3cret' }
    const drift = { schedule: '0 6 * * 1-5', timezone: 'Europe/Berlin', remediate: false }
    await app.apply(s, resources, {
      target: 'test',
      variables,
      drift,
      outputs: { level: '${level}', key: '${password}' },
    })
    const page = await open(context, `/stacks/${s}`, { token: app.adminToken })
    await button(page, 'Show the document').click()
    for (const line of ['level: info', 'type: consul:Keys']) await shows(card(page, 'Document'), line)
    await button(page, 'Copy all but the secrets as JSON').click()
    await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toMatch(/^{\s+"level": "info"\s+}$/)
    expect((await app.call('GET', `/v1/stacks/${s}/choices`)).text + (await page.content())).not.toContain('s3cret')

    for (const [verb, settings] of [
      ['Stop watching', false],
      ['Watch', drift],
    ]) {
      await confirm(page, verb)
      await expect.poll(async () => (await app.get(`/v1/stacks/${s}`)).drift.settings).toEqual(settings)
      await link(page, s).click()
    }

    await link(page, 'Edit').click()
    await field(page, 'level').fill('debug')
    await button(page, 'Show the plan').click()
    await page.getByText('Run it later').click()
    await field(page, 'Not before').fill('2001-01-01T10:00')
    await button(page, 'Apply').click()
    await expect.poll(() => describing(page, 'Not before')).toContain('That time has passed')
    await field(page, 'Not before').fill('2999-06-15T10:00')
    await button(page, 'Apply').click()
    await shows(page.getByRole('main'), /It is scheduled.*2999/s)
    await Promise.all(Array.from({ length: 20 }, () => app.submit({ stack: s, action: 'check' })))
    await link(page, s).click()
    await shows(page.getByRole('main'), /The apply by admin is scheduled for .*2999/)
    expect(await kv.get(`${s}/a`)).toBe('info')

    await app.succeed({ stack: s, set: { level: 'warn' } })
    await button(page, 'Compare revision 1').click()
    await shows(card(page, 'Revisions'), /Outputs\s+level\s+"info" "warn"/)
    await expectUsable(page)
  })

  test('joins no lines of variables, keeps their types, and edits a change that was cancelled', async (context) => {
    const s = fresh()
    const variables = { motd: 'one\n', key: { 'fn::secret': 'old-key' }, count: 2, isOn: true, version: '1' }
    const all = { 'fn::toJSON': Object.keys(variables).map((name) => `\${${name}}`) }
    await app.apply(s, { k: keys({ [`${s}/all`]: all }) }, { target: 'test', variables })
    const { id } = await app.submit({ stack: s, set: { version: '2' }, notBefore: '2999-06-15T12:00:00Z' })
    const page = await open(context, `/requests/${id}`, { token: app.adminToken })
    await shows(card(page, 'Timeline'), /Planned.*Queued/s)
    await confirm(page, 'Cancel request')
    await link(page, 'Edit and try again').click()
    const typed = { motd: 'one\ntwo\n', key: 'BEGIN\nEND\n', count: '3', isOn: 'false' }
    for (const [name, text] of Object.entries(typed)) await field(page, name).fill(text)
    await button(page, 'Show the plan').click()
    for (const name of ['motd', 'key']) await expect.poll(() => describing(page, name)).toContain('line break')
    await field(page, 'motd').fill('one\n')
    await field(page, 'key').fill('new-key')
    await button(page, 'Show the plan').click()
    await button(page, 'Apply').click()
    await shows(card(page, 'Changes'), '1 updated')
    expect(JSON.parse(await kv.get(`${s}/all`))).toEqual(['one\n', 'new-key', 3, false, '2'])
  })

  test('is shown a hotfix, readers and a freeze before a rollback, and cannot undo a colleague', async (context) => {
    const [s, reader] = [fresh(), fresh()]
    const apply = (value, options) =>
      app.apply(s, { k: keys({ [`${s}/a`]: value }, options) }, { target: 'test', outputs: { value } })
    await apply('first')
    await apply('second')
    const upstream = { type: 'pulumi:pulumi:StackReference', properties: { name: s } }
    await app.apply(reader, { upstream }, { target: 'test' })
    await kv.set(`${s}/a`, 'a hotfix')
    const { body: freeze } = await app.call('POST', '/v1/freezes', { stack: s, reason: 'an incident' })
    const page = await open(context, `/stacks/${s}`, { token: app.adminToken })
    const dialog = page.getByRole('dialog')
    await button(page, 'Roll back to revision 1').click()
    await shows(dialog, /overwrites a manual edit.*"a hotfix" "first".*Frozen by admin: an incident.*are read by/s)
    await expectUsable(page)

    await app.call('POST', `/v1/freezes/${freeze.id}/lift`)
    await apply('third', { protect: true })
    await shows(dialog, 'The stack has changed')
    expect(await button(dialog, 'Roll back').count()).toBe(0)
    await button(dialog, 'Plan again').click()
    await shows(dialog, /"third" "first"/)
    await kv.set(`${s}/a`, 'another hotfix')
    await button(dialog, 'Roll back').click()
    await shows(page.getByRole('main'), 'The plan has changed since it was shown, so nothing was done')
    expect(await kv.get(`${s}/a`)).toBe('another hotfix')

    await link(page, s).click()
    await button(page, 'Destroy…').click()
    await shows(dialog, `other stacks read its outputs: ${reader}`)
    await button(dialog, 'Go back').click()
    await app.destroy(reader)
    await button(page, 'Destroy…').click()
    await field(page, `Type ${s} to confirm`).fill(s)
    await shows(dialog, '"k" is protected')
    await button(dialog, 'Plan again').waitFor()
    expect(await button(dialog, 'Destroy').count()).toBe(0)
  })

  test('extends once though the reply is lost, and no further than the limit', async (context) => {
    const s = fresh()
    await app.succeed({ stack: s, target: 'test', template: 'brief', ttl: '1h' })
    const stack = () => app.get(`/v1/stacks/${s}`)
    const { createdAt, expiresAt } = await stack()
    const page = await open(context, `/stacks/${s}`, { token: app.adminToken, viewport: PHONE })
    const dialog = page.getByRole('dialog')
    await button(page, 'Extend').click()
    await shows(dialog, /The latest possible date is.*Lifetime\s+until/s)
    expect(await field(page, 'By').locator('option').allInnerTexts()).toEqual([
      'An hour',
      '8 hours',
      'A day',
      'As long as possible',
    ])
    await expectUsable(page)
    const lost = Promise.withResolvers()
    await page.route('**/v1/requests', (route) => route.fetch().then(async () => route.abort(await lost.promise)), {
      times: 1,
    })
    await button(dialog, 'Extend').click()
    await expect.poll(async () => (await stack()).expiresAt).not.toBe(expiresAt)
    await page.keyboard.press('Escape')
    expect(await button(dialog, 'Go back').isDisabled()).toBe(true)
    lost.resolve(undefined)
    await shows(dialog, 'cannot be reached')
    await button(dialog, 'Extend').click()
    await page.waitForURL('**/requests/*')
    expect(Date.parse((await stack()).expiresAt) - Date.parse(expiresAt)).toBe(86_400_000)
    expect((await app.get(`/v1/requests?stack=${s}&action=apply`)).items).toHaveLength(2)

    await link(page, s).click()
    await button(page, 'Extend').click()
    await field(page, 'By').selectOption('As long as possible')
    await app.succeed({ stack: s, ttl: '30h' })
    await shows(dialog, 'The stack has changed')
    await button(dialog, 'Plan again').click()
    await button(dialog, 'Extend').click()
    await link(page, s).click()
    await shows(card(page, 'Expiry'), 'which is the latest possible date')
    expect(Date.parse((await stack()).expiresAt) - Date.parse(createdAt)).toBe(2 * 86_400_000)
    expect((await app.refused({ stack: s, ttl: '2001-01-01T00:00:00Z' })).message).toContain('within the next')
    await app.destroy(s)
  })

  test('scales, restarts and dispatches jobs', async (context) => {
    const [s, operator] = [fresh(), await app.as(fresh(), 'operator')]
    const top = 'parameterized { meta_required = ["day"] }'
    const resources = {
      web: job(jobFile(s, { count: 0 })),
      report: job(jobFile(`${s}-report`, { type: 'batch', top, script: 'true' })),
    }
    await app.apply(s, resources, { target: 'test' })
    const page = await open(context, `/stacks/${s}`, { token: operator.token })
    const dialog = page.getByRole('dialog')
    const count = async () => (await nomad.get(`/v1/job/${s}`)).TaskGroups[0].Count
    async function finish(verb, done) {
      await button(dialog, verb).click()
      await shows(card(page, 'Changes'), done)
      await link(page, s).click()
    }
    await button(page, 'Scale web').click()
    await field(page, 'Count').fill('many')
    await field(page, 'For').fill('a while')
    await button(dialog, 'Show the plan').click()
    await expect.poll(() => describing(page, 'Count')).toBe('Must be a whole number')
    expect(await describing(page, 'For')).toContain('Must be a duration')
    await field(page, 'Count').fill('1')
    await field(page, 'For').fill('2h')
    await button(dialog, 'Show the plan').click()
    await finish('Scale', '1 scaled')
    await shows(card(page, 'Jobs'), 'Group main is scaled to 1')
    expect(await count()).toBe(1)
    await expectUsable(page)

    await button(page, 'Restart web').click()
    await finish('Restart', '1 restarted')
    await button(page, 'Clear the count of web, group main').click()
    await finish('Clear', '1 scaled')
    expect(await count()).toBe(0)

    await button(page, 'Dispatch report').click()
    await expect.poll(() => describing(page, 'Meta')).toContain('requires day')
    await field(page, 'Meta').fill('day=sunday\nday=monday')
    await button(dialog, 'Show the plan').click()
    await expect.poll(() => describing(page, 'Meta')).toContain('each name once')
    await field(page, 'Meta').fill('day=monday')
    await button(dialog, 'Show the plan').click()
    await finish('Dispatch', '1 dispatched')
    const [run] = await nomad.get(`/v1/jobs?prefix=${s}-report/&meta=true`)
    expect(run.Meta.day).toBe('monday')
  })

  test("replaces one instance of a loop, and repairs a Terraform provider's resource", async (context) => {
    const s = fresh()
    const plugins = target({ providers: { consul: { address: consul.address, token: consul.token } } })
    await reconfigure({ providers: await providersNamed('consul'), targets: { plugins } })
    const resources = {
      tokens: { ...token(), forEach: ['a', 'b'] },
      defaults: {
        type: 'consul_config_entry',
        properties: { kind: 'service-defaults', name: s, config_json: '{"Protocol":"http"}' },
      },
    }
    await app.apply(s, resources, { target: 'plugins' })
    const ids = async () =>
      Object.fromEntries((await app.get(`/v1/stacks/${s}`)).resources.map(({ name, id }) => [name, id]))
    const before = await ids()
    const page = await open(context, `/stacks/${s}`, { token: app.adminToken })
    await button(page, 'List').click()
    await shows(card(page, 'Resources'), /defaults\s+.*\s+consul_config_entry/)
    await expectUsable(page)
    await confirm(page, 'Replace tokens["b"]', 'Replace')
    await shows(card(page, 'Changes'), '1 replaced')
    const after = await ids()
    expect(after['tokens["a"]']).toBe(before['tokens["a"]'])
    expect(await nomad.get(`/v1/acl/token/${before['tokens["b"]']}`)).toBeUndefined()

    await consul.put('/v1/config', { Kind: 'service-defaults', Name: s, Protocol: 'grpc' })
    await app.check(s)
    await link(page, s).click()
    await button(page, 'Repair').click()
    await shows(page.getByRole('dialog'), /defaults consul_config_entry.*grpc.*http/s)
    await button(page.getByRole('dialog'), 'Repair').click()
    await shows(card(page, 'Changes'), '1 updated')
    expect((await consul.get(`/v1/config/service-defaults/${s}`)).Protocol).toBe('http')
  })
}
