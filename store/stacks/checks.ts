import type { Schedule } from '../../core/model/drift-schedule.ts'
import { StorePart, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { checkQueue, QUEUE_PREFIX } from '../redis/queue-names.ts'
import { JOB_CLEAN_UP, PRIORITY, type Queues } from '../redis/queues.ts'

/** How long `saved` remembers. Whoever has been the leader all along is never this far behind. */
const SAVED_KEPT_MS = 3_600_000

/** For the scripts that store and remove a stack. The scores only rise, so a reader can go on from the last it saw. */
export const NOTE_SAVED = `
local function noteSaved(target, stack)
  local last = tonumber(call('ZRANGE', key.saved(target), -1, -1, 'WITHSCORES')[2]) or 0
  call('ZADD', key.saved(target), whole(math.max(now(), last + 1)), stack)
  call('ZREMRANGEBYSCORE', key.saved(target), 0, now() - ${SAVED_KEPT_MS})
  call('PEXPIRE', key.saved(target), ${SAVED_KEPT_MS})
end
`

export const CHECK_DUE = `
local function checkDue(target)
  local queue = '${QUEUE_PREFIX}:${checkQueue('')}' .. target
  -- BullMQ keeps a counter in the low 12 bits of a delayed job's score.
  return call('EXISTS', queue .. ':wait', queue .. ':prioritized', queue .. ':active') > 0
    or call('ZCOUNT', queue .. ':delayed', 0, whole(now() * 4096)) + call('ZCOUNT', key.checksDue(target), 0, now()) > 0
end
`

// Keys: checksDue, and BullMQ's for the checks. Arguments: target. Result: whether any check is due.
const IS_DUE = script<boolean>(`${CHECK_DUE} return checkDue(a.target)`)

// Keys: outage. Arguments: group, stack, ms. Result: whether this stack reports for the group.
const CLAIM_OUTAGE = script<boolean>(`
call('SET', key.outage(a.group), a.stack, 'NX', 'PX', a.ms)
return call('GET', key.outage(a.group)) == a.stack
`)

// Keys: outage. Arguments: group, stack. Result: none.
const RELEASE_OUTAGE = script<false>(`
if call('GET', key.outage(a.group)) == a.stack then call('DEL', key.outage(a.group)) end
`)

// Only those that have not been put off again since they were read.
// Keys: checksDue. Arguments: target, flat as stack, score, stack, score…. Result: none.
const FORGET_DUE = script<false>(`
for at = 1, #a.flat, 2 do
  if tonumber(call('ZSCORE', key.checksDue(a.target), a.flat[at])) == tonumber(a.flat[at + 1]) then
    call('ZREM', key.checksDue(a.target), a.flat[at])
  end
end
`)

/** The checks that nobody has asked for: their schedules and their jobs. */
export class Checks extends StorePart<{ queues: Queues }> {
  /** A check that is waiting already stands for this one, and one that is running is followed by one more. */
  async add(target: string, stacks: string[], why: 'event' | 'sweep'): Promise<void> {
    const jobs = stacks.map((stack) => {
      const deduplication = { id: `${why} ${stack}`, keepLastIfActive: true }
      return { name: stack, data: { stack }, opts: { ...JOB_CLEAN_UP, priority: PRIORITY[why], deduplication } }
    })
    if (jobs.length > 0) await this.uses.queues.named(checkQueue(target)).addBulk(jobs)
  }

  async addLater(target: string, stack: string, ms: number): Promise<void> {
    await this.db.redis.zadd(KEYS.checksDue(target), 'LT', Date.now() + ms, stack)
  }

  async addDue(target: string): Promise<void> {
    const flat = await this.db.redis.zrangebyscore(KEYS.checksDue(target), 0, Date.now(), 'WITHSCORES', 'LIMIT', 0, 500)
    if (flat.length === 0) return
    const stacks = flat.filter((_, at) => at % 2 === 0)
    await this.add(target, stacks, 'sweep')
    await this.db.run(FORGET_DUE, { target, flat })
  }

  /** Whether any check is running, or waiting for a worker. */
  isDue(target: string): Promise<boolean> {
    return this.db.run(IS_DUE, { target })
  }

  async schedules(target: string): Promise<Map<string, Schedule>> {
    const all = await this.uses.queues.named(checkQueue(target)).getJobSchedulers()
    // One whose next job is lost would never run again, so it is made to differ from any that is wanted.
    const jobs = await Promise.all(
      all.map(({ key, next }) => this.uses.queues.has(checkQueue(target), `repeat:${key}:${next}`)),
    )
    return new Map(
      all.map(({ key, pattern = '', tz = '' }, at) => [key, { schedule: jobs[at] ? pattern : '', timezone: tz }]),
    )
  }

  async setSchedule(target: string, stack: string, wanted: Schedule | undefined): Promise<void> {
    const queue = this.uses.queues.named(checkQueue(target))
    const job = { name: stack, data: { stack }, opts: { ...JOB_CLEAN_UP, priority: PRIORITY.sweep } }
    if (wanted) await queue.upsertJobScheduler(stack, { pattern: wanted.schedule, tz: wanted.timezone }, job)
    else await queue.removeJobScheduler(stack)
  }

  /** The stacks that were stored or removed after a place, and the place to go on from. */
  async savedAfter(target: string, place: string): Promise<{ stacks: string[]; place: string }> {
    const flat = await this.db.redis.zrangebyscore(KEYS.saved(target), `(${place}`, '+inf', 'WITHSCORES')
    return { stacks: flat.filter((_, at) => at % 2 === 0), place: String(flat.at(-1) ?? place) }
  }

  /** Says whether this is the one stack of its group that reports an outage for now. */
  claimOutage(group: string, stack: string, ms: number): Promise<boolean> {
    return this.db.run(CLAIM_OUTAGE, { group, stack, ms })
  }

  async releaseOutage(group: string, stack: string): Promise<void> {
    await this.db.run(RELEASE_OUTAGE, { group, stack })
  }
}
