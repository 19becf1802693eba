import { beforeAll, expect, test } from 'vitest'
import { firstState } from '../../core/model/drift-state.ts'
import { KEYS } from '../../store/redis/keys.ts'
import { button, card, expectUsable, field, link, PHONE, shows } from '../support/browser.ts'
import { fresh } from '../support/servers.ts'

/** More than a search reads at once. */
const COUNT = 2100
const nameOf = (at) => `fleet-${String(at).padStart(4, '0')}`
const range = (from, to) => Array.from({ length: to - from }, (_, at) => from + at)

export function listing({ app, open }) {
  const { store } = app
  const names = (page) => page.locator('td.lead').allInnerTexts()

  // These are records only, which is all that lists read, so no worker may act on them.
  beforeAll(async () => {
    await app.stopWorker()
    const at = new Date().toISOString()
    const common = { target: 'test', revision: 1, resources: [], outputs: { values: {}, secrets: [] }, settings: {} }
    const save = (number) => {
      const [name, owner] = [nameOf(number), number % 1000 === 50 ? 'rare-owner' : 'usual-owner']
      const expiresAt = number === 7 ? new Date(Date.now() + 1_800_000).toISOString() : null
      const rare = number === 2001 && { target: 'guarded', template: { name: 'rare', version: '1', parameters: {} } }
      const stack = { ...common, ...rare, id: name, name, owner, expiresAt, createdAt: at, updatedAt: at }
      return store.leases.holding(name, (lease) => store.stacks.save(lease, stack))
    }
    await Promise.all(range(0, COUNT).map(save))
    const name = nameOf(2090)
    await store.drift.write(await store.drift.snapshot(name), { state: { ...firstState(name), status: 'drifted' } })
  })

  test('stacks are searched, filtered and paged, and the address holds all of that', async (context) => {
    const page = await open(context, '/stacks', { token: app.adminToken })
    const expectNames = (numbers) => expect.poll(() => names(page), { interval: 50 }).toEqual(numbers.map(nameOf))
    await field(page, 'Search by name').fill('FLEET-20')
    await expectNames(range(2000, 2050))
    await button(page, 'Next').click()
    await expectNames(range(2050, 2100))
    expect([new URL(page.url()).search, await button(page, 'Next').isDisabled()]).toEqual([
      '?q=FLEET-20&after=fleet-2049',
      true,
    ])
    await page.reload()
    await expectNames(range(2050, 2100))
    await button(page, 'Previous').click()
    await expectNames(range(2000, 2050))
    await field(page, 'Drift').selectOption('Drifted')
    await expectNames([2090])
    await expectUsable(page)
    await link(page, 'Clear').click()
    await field(page, 'Owner').fill('rare-owner')
    await expectNames([50, 1050, 2050])
    await page.goto('/stacks?expires=1h')
    await expectNames([7])
    await page.goto('/stacks?drift=sideways')
    await shows(page.getByRole('alert'), /drift: .*in_sync/)
  })

  test('filters match parts in any case, offer what they find, and keep current', async (context) => {
    const page = await open(context, '/stacks', { token: app.adminToken })
    const expectNames = (numbers) => expect.poll(() => names(page), { interval: 50 }).toEqual(numbers.map(nameOf))
    await field(page, 'Owner').fill('RARE-')
    await expectNames([50, 1050, 2050])
    expect(await field(page, 'Owner').evaluate(({ list }) => [...list.options].map(({ value }) => value))).toContain(
      'rare-owner',
    )
    await field(page, 'Owner').fill('"rare-"')
    await shows(page.getByRole('main'), 'Nothing matches')
    await page.goto('/stacks?template=AR&target=Guard')
    await expectNames([2001])
    expect((await app.get('/v1/stacks?owner=rare-')).items).toEqual([])

    const sender = await app.as('Team-CI', 'operator')
    const { id } = await sender.submit({ stack: nameOf(9), action: 'check' })
    await page.goto('/requests?requester=team-c&stack=T-0009&status=queued')
    await expect.poll(() => names(page)).toEqual(['Check fleet-0009'])
    await app.call('POST', `/v1/requests/${id}/cancel`)
    await shows(page.getByRole('main'), 'Nothing matches')
    await page.goto('/audit?by=team-c&event=CHECK')
    await expect.poll(() => names(page)).toEqual(['request.check'])
  })

  test("the audit log's dates are those of the browser's time zone", async (context) => {
    // At any time, one of these has another date than UTC has.
    const timezoneId = new Date().getUTCHours() < 11 ? 'Etc/GMT+12' : 'Etc/GMT-14'
    const name = fresh()
    await app.as(name, 'viewer')
    const [{ at }] = (await app.get(`/v1/audit?q=${name}`)).items
    const page = await open(context, `/audit?q=${name}`, { token: app.adminToken, timezoneId })
    await shows(page.getByRole('main'), /Dates and times are in Etc\/GMT.*token.created.*GMT[+-]1[24]/s)
    const day = new Date(at).toLocaleDateString('sv', { timeZone: timezoneId })
    await page.goto(`/audit?q=${name}&since=${day}`)
    await shows(page.getByRole('main'), 'token.created')
    await field(page, 'Before').fill(day)
    await shows(page.getByRole('main'), 'Nothing matches')
  })

  test('Back, a reload and the links to a list keep its place, and paging keeps the focus', async (context) => {
    const page = await open(context, '/stacks?q=fleet-20', { token: app.adminToken })
    const expectScroll = (y) => expect.poll(() => page.evaluate(() => scrollY), { interval: 50 }).toBe(y)
    await link(page, nameOf(2040)).scrollIntoViewIfNeeded()
    const y = await page.evaluate(() => scrollY)
    expect(y).toBeGreaterThan(500)
    await link(page, nameOf(2040)).click()
    await card(page, 'Details').waitFor()
    await expectScroll(0)
    await page.goBack()
    await expectScroll(y)
    await page.reload()
    await expectScroll(y)
    await link(page, nameOf(2040)).click()
    await page.reload()
    await card(page, 'Details').waitFor()
    const links = await page.getByRole('link', { name: 'Stacks' }).evaluateAll((all) => all.map(({ search }) => search))
    expect(links).toEqual(['?q=fleet-20', '?q=fleet-20'])

    await page.goto('/stacks?q=fleet-20')
    const focused = () => page.evaluate(() => document.activeElement.textContent)
    await button(page, 'Next').press('Enter')
    await link(page, nameOf(2050)).waitFor()
    expect(await focused()).toBe('Previous')
    await page.goto('/stacks?q=fleet')
    await button(page, 'Next').press('Enter')
    await link(page, nameOf(50)).waitFor()
    expect(await focused()).toBe('Next')
  })

  test('paging loses and repeats nothing, and shows only what one may read', async () => {
    const all = async (client, path, after = '') => {
      const { items, next } = await client.get(path + after)
      return next ? [...items, ...(await all(client, path, `&after=${next}`))] : items
    }
    const namesFor = async (client, path) => (await all(client, path)).map(({ name }) => name)
    expect(await namesFor(app, '/v1/stacks?q=fleet&limit=200')).toEqual(range(0, COUNT).map(nameOf))
    for (const filter of ['template=rare', 'target=guarded&q=fleet'])
      expect(await namesFor(app, `/v1/stacks?${filter}`)).toEqual([nameOf(2001)])
    const owner = await app.as('rare-owner', 'requester')
    expect(await namesFor(owner, '/v1/stacks?limit=1')).toEqual([50, 1050, 2050].map(nameOf))
    const { drifted, expiring, failed, underWay } = await owner.get('/v1/overview')
    expect([drifted, expiring, failed, underWay]).toEqual(Array(4).fill({ items: [], more: false }))
    expect((await owner.call('GET', `/v1/stacks/${nameOf(1)}/compare?from=1&to=1`)).status).toBe(404)
  })

  test("an owner's requests are their own and those for their stacks", async () => {
    const [owner, other] = [await app.as('rare-owner', 'requester'), await app.as('other-sender', 'operator')]
    const sent = []
    for (const [client, number] of [
      [owner, 50],
      [other, 51],
      [other, 1050],
      [other, 52],
    ])
      sent.unshift((await client.submit({ stack: nameOf(number), action: 'check' })).id)
    const first = await owner.get('/v1/requests?limit=1')
    const rest = await owner.get(`/v1/requests?action=check&after=${first.next}`)
    expect([[...first.items, ...rest.items].map(({ id }) => id), rest.next]).toEqual([[sent[1], sent[3]], null])
  })

  test("a page's cursor does not name a stack that one may not read", async ({ onTestFinished }) => {
    const isReadable = ({ owner }) => owner === 'rare-owner'
    expect((await store.stacks.list(1, undefined, isReadable)).next).toBe(nameOf(50))

    // So many that the search stops among them.
    const many = range(0, 5500).map((at) => `closed-${at}`)
    await store.db.redis.zadd(KEYS.stacks, ...many.flatMap((name) => [0, name]))
    onTestFinished(() => store.db.redis.zrem(KEYS.stacks, ...many))
    const owner = await app.as('rare-owner', 'requester')
    const { items, next } = await owner.get('/v1/stacks?after=closed')
    expect([items, next]).toEqual([[], expect.stringMatching(/^~[\w-]+$/)])
    expect((await owner.get(`/v1/stacks?after=${next}`)).items).toHaveLength(3)
    expect((await owner.call('GET', '/v1/stacks?after=~made-up')).status).toBe(400)
  })

  test('requests and the audit log are searched on a phone', async (context) => {
    const sender = await app.as('list-sender', 'operator')
    for (const action of ['check', 'destroy']) await sender.submit({ stack: nameOf(3), action })
    const page = await open(context, '/requests?q=list-send', { token: sender.token, viewport: PHONE })
    await expect.poll(() => names(page)).toEqual(['Destroy fleet-0003', 'Check fleet-0003'])
    await field(page, 'Action').selectOption('Check')
    await expect.poll(() => names(page)).toEqual(['Check fleet-0003'])
    await expectUsable(page)
    await field(page, 'Status').selectOption('Failed')
    await shows(page.getByRole('main'), 'Nothing matches')

    const admin = await open(context, '/audit', { token: app.adminToken, viewport: PHONE, colorScheme: 'dark' })
    await field(admin, 'Search the log').fill('List-Sender')
    await expect
      .poll(() => names(admin))
      .toEqual(['session.started', 'request.destroy', 'request.check', 'token.created'])
    await expectUsable(admin)
    await admin.goto('/no/such/page')
    await shows(admin.getByRole('main'), 'Page not found')
  })
}
