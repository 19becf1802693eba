import { button, card, expectUsable, field, shows, startBrowser } from '../support/browser.ts'

/** For the test files that have a target or a runtime which is too slow to start twice. */
export async function openStack(context, url, token, stack) {
  const page = await (await startBrowser())(context, `${url}/stacks/${stack}`, { token })
  await card(page, 'Resources').waitFor()
  await expectUsable(page)
  return page
}

/** Destroys the stack whose page is open, by way of its plan. */
export async function destroyInConsole(page, stack) {
  const dialog = page.getByRole('dialog')
  await button(page, 'Destroy…').click()
  await field(page, `Type ${stack} to confirm`).fill(stack)
  await shows(dialog, '1 to delete')
  await button(dialog, 'Destroy').click()
  await shows(card(page, 'Timeline'), /Running.*Succeeded/s)
  await shows(card(page, 'Changes'), '1 deleted')
}
