import { expect, onTestFinished, test, vi } from 'vitest'
import { resolveConfig } from '../../core/config/resolve.ts'
import { slotSharesOf } from '../../workers/drift/slot-shares.ts'
import { QuerySlots } from '../../workers/providers/query-slots.ts'

test('the targets that watch one server share its slots, whichever of them a worker takes', () => {
  const at = (address, more = {}) => ({ consul: { address }, ...more })
  const written = {
    a: at('consul.example.com:8500', { nomad: { address: 'nomad.example.com:4646' } }),
    b: at('http://consul.example.com:8500/'),
    unwatched: at('consul.example.com:8500', { watch: false }),
    elsewhere: at('other.example.com:8500'),
    unread: at({ env: 'ONLY_ITS_OWN_WORKER_HAS_THIS' }),
  }
  const { targets } = resolveConfig({ value: { targets: written } }, { env: {}, credentials: ['a'] })
  const byServer = new Map()
  const [a, b] = [targets.a, targets.b].map((target) => slotSharesOf(target, targets, byServer))
  expect([a.consul.size, a.nomad.size, b.consul.size]).toEqual([40, 30, 40])
  expect(a.consul.slots).toBe(b.consul.slots)
})

test('an abandoned query keeps its slot until its wait is over, and a lost share takes slots away', () => {
  vi.useFakeTimers()
  onTestFinished(() => vi.useRealTimers())
  const slots = new QuerySlots()
  const [withdraw] = [slots.addShare(1), slots.addShare(1)]
  expect([false, false, false].map((hasOne) => slots.takeOrKeep(hasOne))).toEqual([true, true, false])
  slots.free(1000)
  expect(slots.takeOrKeep(false)).toBe(false)
  vi.advanceTimersByTime(1000)
  expect(slots.takeOrKeep(false)).toBe(true)
  withdraw()
  expect([slots.takeOrKeep(true), slots.takeOrKeep(true)]).toEqual([false, true])
})
