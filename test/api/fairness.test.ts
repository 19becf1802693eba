import { expect, test } from 'vitest'
import { keys } from '../support/documents.ts'
import { startProxy } from '../support/listeners.ts'
import { consul, fresh, kv } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'

const proxy = await startProxy(consul.address)
const app = await startStackhand({
  targets: { test: target({ consul: { address: proxy.address } }) },
  limits: { concurrency: 1 },
})
const [busy, quiet] = [await app.as('busy', 'operator'), await app.as('quiet', 'operator')]
const change = (s, action = 'apply') => ({ stack: s, action, resources: { k: keys({ [s]: '1' }) } })
const waitingOf = async ({ id }) => (await app.record(id)).waiting

test('callers take turns, and each request is told how many are ahead of it', async () => {
  const [s, own, write] = [fresh(), fresh(), proxy.hold(/^PUT \/v1\/txn/, 'before')]
  const running = await busy.submit(change(s))
  await write.reached
  const backlog = []
  for (let n = 0; n < 100; n++) backlog.push(await busy.submit(change(fresh(), 'plan')))
  const [first, second] = [await quiet.submit(change(own)), await quiet.submit(change(fresh(), 'plan'))]
  expect(first.waiting).toEqual({ reason: 'next', ahead: 1, message: '1 request is ahead of it for a free worker' })
  expect(second.waiting.ahead).toBe(3)
  expect((await waitingOf(backlog[99])).ahead).toBe(101)

  const behind = [await quiet.submit(change(s, 'plan')), await quiet.submit(change(s, 'plan'))]
  expect(behind.map(({ waiting }) => waiting)).toMatchObject([
    { reason: 'stack_busy', ahead: 1, heldBy: running.id, message: expect.stringContaining(running.id) },
    { reason: 'stack_busy', ahead: 2, heldBy: running.id },
  ])

  // Those that are cancelled are ahead of nobody, and cost their caller no turn.
  await Promise.all(backlog.splice(10).map(({ id }) => busy.call('POST', `/v1/requests/${id}/cancel`)))
  expect((await waitingOf(backlog[9])).ahead).toBe(11)

  write.release()
  const records = await Promise.all([...backlog, first, second].map(({ id }) => app.settled(id)))
  const started = records.toSorted((a, b) => a.attempts[0].startedAt.localeCompare(b.attempts[0].startedAt))
  const told = [backlog[0], first, backlog[1], second, ...backlog.slice(2)]
  expect(started.map(({ id }) => id)).toEqual(told.map(({ id }) => id))
  expect(await kv.get(own)).toBe('1')
})
