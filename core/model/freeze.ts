import { Cron } from 'croner'
import { milliseconds } from '../util/duration.ts'
import { fitsAny } from '../util/glob.ts'
import type { Freeze } from './record.ts'

/** A freeze in the config: between two times, or for a while after each time that a cron line names. */
export interface ScheduledFreeze extends Pick<Freeze, 'reason' | 'targets' | 'stacks'> {
  from?: string
  until?: string
  cron?: string
  for?: string
  timezone: string
}

/** Those of the config's freezes that hold now. */
export function scheduledNow(schedule: ScheduledFreeze[], now = Date.now()): Freeze[] {
  return schedule.flatMap((entry, index) => {
    const [from, until] = windowOf(entry, now)
    if (now < from || now >= until) return []
    const { targets, stacks, reason } = entry
    const ends = Number.isFinite(until) ? new Date(until).toISOString() : null
    return { id: `config-${index + 1}`, targets, stacks, reason, by: 'config', until: ends }
  })
}

/** A move changes two stacks, and is held by a freeze on either. */
export function freezeOn(
  freezes: Freeze[],
  { stack, target, move }: { stack: string; target: string; move?: { to: string } },
): Freeze | undefined {
  const changed = move ? [stack, move.to] : [stack]
  return freezes.find(
    ({ targets, stacks }) => fitsAny(targets, target) && changed.some((name) => fitsAny(stacks, name)),
  )
}

export function describeFreeze({ by, reason, until }: Freeze): string {
  return `frozen by ${by}${until ? ` until ${until}` : ''}: ${reason}`
}

/** The start of the first window after a time. Throws if the line or the zone is wrong. */
export function nextStart({ cron = '', timezone }: ScheduledFreeze, after: number): number {
  return new Cron(cron, { timezone }).nextRun(new Date(after))?.getTime() ?? Number.POSITIVE_INFINITY
}

function windowOf(entry: ScheduledFreeze, now: number): [number, number] {
  const { cron, from, until } = entry
  if (!cron) return [from ? Date.parse(from) : 0, until ? Date.parse(until) : Number.POSITIVE_INFINITY]
  const length = milliseconds(entry.for ?? '0')
  const start = nextStart(entry, now - length)
  return [start, start + length]
}
