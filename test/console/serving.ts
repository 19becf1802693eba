import { expect, test } from 'vitest'
import { startServer } from '../../functions/node.ts'
import { button, card, confirm, field, link, shows } from '../support/browser.ts'
import { keys } from '../support/documents.ts'
import { startRelay } from '../support/listeners.ts'
import { fresh, kv } from '../support/servers.ts'

export function serving({ app, visit, tlsUrl }) {
  const awaitingApproval = (s) => app.run({ stack: s, target: 'guarded', resources: { k: keys({ [s]: '1' }) } })
  /** Another API on the scene's Redis, which a test can stop. */
  async function serve({ onTestFinished }, { port = 0, redisUrl = app.redis.url } = {}) {
    const server = await startServer({
      ...app.configure({}),
      keyring: app.keyring,
      log() {},
      redisUrl,
      host: '127.0.0.1',
      port,
    })
    let stopped = null
    const stop = () => {
      stopped ??= server.stop()
      return stopped
    }
    onTestFinished(stop)
    return { url: server.url, stop }
  }

  test('through a restart, a page keeps its session and misses no event', async (context) => {
    const [s, first, approver] = [fresh(), await serve(context), await app.as(fresh(), 'approver')]
    const waiting = await awaitingApproval(s)
    const page = await visit(context, `${first.url}/requests/${waiting.id}`, { token: app.adminToken })
    await shows(card(page, 'Timeline'), 'Awaiting approval')
    await first.stop()
    await approver.approve(waiting)
    await shows(page.getByRole('main'), 'This may be out of date')
    await serve(context, { port: Number(new URL(first.url).port) })
    await shows(card(page, 'Timeline'), /Awaiting approval.*Approved by.*Succeeded/s)
    await shows(card(page, 'Changes'), '1 created')
    expect((await card(page, 'Timeline').innerText()).match(/Awaiting approval/g)).toHaveLength(1)
    expect(await page.getByRole('main').innerText()).not.toContain('out of date')
  })

  test('while Redis is down, a page says so in words for a person', async (context) => {
    const [relay, redisUrl] = [await startRelay(app.redis.url), new URL(app.redis.url)]
    redisUrl.port = new URL(relay.address).port
    const { url } = await serve(context, { redisUrl: redisUrl.href })
    const page = await visit(context, `${url}/catalog`, { token: app.adminToken })
    await link(page, 'note').waitFor()
    relay.cut()
    await link(page, 'Requests').click()
    await shows(page.getByRole('alert'), 'Redis is down or full; try again in a moment')
    relay.mend()
    await field(page, 'Status').waitFor()
    await page.getByRole('alert').waitFor({ state: 'detached' })
  })

  test('behind a TLS proxy, someone signs on, approves, watches it run and signs out', async (context) => {
    const s = fresh()
    const { id } = await awaitingApproval(s)
    // The proxy's certificate is from an authority that the test has just made.
    const page = await visit(context, `${tlsUrl}/requests/${id}`, { ignoreHTTPSErrors: true })
    await link(page, 'Sign in with the provider').click()
    await field(page, 'Account').fill('reviewer')
    await button(page, 'Log in').click()
    await confirm(page, 'Approve')
    await shows(card(page, 'Timeline'), /Approved by reviewer@example.test.*Succeeded/s)
    expect([page.url(), await kv.get(s)]).toEqual([`${tlsUrl}/requests/${id}`, '1'])
    expect(await page.context().cookies(tlsUrl)).toMatchObject([{ name: '__Host-stackhand-session', secure: true }])
    await button(page, 'Sign out').click()
    await field(page, 'API token').waitFor()
    expect(await page.context().cookies(tlsUrl)).toEqual([])
  })
}
