import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { button, card, confirm, describing, expectUsable, field, link, shows } from '../support/browser.ts'
import { keys } from '../support/documents.ts'
import { fresh, kv } from '../support/servers.ts'

/** It writes its key, and then fails unless `level` is one that Consul knows. */
export const FRAGILE = stringify({
  parameters: { level: { type: 'name' }, password: { type: 'text', secret: true, default: 'none' } },
  resources: {
    first: keys({ '${stackhand.stack}/level': '${parameters.level}' }),
    second: {
      type: 'consul:AclPolicy',
      properties: { name: '${stackhand.slug}', rules: 'operator = "${parameters.level}"' },
      options: { dependsOn: ['${first}'] },
    },
  },
})

export function recovering({ app, open, receiver }) {
  test('keeps what was typed, and edits a first apply that failed', async (context) => {
    const [s, { token }] = [fresh(), await app.as(fresh(), 'requester')]
    const page = await open(context, '/catalog/fragile', { token })
    const typed = () => Promise.all(['Stack name', 'level', 'password'].map((name) => field(page, name).inputValue()))
    await field(page, 'Stack name').fill(s)
    await field(page, 'Target').selectOption('test')
    await field(page, 'level').fill('wrong')
    await field(page, 'password').fill('a-typed-secret')
    await page.context().clearCookies()
    await page.reload()
    await page.locator('input[type=password]').fill(token)
    await page.keyboard.press('Enter')
    expect(await typed()).toEqual([s, 'wrong', ''])
    expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain('a-typed-secret')

    await button(page, 'Show the plan').click()
    await button(page, `Create ${s}`).click()
    await shows(page.getByRole('main'), 'It stopped at second')
    const failed = page.url()
    await page.goBack()
    expect(await typed()).toEqual([s, 'wrong', ''])
    await page.goto(`${app.url}/catalog/fragile`)
    expect(await typed()).toEqual(['', '', ''])

    // As in another tab, which has only the request to go by.
    await page.evaluate(() => sessionStorage.clear())
    await page.goto(failed)
    await link(page, 'Edit and try again').click()
    expect(await typed()).toEqual([s, 'wrong', ''])
    await field(page, 'level').fill('read')
    await button(page, 'Show the plan').click()
    await button(page, `Create ${s}`).click()
    await shows(card(page, 'Changes'), '1 created')
    expect(await kv.get(`${s}/level`)).toBe('read')
  })

  test('retries a change that stopped half-way, and goes back to the last good revision', async (context) => {
    const [s, owner, operator] = [fresh(), await app.as(fresh(), 'requester'), await app.as(fresh(), 'operator')]
    await owner.succeed({ stack: s, target: 'test', template: 'fragile', parameters: { level: 'read' } })
    const failed = await owner.run({ stack: s, set: { level: 'wrong' } })
    await app.check(s)
    const page = await open(context, `/stacks/${s}`, { token: operator.token })
    await shows(page.getByRole('main'), /A change stopped half-way.*A change has begun and not finished/s)
    await button(page, 'Roll back to revision 1').waitFor()
    expect([await button(page, 'Repair').count(), await card(page, 'Drift').innerText()]).toEqual([
      0,
      expect.not.stringMatching(/manual|by hand/),
    ])
    await expectUsable(page)
    await link(page, 'Edit and try again').click()
    expect(await field(page, 'level').inputValue()).toBe('wrong')
    await page.goBack()

    await confirm(page, 'Retry')
    await shows(page.getByRole('main'), 'It stopped at second')
    expect(page.url()).not.toContain(failed.id)
    await button(page, 'Go back to revision 1').waitFor()
    await expectUsable(page)
    await confirm(page, 'Go back to revision 1', 'Roll back')
    await shows(card(page, 'Changes'), '1 updated')
    expect([await kv.get(`${s}/level`), (await app.get(`/v1/stacks/${s}`)).halfApplied]).toEqual(['read', undefined])
    expect((await operator.call('POST', `/v1/requests/${failed.id}/retry`)).status).toBe(403)
  })

  test('is rejected with a reason by an approver who saw the values first, and resends a callback', async (context) => {
    const [s, owner, approver] = [fresh(), await app.as(fresh(), 'requester'), await app.as(fresh(), 'approver')]
    const [parameters, callback] = [{ level: 'write', password: 'not-for-approvers' }, { url: receiver.url }]
    receiver.status = 500
    const asked = { stack: s, target: 'guarded', template: 'fragile', parameters, callback, reason: 'for the launch' }
    const { id } = await owner.run(asked)
    const review = await open(context, `/requests/${id}`, { token: approver.token })
    await shows(review.getByRole('main'), /Why\s+for the launch\s+Template\s+fragile.*level\s+write.*\[secret\].*Plan/s)
    expect(await review.getByRole('main').innerText()).not.toMatch(/operator =|not-for-approvers/)
    await expectUsable(review)
    await button(review, 'Reject').click()
    await field(review, 'Reason').fill('x'.repeat(2001))
    await button(review.getByRole('dialog'), 'Reject').click()
    await expect.poll(() => describing(review, 'Reason')).toContain('Use at most 2000 characters')
    await field(review, 'Reason').fill('read is enough')
    await button(review.getByRole('dialog'), 'Reject').click()

    const page = await open(context, '/', { token: owner.token })
    await shows(card(page, 'Rejected in the last day'), 'read is enough')
    await card(page, 'Rejected in the last day').getByRole('link').click()
    await shows(page.getByRole('alert'), /Rejected by \S+\s+“read is enough”/)
    await link(page, 'Edit and try again').waitFor()
    const statuses = async () => (await app.record(id)).callback.deliveries.map(({ status }) => status)
    await expect.poll(statuses).toEqual(['failed', 'failed'])
    receiver.status = 204
    await button(page, 'Resend request.awaiting_approval').click()
    await expect.poll(statuses).toEqual(['delivered', 'failed'])
    await expectUsable(page)
  })
}
