import type { Samples } from '../core/telemetry/metrics.ts'
import { mapValues } from '../core/util/json.ts'
import { StorePart, script } from './redis/database.ts'
import { KEYS } from './redis/keys.ts'

// Keys: metrics. Arguments: samples. Result: none.
const ADD = script<false>(`
for name, amount in pairs(a.samples) do call('HINCRBYFLOAT', key.metrics, name, amount) end
`)

interface Backlog {
  queues: { target: string; waiting: number; running: number; ms: number }[] | false
  awaiting: number
  frozen: number
  scheduled: number
  outbox: number
  overdueMs: number
}

// It looks only at the front of each stack queue, so that a long queue does not hold Redis up.
// Keys: stackQueue, stackQueues, request, lease, awaiting, held, outbox. Arguments: none. Result: Backlog.
const BACKLOG = script<Backlog>(`
local queues = {}
for _, stack in ipairs(call('SMEMBERS', key.stackQueues)) do
  local ids = call('LRANGE', key.stackQueue(stack), 0, 4)
  local first = ids[1] and call('HMGET', key.request(ids[1]), 'target', 'status')
  if first and first[1] then
    -- One that waits for its target or for promotion has begun, and is no backlog.
    local running = first[2] == 'running' and call('EXISTS', key.lease(stack)) or 0
    while ids[running + 1] and call('HEXISTS', key.request(ids[running + 1]), 'suspension') == 1 do running = running + 1 end
    local oldest = ids[running + 1]
    local since = oldest and tonumber(call('HGET', key.request(oldest), 'joinedAt')) or now()
    local waiting = call('LLEN', key.stackQueue(stack)) - running
    table.insert(queues, { target = first[1], waiting = waiting, running = running, ms = now() - since })
  end
end
local scheduled = 0
for _, id in ipairs(call('ZRANGE', key.held, 0, -1)) do
  if call('HGET', key.request(id), 'held') == 'scheduled' then scheduled = scheduled + 1 end
end
local due = tonumber(call('ZRANGE', key.outbox, 0, 0, 'WITHSCORES')[2]) or now()
return {
  queues = #queues > 0 and queues,
  awaiting = call('ZCARD', key.awaiting),
  frozen = call('ZCARD', key.held) - scheduled,
  scheduled = scheduled,
  outbox = call('ZCARD', key.outbox),
  overdueMs = math.max(0, now() - due),
}
`)

// Keys: usage. Arguments: none. Result: the caller who has most in Redis, or false.
const FULLEST = script<{ caller: string; bytes: number } | false>(`
local flat, fullest = call('HGETALL', key.usage), false
for at = 1, #flat, 2 do
  local bytes = tonumber(flat[at + 1])
  if not fullest or bytes > fullest.bytes then fullest = { caller = flat[at], bytes = bytes } end
end
return fullest
`)

/** Counters live in Redis, since functions hold no state and workers come and go. */
export class Metrics extends StorePart {
  /** Nothing waits or fails for the sake of a count. */
  add(samples: Samples): void {
    const rising = Object.entries(samples).filter(([, amount]) => amount > 0)
    this.db.run(ADD, { samples: Object.fromEntries(rising) }).catch(() => {})
  }

  async counters(): Promise<Samples> {
    return mapValues(await this.db.redis.hgetall(KEYS.metrics), Number)
  }

  async fullestCaller(): Promise<{ caller: string; bytes: number } | undefined> {
    return (await this.db.run(FULLEST, {})) || undefined
  }

  backlog(): Promise<Backlog> {
    return this.db.run(BACKLOG, {})
  }
}
