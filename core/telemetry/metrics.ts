import { DRIFT_STATUSES } from '../model/drift-status.ts'
import { FINAL_STATUSES } from '../model/record.ts'
import { ACTIONS } from '../model/request.ts'

const PHASES = ['queue', 'plan', 'execute', 'publish', 'attempt'] as const
export type Phase = (typeof PHASES)[number]

const BUCKETS_S = [0.01, 0.05, 0.25, 0.5, 1, 2.5, 10, 30, 120, 600, 3600]

/** Each is written with the prefix `stackhand_`. `docs/guides/observing.md` explains them. */
export const METRICS = {
  queue_depth: ['gauge', 'Requests that wait for a worker, their turn or a retry'],
  queue_oldest_age_seconds: ['gauge', 'How long the oldest of those has been in its line'],
  running_requests: ['gauge', 'Requests that a worker is running'],
  parked_requests: ['gauge', 'Requests that wait for approval, for their window or for a freeze to end'],
  workers: ['gauge', 'Workers that are alive'],
  stacks: ['gauge', 'Stacks, by what is known of their drift'],
  outbox_messages: ['gauge', 'Callbacks and chat messages that are yet to be delivered'],
  outbox_overdue_seconds: ['gauge', 'How long the earliest of those has been due'],
  storage_used_ratio: ['gauge', 'How much of limits.storage the caller with the most in Redis has used'],
  requests_total: ['counter', 'Requests that reached a final status'],
  request_errors_total: ['counter', 'Requests that ended with an error'],
  retries_total: ['counter', 'Attempts that were handed back to be tried again'],
  drift_checks_total: ['counter', 'Checks for drift, asked for or not'],
  callback_attempts_total: ['counter', 'Attempts to deliver a callback'],
  hook_deliveries_total: ['counter', 'What became of deliveries to and from hooks'],
  phase_duration_seconds: ['histogram', 'Time spent in each phase of a request'],
} as const

type Name = keyof typeof METRICS
type Labels = Record<string, string>

/** Values by series, such as `workers{target="prod"}`. */
export type Samples = Record<string, number>

/** Labels are names from the config and words of ours, so that their number is bounded. */
export function series(name: Name | `${Name}_${'bucket' | 'sum' | 'count'}`, labels: Labels = {}): string {
  const pairs = Object.entries(labels).map(([label, value]) => `${label}=${JSON.stringify(value)}`)
  return pairs.length > 0 ? `${name}{${pairs.join(',')}}` : name
}

function bucket(labels: Labels, most: number): string {
  return series('phase_duration_seconds_bucket', { ...labels, le: most === Infinity ? '+Inf' : String(most) })
}

/** What to add for one phase. Only its own bucket, which keeps the write small; `accumulate` makes up for that. */
export function phaseSamples(target: string, phase: Phase, seconds: number): Samples {
  const labels = { target, phase }
  const most = BUCKETS_S.find((bound) => seconds <= bound) ?? Infinity
  return { [bucket(labels, most)]: 1, [series('phase_duration_seconds_sum', labels)]: seconds }
}

/** The histograms as Prometheus wants them, where each bucket includes those below it. */
export function accumulate(stored: Samples, targets: string[]): Samples {
  const samples: Samples = {}
  for (const labels of targets.flatMap((target) => PHASES.map((phase) => ({ target, phase })))) {
    let count = 0
    for (const name of [...BUCKETS_S, Infinity].map((most) => bucket(labels, most))) {
      count += stored[name] ?? 0
      samples[name] = count
    }
    const sum = series('phase_duration_seconds_sum', labels)
    samples[sum] = stored[sum] ?? 0
    samples[series('phase_duration_seconds_count', labels)] = count
  }
  return samples
}

/** Prometheus does not see a counter rise that first appears at 1, so those that alerts use start at 0. */
export function zeros(targets: string[]): Samples {
  const names = targets.flatMap((target) => [
    ...(['queue_depth', 'queue_oldest_age_seconds', 'running_requests', 'workers'] as const).map((name) =>
      series(name, { target }),
    ),
    ...DRIFT_STATUSES.map((drift) => series('stacks', { target, drift })),
    ...ACTIONS.flatMap((action) =>
      FINAL_STATUSES.map((status) => series('requests_total', { target, action, status })),
    ),
    series('retries_total', { target, cause: 'unreachable' }),
  ])
  const outcomes = ['delivered', 'retrying', 'failed'].map((outcome) => series('callback_attempts_total', { outcome }))
  return Object.fromEntries([...names, ...outcomes].map((name) => [name, 0]))
}

/** Prometheus's text format. */
export function exposition(samples: Samples): string {
  const familyOf = ([name]: [string, number]): string => name.replace(/(_bucket|_sum|_count)?(\{.*)?$/, '')
  const families = Map.groupBy(Object.entries(samples), familyOf)
  const lines = Object.entries(METRICS).flatMap(([name, [type, help]]) => [
    `# HELP stackhand_${name} ${help}`,
    `# TYPE stackhand_${name} ${type}`,
    ...(families.get(name) ?? []).map(([one, value]) => `stackhand_${one} ${value}`),
  ])
  return `${lines.join('\n')}\n`
}
