import { expect, test } from 'vitest'
import { button, card, confirm, expectUsable, field, link, PHONE, shows } from '../support/browser.ts'
import { keys, prefix } from '../support/documents.ts'
import { fresh, kv } from '../support/servers.ts'
import { MARKUP } from './scene.ts'

const drawn = (page) => page.locator('.node > title').allTextContents()

export function tending({ app, open, proxies, receiver }) {
  test('sees drift in the drawing, snoozes and repairs it, then compares and rolls back', async (context) => {
    const [s, { token }] = [fresh(), await app.as(fresh(), 'operator')]
    const declared = (value) => ({
      base: keys({ [`${s}/base`]: 'kept' }),
      edited: keys({ [`${s}/a`]: value }, { dependsOn: ['${base}'] }),
      gone: keys({ [`${s}/b`]: 'b' }, { dependsOn: ['${base}'] }),
    })
    await app.apply(s, declared('first'), { target: 'test', ttl: '3h' })
    await app.apply(s, declared('second'))
    await kv.set(`${s}/a`, MARKUP)
    await app.check(s)

    const page = await open(context, '/', { token, colorScheme: 'dark' })
    await shows(card(page, 'Expiring within a day'), new RegExp(`${s}.*in 3 h`, 's'))
    await shows(card(page, 'Workers'), /test\s+1 alive/)
    await link(card(page, 'Drifted'), s).click()
    await expect.poll(() => drawn(page)).toContain('edited (consul:Keys): Drifted')
    expect([
      (await drawn(page)).filter((text) => text.endsWith('In sync')).length,
      await page.locator('.edge').count(),
    ]).toEqual([2, 2])
    const fills = await page
      .locator('.node rect')
      .evaluateAll((boxes) => boxes.map((box) => getComputedStyle(box).fill))
    expect(new Set(fills).size).toBe(2)
    await shows(card(page, 'Drift'), JSON.stringify(MARKUP))
    await expectUsable(page)

    await button(page, 'Snooze').click()
    await field(page, 'Reason').fill('until Monday')
    await button(page.getByRole('dialog'), 'Snooze').click()
    await button(page, 'End the snooze').waitFor()
    expect((await app.get(`/v1/stacks/${s}/drift`)).snoozedUntil).not.toBeNull()
    await button(page, 'End the snooze').click()
    await button(page, 'Snooze').waitFor()

    const held = proxies.consul.hold(/^PUT \/v1\/(txn|kv)/, 'before')
    await button(page, 'Repair').click()
    expect(await field(page, 'Reason').inputValue()).toBe('')
    await button(page.getByRole('dialog'), 'Repair').click()
    await held.reached
    await shows(page.getByRole('heading', { level: 1 }), `Repair ${s}`)
    await link(card(page, 'Details'), s).click()
    await expect.poll(() => drawn(page)).toContain('edited (consul:Keys): In progress')
    held.release()
    await shows(card(page, 'Drift'), 'Everything is as it was applied')
    expect(await kv.get(`${s}/a`)).toBe('second')

    await page.setViewportSize(PHONE)
    await button(page, 'Compare revision 1').click()
    await shows(card(page, 'Revisions'), new RegExp(`keys\\[0\\].value ${s}/a\\s+"first" "second"`))
    expect(page.url()).toContain('?from=1&to=2')
    await expectUsable(page)
    await button(page, 'Roll back to revision 1').click()
    await shows(page.getByRole('dialog'), /"second" "first"/)
    await button(page.getByRole('dialog'), 'Roll back').click()
    await shows(card(page, 'Changes'), '1 updated')
    expect(await kv.get(`${s}/a`)).toBe('first')

    const viewer = await open(context, `/stacks/${s}`, { token: (await app.as(fresh(), 'viewer')).token })
    await button(viewer, 'Compare revision 1').waitFor()
    expect(await viewer.getByRole('main').getByRole('button').allInnerTexts()).toEqual([
      'Drawing',
      'List',
      'Compare',
      'Compare',
      'Show',
    ])
    await app.destroy(s)
  })

  test('can confirm a destroy only once its plan has said what goes and what is kept', async (context) => {
    const s = fresh()
    const key = (name, rest = {}) => ({ path: `${s}/${name}`, value: '1', ...rest })
    const listOf = (...keys) => ({ type: 'consul:Keys', properties: { keys } })
    const resources = {
      loose: listOf(key('loose')),
      mixed: listOf(key('stays'), key('goes', { delete: true })),
      tree: prefix(`${s}/tree/`, { a: '1' }),
    }
    await app.apply(s, resources, { target: 'test' })
    await kv.set(`${s}/tree/theirs`, 'by hand')
    const page = await open(context, `/stacks/${s}`, { token: app.adminToken })
    const dialog = page.getByRole('dialog')
    const held = proxies.consul.hold(new RegExp(`^GET /v1/kv/${s}`), 'before')
    await button(page, 'Destroy…').click()
    await field(page, `Type ${s} to confirm`).fill(s)
    await held.reached
    expect(await button(dialog, 'Destroy').isDisabled()).toBe(true)
    held.release()
    await shows(dialog, new RegExp(`go too.*${s}/tree/theirs.*kept in place: ${s}/stays, loose`, 's'))
    await button(dialog, 'Destroy').click()
    await shows(card(page, 'Changes'), '2 deleted, 1 kept')
    await shows(card(page, 'Changes'), new RegExp(`keys\\[0\\].value ${s}/stays\\s+"1" \\(kept\\)`))
    await shows(card(page, 'Changes'), /Forget\s+loose.*Kept in place/s)
    expect(await kv.under(`${s}/`)).toEqual({ loose: '1', stays: '1' })
    await page.goto(`${app.url}/audit?stack=${s}`)
    await shows(page.getByRole('main'), 'delete mixed (1 of its objects kept)')
  })

  test('sees where a change failed, and sends its callback again', async (context) => {
    const s = fresh()
    const broken = { type: 'consul:AclPolicy', properties: { name: s, rules: 'not rules' } }
    const resources = { broken, later: keys({ [`${s}/a`]: '1' }, { dependsOn: ['${broken}'] }) }
    Object.assign(receiver, { status: 500, calls: [] })
    await app.fail({ stack: s, target: 'test', resources, callback: { url: receiver.url } })
    const page = await open(context, '/', { token: app.adminToken })
    await link(card(page, 'Failed in the last day'), `Apply ${s}`).click()
    await shows(page.getByRole('alert'), 'It stopped at broken')
    await shows(card(page, 'Plan').locator('header'), '1 failed, 1 not done')
    await shows(card(page, 'Plan'), /broken \S+\s+Failed.*later \S+\s+Not done/s)
    await shows(card(page, 'Callback'), /Attempt 1, .*answered 500\s+Resend\s+Failed/)
    receiver.status = 204
    await button(page, 'Resend request.failed').click()
    await shows(card(page, 'Callback'), /answered 204\s+Resend\s+Delivered/)
    expect(receiver.calls).toEqual(Array(2).fill(receiver.calls[0]))
  })

  test('sees when a scheduled request runs and what it will do, and cancels it', async (context) => {
    const s = fresh()
    const resources = { later: keys({ [`${s}/a`]: '1' }) }
    const { id } = await app.submit({ stack: s, target: 'test', resources, notBefore: '2999-06-15T12:00:00Z' })
    const page = await open(context, `/requests/${id}`, { token: app.adminToken })
    await shows(page.getByRole('main'), /It is scheduled.*2999/s)
    await shows(card(page, 'Plan'), 'later')
    await shows(card(page, 'Details'), /Not before.*2999/s)
    await confirm(page, 'Cancel request')
    await expect.poll(async () => (await app.record(id)).status).toBe('cancelled')
  })

  test('is told of a freeze, of a lost connection, and that no worker is alive', async (context) => {
    const s = fresh()
    const { body: freeze } = await app.call('POST', '/v1/freezes', { target: 'test', reason: 'an incident' })
    const { id } = await app.submit({ stack: s, target: 'test', resources: { k: keys({ [`${s}/a`]: '1' }) } })
    await expect.poll(async () => (await app.record(id)).waiting?.reason).toBe('frozen')
    const page = await open(context, '/', { token: app.adminToken })
    const main = page.getByRole('main')
    await shows(main, 'Changes to all stacks on test are frozen')
    await shows(card(page, 'Under way'), new RegExp(`${s}.*an incident`, 's'))
    await app.call('POST', `/v1/requests/${id}/cancel`)
    await app.call('POST', `/v1/freezes/${freeze.id}/lift`)

    await page.context().setOffline(true)
    await shows(main, /This may be out of date.*Workers/s)
    await app.stopWorker()
    await page.context().setOffline(false)
    await shows(card(page, 'Workers'), /test\s+No worker/)
    expect(await main.innerText()).not.toMatch(/out of date|frozen/)
  })
}
