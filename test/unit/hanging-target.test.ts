import { expect, test } from 'vitest'
import { Target } from '../../workers/providers/target.ts'
import { afterFile } from '../support/clean-up.ts'
import { listen } from '../support/listeners.ts'

async function clientOf(handle, timeoutMs = 1000) {
  const target = new Target('t', { consul: { address: await listen(handle) } }, '.', {
    connections: 8,
    timeoutMs,
  })
  afterFile(() => target.close())
  return target.connection('consul').client
}

const leader = (response) => response.end('"127.0.0.1:8300"')

test('a target that never answers costs one time-out, however many calls wait, and is asked again afterwards', async () => {
  let [calls, hangs] = [0, true]
  const client = await clientOf((_request, _body, response) => (hangs ? calls++ : leader(response)))
  const results = await Promise.allSettled(Array.from({ length: 100 }, () => client.get('/v1/status/leader')))
  expect([new Set(results.map(({ reason }) => reason?.code)), calls]).toEqual([new Set(['target_unreachable']), 8])
  hangs = false
  expect(await client.get('/v1/status/leader')).toBe('127.0.0.1:8300')
})

test('one call that hangs does not fail those that wait while others are answered', async () => {
  let hasTimedOut = false
  const answer = ({ url }, _body, response) => url.includes('hang') || setTimeout(leader, 20, response)
  // If this process stalled for as long as the time-out, that would pass for the target's silence.
  const client = await clientOf(answer, 5000)
  const hanging = client.get('/v1/status/leader', { hang: true }).finally(() => {
    hasTimedOut = true
  })
  async function keepAsking() {
    while (!hasTimedOut) await client.get('/v1/status/leader')
  }
  await Promise.all([expect(hanging).rejects.toThrow('cannot be reached'), ...Array.from({ length: 20 }, keepAsking)])
})
