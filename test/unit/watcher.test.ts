import { expect, onTestFinished, test, vi } from 'vitest'
import { Watcher } from '../../workers/waiting/watcher.ts'

test('a worker that is leaving the fleet makes no look due, and makes up for that if it stays', async () => {
  const watched = vi.fn(async () => new Map([['req_1', { target: 'test', keys: [] }]]))
  const wake = vi.fn(async () => {})
  let isPresent = false
  const watcher = new Watcher(
    { store: { suspensions: { watched, wake } }, log() {} },
    [{ name: 'test' }],
    () => isPresent,
  )
  onTestFinished(() => watcher.close())
  await expect.poll(() => watched.mock.calls.length, { timeout: 30_000 }).toBeGreaterThan(1)
  expect(wake).not.toHaveBeenCalled()
  isPresent = true
  await expect.poll(() => wake.mock.calls[0], { timeout: 30_000 }).toEqual([['req_1']])
})
