import { expect, test } from 'vitest'
import { consul, fresh, nomad } from '../support/servers.ts'
import { scratchFolder } from '../support/stackhand.ts'
import { violationsOf } from './check.ts'
import { runChaos } from './run.ts'

test('a short chaos run breaks no promise', { timeout: 660_000 }, async () => {
  // The minutes only end a run that hangs.
  const size = { workers: 3, stacks: 6, requests: 60, minutes: 10 }
  const seed = Number(process.env.SEED ?? 1)
  const report = await runChaos({ ...size, seed, prefix: fresh(), folder: scratchFolder(), nomad, consul })
  expect(report.violations).toEqual([])
  expect([report.retried, report.writes, report.canaries, Object.keys(report.faults).length]).not.toContain(0)
})

test('the checker notices each kind of broken promise', () => {
  const wanted = { keys: { 's/a': 'request 1' }, namespaces: {}, policies: {}, tokens: ['t'] }
  const request = (number, changes = {}) => {
    const record = {
      status: 'succeeded',
      attempts: [{ startedAt: `${number}a` }],
      finishedAt: `${number}b`,
      ...changes,
    }
    return { number, body: {}, objects: wanted, callbacks: [{ message: 'm', record }] }
  }
  const rules = ({ last = request(1), order = [0, 1], objects = wanted }) => {
    const writes = order.map((number) => ({ object: 's/a', number }))
    return violationsOf('s', [request(0), last], writes, objects).map((violation) => violation.split(':')[0])
  }
  const differs = 'differs from the last document'
  expect(rules({})).toEqual([])
  expect(rules({ last: { ...request(1), callbacks: [] } })).toEqual(['not reported'])
  expect(
    rules({
      last: { ...request(1), callbacks: [...request(1).callbacks, { message: 'n', record: { status: 'failed' } }] },
    }),
  ).toEqual(['two results'])
  expect(rules({ last: request(1, { status: 'failed', error: { code: 'already_exists' } }) })).toEqual(['failed'])
  expect(rules({ last: request(1, { attempts: [{ startedAt: '0a' }] }) })).toEqual(['overlap'])
  expect(rules({ last: request(1, { notBefore: '1b' }) })).toEqual(['too early'])
  expect(rules({ order: [0, 1, 0] })).toEqual(['out of order'])
  expect(rules({ objects: { ...wanted, tokens: ['t', 't'] } })).toEqual(['duplicate', differs])
  expect(rules({ objects: { ...wanted, namespaces: { n: '' } } })).toEqual(['orphan', differs])
  expect(rules({ objects: { ...wanted, keys: { 's/a': 'request 0' } } })).toEqual([differs])
})
