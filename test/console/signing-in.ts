import { gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { Access } from '../../core/access/access.ts'
import { principalOfSignOn } from '../../core/access/sign-on.ts'
import { pageOf } from '../../core/render/summary.ts'
import { hashOf } from '../../store/admin/tokens.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { button, clipboard, confirm, expectUsable, field, link, PHONE, shows } from '../support/browser.ts'
import { signInWithoutBrowser } from '../support/identity-provider.ts'
import { listen } from '../support/listeners.ts'
import { fresh } from '../support/servers.ts'
import { apiClient } from '../support/stackhand.ts'

const OURS = { 'x-stackhand-console': '1' }

export function signingIn({ app, open, openAs, provider }) {
  const { call } = apiClient(app.url)

  test('a token signs in by keyboard, stays out of reach of scripts, and signs out', async (context) => {
    const { token } = await app.as(fresh(), 'viewer')
    const page = await open(context, '/stacks?q=none', { viewport: PHONE, colorScheme: 'dark' })
    await field(page, 'API token').fill('sh_wrong')
    await page.keyboard.press('Enter')
    await shows(page.locator('form'), 'The token is unknown or revoked')
    expect(await page.locator('form').innerText()).not.toContain('has ended')
    await expectUsable(page)
    await field(page, 'API token').fill(` ${token} `)
    await page.keyboard.press('Enter')
    await shows(page.getByRole('main'), 'Nothing matches')
    expect(await page.getByRole('navigation').getByRole('link').allInnerTexts()).toEqual([
      'Overview',
      'Catalog',
      'Stacks',
      'Requests',
      'Rollouts',
    ])

    const [cookie] = await page.context().cookies()
    expect(cookie).toMatchObject({ httpOnly: true, sameSite: 'Strict' })
    expect(await page.evaluate(() => [document.cookie, localStorage.length, sessionStorage.length])).toEqual(['', 0, 0])
    const key = KEYS.session(hashOf(cookie.value))
    expect(await app.store.db.redis.pttl(key)).toBeGreaterThan(0)
    await button(page, 'Sign out').click()
    await field(page, 'API token').waitFor()
    expect([await page.context().cookies(), await app.store.db.redis.exists(key)]).toEqual([[], 0])
    expect(app.logs.join()).not.toContain(token)
  })

  test("the sandbox's link signs in, and a token that is made there works until it is revoked", async (context) => {
    const [name, page] = [fresh(), await open(context, `/sign-in?next=//localhost:1#token=${app.adminToken}`)]
    await page.waitForURL(`${app.url}/`)
    await link(page, 'Tokens').click()
    await button(page, 'New token').click()
    await field(page, 'Name').fill('not a name')
    await field(page, 'viewer').check()
    await button(page, 'Make the token').click()
    await shows(page.getByRole('dialog'), "a token's name must be")
    await expectUsable(page)
    await field(page, 'Name').fill(name)
    await button(page, 'Make the token').click()
    await button(page, 'Copy the token').click()
    await expect.poll(() => clipboard(page)).toMatch(/^sh_/)
    await expectUsable(page)

    const theirs = await open(context, '/tokens', { token: await clipboard(page) })
    await shows(theirs.getByRole('main'), `Not permitted\n"${name}" lacks the permission "tokens"`)
    await confirm(page, `Revoke ${name}`, 'Revoke')
    await button(page, `Revoke ${name}`).waitFor({ state: 'detached' })
    await link(theirs, 'Requests').click()
    await shows(theirs.getByRole('main'), 'Sign in to stackhand')
  })

  test('an admin ends a session, and revokes one of two tokens that share a name', async (context) => {
    const name = fresh()
    const [old, next] = [await app.as(name, 'viewer'), await app.as(name, 'viewer')]
    const theirs = await open(context, '/', { token: next.token })
    const page = await open(context, '/sessions', { token: app.adminToken, viewport: PHONE })
    await shows(page.getByRole('main'), 'admin (this session)')
    await expectUsable(page)
    await confirm(page, `End the session of ${name}`, 'End the session')
    await button(page, `End the session of ${name}`).waitFor({ state: 'detached' })
    await shows(theirs.getByRole('main'), 'Sign in to stackhand')

    await link(page, 'Tokens').click()
    await button(page, `Revoke ${name}`).first().click()
    await button(page.getByRole('dialog'), 'Revoke').click()
    await expect.poll(() => button(page, `Revoke ${name}`).count()).toBe(1)
    expect([(await old.call('GET', '/v1/me')).status, (await next.call('GET', '/v1/me')).status]).toEqual([401, 200])
  })

  test('warns of a name in use and before revoking its own token, and says that the session has ended', async (context) => {
    const name = fresh()
    const page = await open(context, '/tokens', { token: (await app.as(name, 'admin')).token })
    const dialog = page.getByRole('dialog')
    await button(page, 'New token').click()
    await field(page, 'Name').fill(name)
    await shows(dialog, 'A token of this name exists')
    await button(dialog, 'Go back').click()
    await button(page, 'Revoke admin').click()
    expect(await dialog.innerText()).not.toContain('You are signed in')
    await button(dialog, 'Go back').click()
    await button(page, `Revoke ${name}`).click()
    await shows(dialog, 'You are signed in with this token')
    await expectUsable(page)
    await button(dialog, 'Revoke').click()
    await shows(page.getByRole('main'), 'Your session has ended')
    await page.reload()
    await shows(page.getByRole('main'), 'Your session has ended')
    await expectUsable(page)
  })

  test('someone without a role is told why they are not let in', async (context) => {
    const page = await openAs(context, 'stranger', '/')
    await shows(page.getByRole('alert'), 'stranger@example.test is in no group that has a role here')
    expect(await page.context().cookies(app.url)).toEqual([])
  })

  test.for([
    ['unverified', 'the provider has not verified the address'],
    ['lookalike', 'stackhand cannot use \u212Aim@example.test as a name'],
    ['nobody', 'the provider answered access_denied'],
  ])('the provider does not let in the account %s', async ([account, why]) => {
    const { cookie, path } = await signInWithoutBrowser(app.url, account)
    expect((await call('GET', '/auth/options', undefined, { cookie })).body.problem).toContain(why)
    expect([path, cookie]).toEqual(['/sign-in', expect.not.stringContaining('session')])
  })

  test("a chat's links lead to their pages, through the sign-in and with a session", async (context) => {
    const s = `${fresh()}.web`
    const { id } = await app.apply(s, {}, { target: 'test' })
    const chat = await listen((_request, _body, response) => {
      response.setHeader('content-type', 'text/html').end(`<a href="${pageOf(app.url, 'stacks', s)}">Open</a>`)
    })
    const page = await openAs(context, 'lead', new URL(pageOf(app.url, 'requests', id)).pathname)
    await shows(page.getByRole('main'), `Apply ${s}\nSucceeded`)
    // Another site, from which the browser sends no Strict cookie.
    await page.goto(chat.replace('127.0.0.1', 'localhost'))
    await link(page, 'Open').click()
    await shows(page.getByRole('main'), new RegExp(`^Stacks\\n${s}\\n.*Owner`, 's'))
  })

  test('a browser that drops the cookie is told so', async (context) => {
    const page = await open(context, '/')
    await page.route('**/auth/token', (route) => route.fulfill({ json: { name: 'admin' } }))
    await field(page, 'API token').fill(app.adminToken)
    await page.keyboard.press('Enter')
    await shows(page.locator('form'), "The browser did not keep the session's cookie")
  })

  test('a session ends when its time is up, and when the browser signs in again', async () => {
    const signIn = async (cookie = '') => {
      const { headers } = await call('POST', '/auth/token', { token: app.adminToken }, { ...OURS, cookie })
      return headers.get('set-cookie').split(';')[0]
    }
    const statusWith = async (cookie) => (await call('GET', '/v1/me', undefined, { ...OURS, cookie })).status
    const first = await signIn()
    const second = await signIn(first)
    expect([await statusWith(first), await statusWith(second)]).toEqual([401, 200])
    const key = KEYS.session(hashOf(second.split('=')[1]))
    expect(Math.round((await app.store.db.redis.pttl(key)) / 3_600_000)).toBe(8)
    await app.store.db.redis.pexpire(key, 0)
    expect(await statusWith(second)).toBe(401)
  })

  test('beginning a sign-in does not call the provider each time', async () => {
    const before = provider.paths.length
    for (let times = 0; times < 5; times++) await fetch(`${app.url}/auth/login`, { redirect: 'manual' })
    expect(provider.paths.length - before).toBeLessThanOrEqual(1)
  })

  test('groups give roles, and someone who is listed keeps their name', () => {
    const { config } = app.configure({})
    const login = {
      issuer: config.console.oidc.issuer,
      email: 'lead@example.test',
      groups: ['reviewers', 'constructor'],
    }
    const principal = principalOfSignOn(login, config)
    expect(new Access(principal, config)).toMatchObject({ name: 'shop-lead', roles: ['viewer', 'approver'] })
    // As a worker judges a request that waited while its sender was taken off the list.
    expect(new Access(principal, { ...config, people: {} }).roles).toEqual(['approver'])
    expect(principalOfSignOn({ ...login, groups: [] }, config)).toMatchObject({ name: 'shop-lead', listed: true })
    expect(principalOfSignOn({ ...login, issuer: 'https://earlier.example.test' }, config)).toBeUndefined()
  })

  test("the provider's answer counts only in the browser that asked", async () => {
    const manually = (path, cookie = '') => fetch(app.url + path, { redirect: 'manual', headers: { cookie } })
    const cookieIn = (response) => response.headers.get('set-cookie').split(';')[0]
    const begun = await manually('/auth/login?next=//localhost:1')
    const asked = new URL(begun.headers.get('location'))
    expect(asked.searchParams.get('code_challenge_method')).toBe('S256')
    for (const [cookie, why] of [
      ['', 'began in another browser'],
      [cookieIn(begun), '"state"'],
    ]) {
      const back = await manually(`/auth/callback?code=any&state=another&iss=${asked.origin}`, cookie)
      expect(back.headers.get('location')).toBe('/sign-in?next=%2F')
      expect((await (await manually('/auth/options', cookieIn(back))).json()).problem).toContain(why)
    }
  })

  test('a form on a neighbouring origin cannot use the session', async (context) => {
    const name = fresh()
    await app.as(name, 'viewer')
    const neighbour = await listen((_request, _body, response) => {
      const form = `<form method="post" action="${app.url}/v1/tokens/${name}/revoke"><button>Send</button></form>`
      response.setHeader('content-type', 'text/html').end(form)
    })
    const page = await open(context, '/', { token: app.adminToken })
    await page.goto(neighbour)
    const [answer] = await Promise.all([page.waitForResponse('**/revoke'), button(page, 'Send').click()])
    expect([answer.status(), await answer.request().headerValue('cookie')]).toEqual([403, expect.any(String)])
    expect((await app.store.tokens.list()).map((token) => token.name)).toContain(name)
    expect((await call('POST', '/auth/token', { token: app.adminToken })).status).toBe(403)
  })

  test('a session counts for no call that lacks the header, or comes from another origin', async () => {
    const { cookie } = await signInWithoutBrowser(app.url, 'lead')
    const statusOf = async (path, headers) => (await call('GET', path, undefined, { cookie, ...headers })).status
    const sibling = { 'sec-fetch-site': 'same-site' }
    expect([
      await statusOf('/v1/stacks', OURS),
      await statusOf('/v1/stacks', {}),
      await statusOf('/v1/stacks', { ...OURS, ...sibling }),
      await statusOf('/v1/requests/any/events', sibling),
      await statusOf('/v1/tokens', OURS),
    ]).toEqual([200, 403, 403, 403, 403])
  })

  test('behind TLS the cookie is Secure, and bound to its host', async () => {
    const { headers } = await call(
      'POST',
      '/auth/token',
      { token: app.adminToken },
      { ...OURS, 'x-forwarded-proto': 'https' },
    )
    expect(headers.get('set-cookie')).toMatch(/^__Host-stackhand-session=.*; Secure/)
  })

  test('an error that quotes the address is never taken for a page', async () => {
    const { status, headers } = await call('GET', '/assets/<b>')
    expect([status, headers.get('x-content-type-options')]).toEqual([404, 'nosniff'])
  })

  test('the script is under 100 KB compressed', async () => {
    const script = await fetch(`${app.url}/assets/console.js`)
    expect(script.headers.get('content-encoding')).toBe('gzip')
    expect(gzipSync(await script.bytes()).length).toBeLessThan(100_000)
  })
}
