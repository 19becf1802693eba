import type { Status } from '../record.ts'
import { fencedScript, script } from './database.ts'

/** A request that is first in its stack's line, for a worker to take. */
export interface Turn {
  id: string
  target: string
  attempts: number
}

const SHARED = `
local function turn(stack)
  local id = call('LINDEX', key.line(stack), 0)
  if not id then call('SREM', key.lines, stack) end
  if not id or call('EXISTS', key.lease(stack)) == 1 then return false end
  local fields = call('HMGET', key.request(id), 'target', 'attempts')
  return { id = id, target = fields[1], attempts = tonumber(fields[2]) }
end
local function join(stack, id)
  call('SADD', key.lines, stack)
  return call('RPUSH', key.line(stack), id) == 1 and turn(stack)
end
local function announce(status)
  call('HSET', key.request(a.id), 'status', status)
  call('RPUSH', key.events(a.id), a.event)
  call('PUBLISH', key.events(a.id), '')
  if a.audit then call('RPUSH', key.audit, a.audit) end
end
local function append(field, item)
  local before = call('HGET', key.request(a.id), field)
  call('HSET', key.request(a.id), field, before and before .. '\\n' .. item or item)
end
`

/** Stores a request with its place in line, unless its idempotency key was seen before. */
export const SUBMIT = script<{ earlier?: string; turn?: Turn | false }>(`${SHARED}
if a.idempotency then
  local earlier = call('GET', key.idempotency(a.idempotency.key))
  if earlier then return { earlier = earlier } end
  call('SET', key.idempotency(a.idempotency.key), a.idempotency.value, 'EX', a.idempotency.seconds)
end
local place = call('INCR', key.sequence)
call('HSET', key.request(a.id), 'v', a.v, 'stack', a.stack, 'target', a.target, 'attempts', 0, 'head', a.head, 'body', a.body)
call('ZADD', key.requests, place, a.id)
call('ZADD', key.requestsOf(a.stack), place, a.id)
announce('queued')
return { turn = join(a.stack, a.id) }
`)

/** Starts an attempt and takes the lease, if the request is first in line and nobody holds it. */
export const BEGIN = script<{ stack: string; fence: number; attempt: number } | false>(`${SHARED}
local stack = call('HGET', key.request(a.id), 'stack')
local due = stack and turn(stack)
if not due or due.id ~= a.id then return false end
-- Fences follow the clock, so that they keep rising after Redis is restored from a backup.
local fence = math.max(tonumber(call('TIME')[1]) * 1000, (tonumber(call('GET', key.fence)) or 0) + 1)
call('SET', key.fence, string.format('%.0f', fence))
call('SET', key.lease(stack), string.format('%.0f', fence), 'PX', a.leaseMs)
append('history', a.attempt)
announce('running')
return { stack = stack, fence = fence, attempt = call('HINCRBY', key.request(a.id), 'attempts', 1) }
`)

/** Extends the lease, and says whether someone has asked to cancel. */
export const RENEW = fencedScript<boolean>(`
call('PEXPIRE', key.lease(a.lease.stack), a.leaseMs)
return call('HEXISTS', key.request(a.id), 'cancel') == 1
`)

/**
 * Gives a request a final status, or sets it aside for approval, with its audit entry and outgoing message.
 * A worker proves its right with `a.lease`; anyone else names the status that they expect in `a.from`.
 */
export const SETTLE = script<{ refused?: Status; turn?: Turn | false }>(`${SHARED}
local request = key.request(a.id)
if a.lease then
  if not holds(a.lease) then return 'lease_lost' end
  call('DEL', key.lease(a.stack))
else
  local status = call('HGET', request, 'status')
  if status ~= a.from then return { refused = status } end
end
for field, value in pairs(a.fields) do call('HSET', request, field, value) end
if a.expiresAt then call('ZADD', key.awaiting, a.expiresAt, a.id) else call('ZREM', key.awaiting, a.id) end
if a.delivery then
  call('SET', key.delivery(a.delivery.id), a.delivery.sealed)
  call('ZADD', key.outbox, a.delivery.due, a.delivery.id)
  append('deliveries', a.delivery.id)
end
call('LREM', key.line(a.stack), 1, a.id)
announce(a.status)
return { turn = turn(a.stack) }
`)

/** Puts a request that awaits approval back at the tail of its line, if its plan is still the one that was read. */
export const APPROVE = script<{ refused?: Status; turn?: Turn | false }>(`${SHARED}
local now = call('HMGET', key.request(a.id), 'status', 'attempts')
if now[1] ~= 'awaiting_approval' or tonumber(now[2]) ~= a.attempts then return { refused = now[1] } end
call('HSET', key.request(a.id), 'approved', a.plan, 'decision', a.decision)
call('HDEL', key.request(a.id), 'begun')
call('ZREM', key.awaiting, a.id)
announce('queued')
return { turn = join(a.stack, a.id) }
`)

export const NOTE_BEGUN = fencedScript<false>(`call('HSET', key.request(a.id), 'begun', a.sealed)`)

/** Asks the worker that is running a request to stop. */
export const ASK_TO_CANCEL = script<boolean>(`
if call('HGET', key.request(a.id), 'status') ~= 'running' then return false end
call('HSET', key.request(a.id), 'cancel', 1, 'decision', a.decision)
call('RPUSH', key.audit, a.audit)
return true
`)

/** Every request whose turn it is and that nobody is running. */
export const WAITING_TURNS = script<Turn[] | false>(`${SHARED}
local turns = {}
for _, stack in ipairs(call('SMEMBERS', key.lines)) do
  local due = turn(stack)
  if due then table.insert(turns, due) end
end
return #turns > 0 and turns
`)
