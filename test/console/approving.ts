import { expect, test } from 'vitest'
import { button, card, confirm, expectUsable, link, PHONE, shows } from '../support/browser.ts'
import { canaryStack, versionsRunning } from '../support/canaries.ts'
import { job, jobFile, keys, namespace } from '../support/documents.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { MARKUP } from './scene.ts'

const policy = (name, level) => ({
  type: 'consul:AclPolicy',
  properties: { name, rules: `key_prefix "${name}/" {\n  policy = "${level}"\n}\n` },
})

export function approving({ app, open, openAs }) {
  test('decides on a phone, from a diff that shows lines, deletes and replacements', async (context) => {
    const [s, approver] = [fresh(), await app.as(fresh(), 'approver')]
    const web = (priority) => job(jobFile(s, { count: 0, top: `priority = ${priority}` }), { detach: true })
    const first = {
      web: web(50),
      rules: policy(s, 'read'),
      team: namespace({ name: s }),
      old: keys({ [`${s}/old`]: '1' }),
    }
    await approver.approve(await app.run({ stack: s, target: 'guarded', resources: first }))

    const page = await openAs(context, 'reviewer', '/', { viewport: PHONE, colorScheme: 'dark' })
    await shows(card(page, 'Waiting for you'), 'No request needs your approval')
    const resources = { web: web(60), rules: policy(s, 'write'), team: namespace({ name: `${s}-new` }) }
    const { id } = await app.run({ stack: s, resources, reason: MARKUP })
    await link(card(page, 'Waiting for you'), `Apply ${s}`).waitFor()
    await expectUsable(page)
    await link(page, `Apply ${s}`).click()

    const plan = card(page, 'Plan')
    await shows(
      card(page, 'What is asked').getByRole('alert'),
      'This deletes 1 resource (old) and replaces 1 resource (team)',
    )
    const heads = await plan.getByRole('button').allInnerTexts()
    expect(
      heads
        .map((text) => /[A-Z]\w+/.exec(text)[0])
        .slice(0, 2)
        .sort(),
    ).toEqual(['Delete', 'Replace'])
    const lines = (tag) => plan.locator(`.lines ${tag} span:last-child`).allInnerTexts()
    await expect.poll(async () => (await lines('del')).sort()).toEqual(['  policy = "read"', '  priority = 50'])
    expect((await lines('ins')).sort()).toEqual(['  policy = "write"', '  priority = 60'])
    await shows(card(page, 'Policy'), /Every change on this target needs one: 1 approval\s+Required/)
    await shows(page.getByRole('main'), MARKUP)
    const { y, height } = await button(page, 'Approve').boundingBox()
    expect(y + height).toBeLessThanOrEqual(PHONE.height)
    await expectUsable(page)

    await button(page, 'Approve').click()
    await shows(page.getByRole('dialog'), 'This deletes 1 resource (old)')
    await expectUsable(page)
    await page.getByRole('dialog').getByLabel('Reason').fill('as agreed')
    await button(page.getByRole('dialog'), 'Approve').click()
    await shows(card(page, 'Timeline'), /Awaiting approval.*Approved by reviewer@example.test: as agreed\n.*Succeeded/s)
    expect((await app.record(id)).decision.by).toBe('reviewer@example.test')
    expect([await kv.get(`${s}/old`), (await nomad.get(`/v1/job/${s}`)).Priority]).toEqual([undefined, 60])
  })

  test('cannot approve a plan that changed behind the dialog, and rejects it', async (context) => {
    const [s, other, { token }] = [fresh(), await app.as(fresh(), 'approver'), await app.as(fresh(), 'approver')]
    await kv.set(`${s}/a`, 'found')
    const resources = {
      k: {
        type: 'consul:KeyPrefix',
        properties: { pathPrefix: `${s}/`, subkeys: { a: 'new' } },
        options: { import: `${s}/` },
      },
    }
    const waiting = await app.run({ stack: s, target: 'guarded', resources })
    const page = await open(context, `/requests/${waiting.id}`, { token })
    await button(page, 'Approve').click()
    await kv.set(`${s}/a`, 'edited')
    expect((await other.approve(waiting)).body.status).toBe('awaiting_approval')
    await shows(card(page, 'Plan'), 'edited')
    await button(page.getByRole('dialog'), 'Approve').click()
    await shows(page.getByRole('dialog'), 'The plan has changed since it was shown')

    await page.keyboard.press('Escape')
    await confirm(page, 'Reject')
    await shows(card(page, 'Timeline'), /Approved by \S+ \(no longer counts\).*Awaiting approval.*Rejected by/s)
    expect([await card(page, 'Decision').count(), await kv.get(`${s}/a`)]).toEqual([0, 'edited'])
  })

  test('promotes canaries, and fails others', async (context) => {
    const [s, { token }] = [fresh(), await app.as(fresh(), 'operator')]
    await app.succeed(canaryStack(s, '1', { target: 'test' }))
    const { id } = await app.run(canaryStack(s, '2'))
    const page = await open(context, `/stacks/${s}`, { token })
    await page.getByRole('status').filter({ hasText: 'Canaries await promotion' }).getByRole('link').click()
    expect(page.url()).toContain(id)
    await confirm(page, 'Promote')
    await shows(card(page, 'Timeline'), /Awaiting promotion.*Succeeded/s)
    expect([await versionsRunning(s), await kv.get(`${s}/version`)]).toEqual([[1], '2'])

    const bad = await app.run(canaryStack(s, '3'))
    await page.goto(page.url().replace(id, bad.id))
    await confirm(page, 'Fail canaries', 'Fail')
    await shows(page.getByRole('main'), 'version 1 runs in 1 allocation')
    expect([(await app.record(bad.id)).status, await versionsRunning(s)]).toEqual(['cancelled', [1]])
  })

  test("sees no secret in a job's text, in a plan or between revisions", async () => {
    const s = fresh()
    const apply = (secret, priority) => {
      const top = `priority = ${priority}\n meta { password = "\${password}" }`
      const resources = {
        web: job(jobFile(s, { count: 0, top }), { detach: true }),
        k: keys({ [`${s}/a`]: `${priority}` }),
      }
      return app.apply(s, resources, { target: 'test', variables: { password: { 'fn::secret': secret } } })
    }
    await apply('the-first-password', 50)
    const { id } = await apply('the-second-password', 60)
    for (const path of [`/v1/requests/${id}/events`, `/v1/stacks/${s}/compare?from=1&to=2`]) {
      const { text } = await app.call('GET', path)
      expect(text).toContain('"from":"50","to":"60"')
      expect(text).toContain('[secret]')
      expect(text).not.toContain('-password')
    }
  })
}
