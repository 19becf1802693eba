import { accumulate, type Samples, series, zeros } from '../core/telemetry/metrics.ts'
import { parseBytes } from '../core/util/byte-size.ts'
import { StackhandError } from '../core/util/errors.ts'
import type { Caller } from './access/caller.ts'
import { countByDrift } from './drift/count.ts'
import { readCoverage } from './drift/watching.ts'

/** The stored counters, and gauges of how things are now. */
export async function readMetrics({ store, config, access }: Caller): Promise<Samples> {
  if (!access.canEverywhere('read')) {
    throw new StackhandError('forbidden', `"${access.name}" may not read every stack; metrics take a role like viewer`)
  }
  const [counters, backlog, fullest, workers, stacks] = await Promise.all([
    store.metrics.counters(),
    store.metrics.backlog(),
    store.metrics.fullestCaller(),
    store.fleet.alive(),
    readCoverage(store.fleet, config).then((coverage) => countByDrift(store, coverage)),
  ])
  const stored = Object.keys(counters).flatMap((name) => /\{target="([^"]+)"/.exec(name)?.[1] ?? [])
  const known = [...new Set([...Object.keys(config.targets), ...stored])]
  const histograms = accumulate(counters, known)
  // Twice: first for their order, then for their values.
  const samples = { ...zeros(known), ...histograms, ...counters, ...histograms }
  const add = (name: string, amount: number): void => {
    samples[name] = (samples[name] ?? 0) + amount
  }
  for (const { target, waiting, running, ms } of backlog.queues || []) {
    add(series('queue_depth', { target }), waiting)
    add(series('running_requests', { target }), running)
    const age = series('queue_oldest_age_seconds', { target })
    samples[age] = Math.max(samples[age] ?? 0, ms / 1000)
  }
  add(series('parked_requests', { reason: 'approval' }), backlog.awaiting)
  add(series('parked_requests', { reason: 'freeze' }), backlog.frozen)
  add(series('parked_requests', { reason: 'window' }), backlog.scheduled)
  add(series('outbox_messages'), backlog.outbox)
  add(series('outbox_overdue_seconds'), backlog.overdueMs / 1000)
  add(series('storage_used_ratio'), (fullest?.bytes ?? 0) / parseBytes(config.limits.storage))
  for (const target of workers.flatMap((worker) => worker.targets)) add(series('workers', { target }), 1)
  for (const { target, drift, count } of stacks) add(series('stacks', { target, drift }), count)
  return samples
}
