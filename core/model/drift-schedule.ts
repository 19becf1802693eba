import { createHash } from 'node:crypto'
import { Cron } from 'croner'
import { z } from 'zod'
import { duration, milliseconds } from '../util/duration.ts'
import { messageOf } from '../util/errors.ts'

const NEVER = 'never'
const HOURLY = '1h'
/** Unlike any schedule that a user can write, it has the same moment for every stack. */
const HOURLY_TOGETHER = '@hourly'
const MINUTE_MS = 60_000

const schedule = z
  .string()
  .max(200)
  .superRefine((text, context) => {
    const message = faultIn(text)
    if (message) context.addIssue({ code: 'custom', message })
  })
  .optional()
  .describe('When to check for drift: a duration, a cron line of five fields, or "never". The default is hourly')

const timezone = z
  .string()
  .refine(isZone, 'must be a zone such as Europe/Berlin')
  .optional()
  .describe('The time zone in which a cron line is read. The default is UTC')

export const driftSettings = z.strictObject({
  schedule,
  timezone,
  remediate: z.boolean().default(false).describe('Repairs drift without being asked, and so overwrites manual edits'),
  follow: z
    .boolean()
    .optional()
    .describe('Applies again, unasked, when an output changes that it reads from another stack'),
})

export const targetDrift = z.strictObject({
  schedule,
  timezone,
  concurrency: z
    .int()
    .min(1)
    .max(64)
    .default(8)
    .describe('How many checks a worker runs at once, and how many connections they open to each server'),
  callsPerSecond: z.int().min(1).default(1000).describe("How many calls a second a worker's checks may make"),
  unknownAfter: duration.default('5m').describe('How long checks may fail before `unknown` is reported'),
})

export type DriftSettings = z.output<typeof driftSettings>
/** What a stack says of its own drift. With `false` it is not watched, and with nothing its target decides. */
export type OwnDrift = DriftSettings | false | undefined
export type TargetDrift = z.output<typeof targetDrift>

export interface Schedule {
  schedule: string
  timezone: string
}

/** With `together`, the default checks of all stacks fall on the hour, so that one start of a worker serves them all. */
export function scheduleOf(own: OwnDrift, target: TargetDrift, together = false): Schedule | undefined {
  if (own === false) return undefined
  const schedule = own?.schedule ?? target.schedule
  if (schedule === undefined) return { schedule: together ? HOURLY_TOGETHER : HOURLY, timezone: 'UTC' }
  return schedule === NEVER ? undefined : { schedule, timezone: own?.timezone ?? target.timezone ?? 'UTC' }
}

/** Each stack has its own fixed place in a duration, or in the minute that a cron line names, which spreads the load. */
export function nextCheck({ schedule, timezone }: Schedule, stack: string, after: number): number | undefined {
  const share = createHash('sha256').update(stack).digest().readUInt32BE() / 2 ** 32
  const every = milliseconds(schedule)
  const offset = schedule === HOURLY_TOGETHER ? 0 : Math.floor(share * (every || MINUTE_MS))
  if (every) return (Math.floor((after - offset) / every) + 1) * every + offset
  const start = new Cron(schedule, { timezone }).nextRun(new Date(after - offset))
  return start ? start.getTime() + offset : undefined
}

/** The longer of the gaps before the next check and after it. */
export function periodOf(schedule: Schedule, now: number): number {
  const first = nextCheck(schedule, '', now) ?? now
  return Math.max(first - now, (nextCheck(schedule, '', first) ?? first) - first)
}

function faultIn(text: string): string | undefined {
  const every = milliseconds(text)
  if (text === NEVER) return undefined
  if (!Number.isNaN(every))
    return every >= 1000 && every <= milliseconds('366d') ? undefined : 'must be from 1s to 366d'
  if (text.trim().split(/\s+/).length !== 5 || text.includes(':')) {
    return 'must be a duration such as 5m, a cron line of five fields such as "0 6 * * 1-5", or "never"'
  }
  try {
    return new Cron(text).nextRun() ? undefined : 'names a day that never comes'
  } catch (error) {
    return messageOf(error).replace(/^CronPattern: /, 'is not a cron line: ')
  }
}

function isZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }))
  } catch {
    return false
  }
}
