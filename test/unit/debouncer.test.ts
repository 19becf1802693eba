import { expect, onTestFinished, test, vi } from 'vitest'
import { Debouncer } from '../../workers/drift/debouncer.ts'

/** Touches a name so often, and gives how many times it has been emitted when all is quiet. */
function emittedFor(touches, gapMs, deafMs) {
  vi.useFakeTimers()
  onTestFinished(() => vi.useRealTimers())
  const emitted = []
  const debouncer = new Debouncer((names) => emitted.push(...names))
  for (let count = 0; count < touches; count++) {
    debouncer.touch('shop', deafMs)
    vi.advanceTimersByTime(gapMs)
  }
  vi.runAllTimers()
  return emitted.length
}

test.each([
  ['a burst', 10, 120, 0, 1],
  ['edits that are far apart', 4, 400, 0, 4],
  ['a burst that a slowed feed hears in pieces', 4, 400, 300, 1],
  ['a burst that goes on for over two seconds', 7, 400, 300, 2],
])('counts the checks for %s', (_, touches, gapMs, deafMs, checks) => {
  expect(emittedFor(touches, gapMs, deafMs)).toBe(checks)
})
