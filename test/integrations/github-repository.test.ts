import { expect, test } from 'vitest'
import { stringify } from 'yaml'
import { AUTHOR, gitHubDouble } from '../doubles/github.ts'
import { prefix } from '../support/documents.ts'
import { fresh, kv } from '../support/servers.ts'
import { startStackhand } from '../support/stackhand.ts'

const hub = await gitHubDouble()
function start(id, redis = undefined) {
  const entry = { id, role: 'operator', stacks: [{ path: 'stack.yaml', stack: 'shop' }] }
  const hooks = { github: { ...hub.asToken, repositories: { 'example/infra': entry } } }
  return startStackhand({ hooks }, { worker: false, redis })
}

function pushFrom({ url }, id) {
  const [before, after] = ['a', 'b'].map((digit) => digit.repeat(40))
  const repository = { id, full_name: 'example/infra' }
  return hub.deliver(url, { repository, sender: AUTHOR, ref: 'refs/heads/main', before, after })
}

test('another repository does not inherit a name, until the config gives its ID', async () => {
  const app = await start(undefined)
  expect((await pushFrom(app, 1)).outcome).toBe('accepted')
  expect(await pushFrom(app, 2)).toMatchObject({ status: 403, message: expect.stringContaining('"id: 2"') })

  expect((await pushFrom(await start(2, app.redis), 2)).outcome).toBe('accepted')
  expect((await pushFrom(app, 1)).status).toBe(403)
})

test('the clock applies no first tip, no other repository of the same name, and an older tip only once it stays', async () => {
  const [repo, stack] = [hub.repository('example/polled'), fresh('polled')]
  const file = (text) => ({ 'stack.yaml': stringify({ resources: { keys: prefix(`${stack}/`, { text }) } }) })
  const becomes = (text) => expect.poll(() => kv.get(`${stack}/text`)).toBe(text)
  const push = repo.push(file('first'))
  const repositories = { 'example/polled': { role: 'operator', stacks: [{ path: 'stack.yaml', stack }] } }
  const hooks = { github: { ...hub.asToken, pollInterval: '1s', repositories } }
  const app = await startStackhand({ hooks, callbacks: { retry: [] } })
  await expect.poll(() => hub.calls.filter((call) => call.includes('/git/ref/')).length).toBeGreaterThan(1)
  expect((await app.get('/v1/requests')).items).toEqual([])
  // The push that made that tip is delivered after all.
  await hub.deliver(app.url, push)
  await becomes('first')

  repo.id++
  await expect.poll(() => app.logs.join()).toContain(`has the ID ${repo.id}`)
  repo.push(file('second'))
  const refusals = () => app.logs.filter((line) => line.includes('has the ID')).length
  await expect.poll(refusals).toBeGreaterThan(refusals() + 1)
  expect((await app.get('/v1/requests')).items).toHaveLength(1)
  repo.id--
  await becomes('second')

  repo.moveTo(push.after)
  await becomes('first')
  expect(app.logs.join()).toContain('an older tip')
})
