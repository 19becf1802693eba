import { expect, test } from 'vitest'
import { card, expectUsable, field, link, shows } from '../support/browser.ts'
import { keys } from '../support/documents.ts'
import { fresh } from '../support/servers.ts'

export function following({ app, open }) {
  test('sees a stack come into being, reads its long names, and finds it by an object', async (context) => {
    const s = fresh()
    const page = await open(context, `/stacks/${s}`, { token: app.adminToken })
    await shows(page.getByRole('main'), 'Not found')
    const names = ['checkout-service-settings-blue', 'checkout-service-settings-green']
    const resources = Object.fromEntries(names.map((name) => [name, keys({ [`${s}/${name}`]: '1' })]))
    await app.apply(s, resources, { target: 'test', ttl: '1h' })
    await app.succeed({ stack: s, ttl: '2h' })
    await expect.poll(async () => (await page.locator('.node .name').allTextContents()).sort()).toEqual(names)
    const fit = (nodes) => nodes.map((node) => node.getBBox().width === node.querySelector('rect').getBBox().width)
    expect(await page.locator('.node').evaluateAll(fit)).toEqual([true, true])
    await shows(card(page, 'Latest requests'), new RegExp(`Set the expiry of ${s}.*Apply ${s}`, 's'))
    await expectUsable(page)

    await link(page.getByRole('navigation'), 'Stacks').click()
    await field(page, 'Exact object').fill(`${s}/${names[0]}`)
    await expect.poll(() => page.locator('td.lead').allInnerTexts()).toEqual([s])
  })

  test('sees a failure until it is fixed, and a freeze of one stack as just that', async (context) => {
    const s = fresh()
    const resources = (value) => ({ k: keys({ [`${s}/a`]: value }) })
    await app.apply(s, resources('1'), { target: 'test' })
    const broken = { type: 'consul:AclPolicy', properties: { name: s, rules: 'not rules' } }
    await app.fail({ stack: s, resources: { ...resources('1'), broken } })
    await app.succeed({ stack: s, ttl: '2h' })
    const { body: freeze } = await app.call('POST', '/v1/freezes', { stack: s, reason: 'an incident' })
    const { id } = await app.submit({ stack: s, resources: resources('2') })

    const page = await open(context, '/', { token: app.adminToken })
    await shows(page.getByRole('main'), `Changes to ${s} are frozen`)
    await shows(card(page, 'Failed in the last day'), s)
    await link(card(page, 'Under way'), `Apply ${s}`).click()
    await shows(card(page, 'Decision'), 'It is waiting for a freeze to end.')
    await app.call('POST', `/v1/freezes/${freeze.id}/lift`)
    expect((await app.settled(id)).status).toBe('succeeded')
    await page.goBack()
    expect(await card(page, 'Failed in the last day').innerText()).not.toContain(s)
  })
}
