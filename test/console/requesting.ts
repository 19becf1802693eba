import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { COMMAND } from '../../infra/toolchain/build.js'
import { button, card, clipboard, describing, expectUsable, field, link, PHONE, shows } from '../support/browser.ts'
import { fresh, kv, nomad } from '../support/servers.ts'
import { MARKUP } from './scene.ts'

export function requesting({ app, open, openAs, proxies }) {
  test('signs in, fills in a form, watches it come up, copies its outputs, extends and destroys it', async (context) => {
    const [s, page] = [fresh(), await openAs(context, 'developer', '/')]
    const main = page.getByRole('main')
    await link(page, 'New stack').click()
    await link(page, 'preview').waitFor()
    await expectUsable(page)
    await link(page, 'preview').click()
    await field(page, 'Stack name').fill(s)
    await field(page, 'Target').selectOption('test')
    await field(page, 'port').fill('99999')
    await button(page, 'Show the plan').click()
    await expect.poll(() => describing(page, 'port')).toContain('Must be at most 65535')
    expect(await describing(page, 'image')).toContain('This is required')
    await expect.poll(() => field(page, 'image').evaluate((input) => input === document.activeElement)).toBe(true)
    await expectUsable(page)
    await field(page, 'image').fill('shop:1')
    await field(page, 'port').fill('80')
    await field(page, 'Lifetime').fill('30d')
    await button(page, 'Show the plan').click()
    await expect.poll(() => describing(page, 'Lifetime')).toContain('at most 7d')
    await field(page, 'Lifetime').fill('2h')
    await button(page, 'Show the plan').click()
    await shows(card(page, 'Plan'), /4 to create.*Create t-/s)
    // A finished plan takes the focus, so that its button comes next for a keyboard.
    await page.locator('div:focus', { has: button(page, `Create ${s}`) }).waitFor()
    await field(page, 'memory').fill('32')
    await shows(card(page, 'Plan'), 'The settings have changed')
    await page.keyboard.press('Enter')

    const held = proxies.nomad.hold(/^PUT \/v1\/jobs(\?|$)/, 'before')
    await button(page, `Create ${s}`).click()
    await shows(page.getByRole('button', { name: /Create web/ }), 'In progress')
    await shows(page.getByRole('button', { name: /Create namespace/ }), 'Done')
    held.release()
    await button(page, 'Copy namespace').click()
    await expect.poll(() => clipboard(page)).toContain(`preview-${s}`)
    const namespace = await clipboard(page)
    expect((await nomad.get(`/v1/job/web?namespace=${namespace}`)).Status).toBe('running')
    await shows(card(page, 'Timeline'), /Queued.*Running.*Planned: 4 to create.*Succeeded/s)
    await expectUsable(page)

    await link(page, s).click()
    await shows(card(page, 'Outputs'), 'secret')
    const { token } = await app.get(`/v1/stacks/${s}/outputs?reveal=true`)
    expect(await page.content()).not.toContain(token)
    await button(page, 'Reveal secrets').click()
    await shows(card(page, 'Outputs'), token)
    const revealed = await app.get(`/v1/audit?stack=${s}&event=outputs.revealed`)
    expect(revealed.items[0]).toMatchObject({ by: 'developer@example.test', channel: 'console' })

    const expiry = async () => Date.parse((await app.get(`/v1/stacks/${s}`)).expiresAt)
    const before = await expiry()
    await button(page, 'Extend').click()
    await field(page, 'By').selectOption('A day')
    await button(page.getByRole('dialog'), 'Extend').click()
    await shows(main, /^Requests\nSet the expiry of \S+\nSucceeded/)
    expect(Math.round(((await expiry()) - before) / 3_600_000)).toBe(24)

    await link(page, s).click()
    await button(page, 'Destroy…').click()
    await shows(page.getByRole('dialog'), 'This deletes 4 resources')
    await field(page, `Type ${s} to confirm`).fill(s)
    // That text comes with the plan's events, and the button waits for its record.
    await expect.poll(() => button(page, 'Destroy').isEnabled()).toBe(true)
    await field(page, `Type ${s} to confirm`).fill(s.slice(0, -1))
    await page.keyboard.press('Enter')
    expect(await button(page, 'Destroy').isDisabled()).toBe(true)
    await field(page, `Type ${s} to confirm`).fill(s)
    await page.keyboard.press('Enter')
    await shows(card(page, 'Changes'), '4 deleted')
    expect(await nomad.get(`/v1/namespace/${namespace}`)).toBeUndefined()
    await link(page, s).click()
    await shows(main, `There is no stack "${s}"`)
  })

  test('gets the same request from the form, the CLI line and the curl line, whatever the text', async (context) => {
    const [s, token] = [fresh(), await app.store.tokens.create(fresh(), ['requester'], { groups: ['shop'] })]
    const page = await open(context, '/catalog/note', { token, viewport: PHONE })
    await field(page, 'Stack name').fill(s)
    await field(page, 'Target').selectOption('guarded')
    await field(page, 'text').fill(MARKUP)
    await field(page, 'size').selectOption('large')
    await field(page, 'password').fill("a secret's text")
    await field(page, 'Reason').fill(`--help ${MARKUP}`)
    await field(page, 'zones').fill('east\nnot one')
    await button(page, 'Show the plan').click()
    await expect.poll(() => describing(page, 'zones')).toContain('In item 2: must be one word')
    await field(page, 'zones').fill('east\nwest')
    await button(page, 'Show the plan').click()
    await shows(card(page, 'Plan'), 'An apply would need 1 approval')
    await page.getByRole('button', { name: /Create keys/ }).click()
    await shows(card(page, 'Plan'), JSON.stringify(MARKUP))
    expect(await page.getByRole('main').innerText()).not.toMatch(/a secret.+s text/)
    await expectUsable(page)

    const env = {
      PATH: process.env.PATH,
      NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE,
      STACKHAND_URL: app.url,
      STACKHAND_TOKEN: token,
    }
    for (const form of ['CLI', 'curl']) {
      await button(page, form).click()
      await button(page, 'Copy the command').click()
      await expect.poll(() => clipboard(page)).toMatch(form === 'CLI' ? /^stackhand create note/ : /^curl/)
      const script = `stackhand() { "${process.execPath}" "${COMMAND}" "$@" --no-wait; }\n${await clipboard(page)}`
      await promisify(execFile)('/bin/sh', ['-c', script], { env })
    }
    await button(page, `Create ${s}`).click()
    await shows(page.getByRole('main'), `--help ${MARKUP}`)

    const sent = (await app.get(`/v1/requests?stack=${s}&action=apply`)).items
    const bodies = await Promise.all(sent.map(async ({ id }) => (await app.store.requests.load(id)).request))
    const parameters = { team: 'shop', text: MARKUP, size: 'large', password: "a secret's text" }
    expect(bodies[0]).toMatchObject({
      target: 'guarded',
      ifRevision: 0,
      template: { parameters: { ...parameters, zones: '["east","west"]' } },
    })
    expect(bodies[0].template.parameters).not.toHaveProperty('public')
    expect(bodies).toEqual([{ ...bodies[1], ifPlan: (await app.settled(sent[0].id)).plan }, bodies[1], bodies[1]])

    await shows(card(page, 'Decision'), "It waits for someone else's approval")
    expect(await card(page, 'Decision').getByRole('button').allInnerTexts()).toEqual(['Cancel request'])
    await button(page, 'Cancel request').click()
    await button(page.getByRole('dialog'), 'Cancel request').click()
    await shows(card(page, 'Timeline'), 'Cancelled by')
    expect(await kv.under(`${s}/`)).toEqual({})
    for (const { id } of sent.slice(1)) await app.call('POST', `/v1/requests/${id}/cancel`)
  })

  test('is told of a name that is taken, and of a rule that denies', async (context) => {
    const s = fresh()
    await app.apply(s, {}, { target: 'test' })
    const page = await open(context, '/catalog/preview', { token: app.adminToken })
    await field(page, 'Target').selectOption('test')
    await field(page, 'Stack name').fill(s)
    await field(page, 'image').fill('shop:1 ')
    await field(page, 'memory').fill('')
    await field(page, 'Lifetime').fill('30d')
    await field(page, 'Reason').fill('x'.repeat(2001))
    await button(page, 'Show the plan').click()
    await expect
      .poll(() => page.locator('.field .error').allInnerTexts())
      .toEqual([
        'A stack of this name exists already',
        'Remove the space at the end',
        'This is required',
        'The template "preview" allows a lifetime of at most 7d',
        'Use at most 2000 characters',
      ])
    await expectUsable(page)
    for (const [name, text] of Object.entries({ image: 'shop:1', memory: '64', Lifetime: '', Reason: '' }))
      await field(page, name).fill(text)
    await field(page, 'Stack name').fill('forbidden')
    await page.keyboard.press('Enter')
    await shows(card(page, 'Plan'), 'the rule "no forbidden stacks" denies this: pick another name')
    expect(await button(page, 'Create forbidden').count()).toBe(0)

    await link(page, 'Requests').click()
    await link(page, 'Plan forbidden').click()
    await shows(card(page, 'Policy'), /pick another name\s+Denied/)
  })
}
