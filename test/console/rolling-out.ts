import { beforeAll, expect, test } from 'vitest'
import { button, card, confirm, describing, expectUsable, field, link, PHONE, shows } from '../support/browser.ts'
import { keys } from '../support/documents.ts'
import { flagTemplate, fleetOf, rollOut, settledRollout } from '../support/rollouts.ts'
import { kv } from '../support/servers.ts'

export function rollingOut({ app, open, reconfigure }) {
  let fleet
  beforeAll(async () => {
    await reconfigure({ templates: { flag: flagTemplate() } })
    fleet = await fleetOf(app, 3, 'guarded')
    const k = keys({ '${stackhand.stack}/share': '${parameters.share}', '${stackhand.stack}/new': 'yes' })
    await reconfigure({ templates: { flag: flagTemplate({ resources: { k } }) } })
  })

  test('outdated stacks are found, and upgraded in waves with one plan and one approval', async (context) => {
    const page = await open(context, '/catalog/flag', { token: app.adminToken })
    await shows(page.getByRole('main'), '3 stacks not at the current version')
    await expectUsable(page)
    await link(page, 'See which').click()
    await expect.poll(() => page.locator('td.lead').allInnerTexts()).toEqual(fleet.names)
    expect(await page.locator('td .badge', { hasText: 'Outdated' }).count()).toBe(3)
    await expectUsable(page)
    await page.goBack()
    await link(page, 'Upgrade in a rollout').click()

    await field(page, 'Values').fill('share')
    await field(page, 'Waves').fill('one')
    await button(page, 'Show the plan').click()
    await expect.poll(() => describing(page, 'Values')).toContain('Write NAME=VALUE')
    expect(await describing(page, 'Waves')).toContain('Give numbers')
    await field(page, 'Values').fill('shar=50')
    await field(page, 'Waves').fill('1')
    await button(page, 'Show the plan').click()
    await expect.poll(() => describing(page, 'Values')).toContain('did you mean "share"')
    await field(page, 'Values').fill('share=50')
    await button(page, 'Show the plan').click()
    await shows(card(page, 'Plan for 3 stacks'), /1 to update.*\{stack\}.*"50"/s)
    await field(page, 'Reason').fill('half of them')
    await expectUsable(page)
    await button(page, 'Roll out to 3 stacks').click()
    await shows(card(page, 'Decision'), "It waits for someone else's approval")
    expect([await button(page, 'Approve').count(), await fleet.shares()]).toEqual([0, ['0', '0', '0']])

    const { token } = await app.as('rollout-approver', 'approver')
    const theirs = await open(context, '/', { token, viewport: PHONE, colorScheme: 'dark' })
    await link(card(theirs, 'Open rollouts'), 'Upgrade and set share in the stacks of flag').click()
    await shows(theirs.getByRole('main'), /half of them.*Plan for 3 stacks/s)
    await expectUsable(theirs)
    await confirm(theirs, 'Approve')
    await shows(page.getByRole('main'), /Succeeded.*Approved by rollout-approver.*3 succeeded/s)
    await shows(card(page, 'Wave 2'), new RegExp(`${fleet.names[1]}\\s+Succeeded.*${fleet.names[2]}\\s+Succeeded`, 's'))
    expect([await fleet.shares(), await kv.get(`${fleet.names[2]}/new`)]).toEqual([['50', '50', '50'], 'yes'])
    await expectUsable(page)

    await link(card(page, 'Wave 1'), 'Request').click()
    await card(page, 'Details').getByRole('link', { name: 'rol_' }).click()
    await card(page, 'Wave 1').waitFor()
    await page.goto('/stacks?template=flag&outdated=true')
    await shows(page.getByRole('main'), 'Nothing matches')
  })

  test('one that is started from a pattern is cancelled, and another rejected with a reason', async (context) => {
    const before = await fleet.shares()
    const page = await open(context, '/rollouts', { token: app.adminToken })
    await link(page, 'New rollout').click()
    await field(page, 'Pattern').fill(fleet.names[0].replace(/^./, '*'))
    await field(page, 'Values').fill('share=70')
    await button(page, 'Show the plan').click()
    await button(page, 'Roll out to 1 stack').click()
    await shows(card(page, 'Decision'), 'It waits for')
    await confirm(page, 'Cancel rollout')
    await shows(page.getByRole('main'), /Cancelled by admin.*Skipped/s)

    const sender = await app.as('rollout-sender', 'operator')
    const rollout = await rollOut(sender, { stacks: fleet.stacks, set: { share: '90' } })
    await link(page.getByRole('navigation'), 'Rollouts').click()
    await field(page, 'Status').selectOption('Awaiting approval')
    await link(page, `Set share in ${fleet.stacks}`).click()
    await button(page, 'Reject').click()
    await field(page, 'Reason').fill('not today')
    await button(page.getByRole('dialog'), 'Reject').click()
    await shows(page.getByRole('main'), /Rejected by admin\s+“not today”/)
    expect([(await settledRollout(app, rollout)).status, await fleet.shares()]).toEqual(['rejected', before])
    await page.goto('/rollouts')
    await shows(page.getByRole('table'), /Rejected.*Cancelled/s)
    await expectUsable(page)
  })
}
