import { USAGE } from '../chunks/usage.ts'
import { POST_MESSAGES } from '../outbox/deliveries.ts'
import { type Due, PROGRESS_MS } from '../outbox/sync-scripts.ts'
import { fencedScript, script } from '../redis/database.ts'

// Stores a rollout with its audit entry and messages, and schedules its task and those that show it. It does nothing if
// the rollout has changed since it was read, or if a new one's idempotency key was seen before.
// Keys: rollout, rollouts, idempotency, audit, delivery, outbox, usage, and the sync tasks'. Arguments: id, seen, fields,
// createdAt, idempotency, audit, delivery, messages, isNews, task. Result: dueTasks, or false.
export const SAVE = script<{ dueTasks: Due[] | false } | false>(`${POST_MESSAGES}${USAGE}
local rollout = key.rollout(a.id)
if (tonumber(call('HGET', rollout, 'version')) or 0) ~= a.seen then return false end
local once = a.idempotency
if once and not call('SET', key.idempotency(once.key), once.value, 'PX', once.ms, 'NX') then return false end
local function include(field, id)
  local before = call('HGET', rollout, field)
  if not string.find(before or '', id, 1, true) then call('HSET', rollout, field, before and before .. '\\n' .. id or id) end
end
call('HSET', rollout, 'version', a.seen + 1)
for field, value in pairs(a.fields) do call('HSET', rollout, field, value) end
call('ZADD', key.rollouts, whole(a.createdAt), a.id)
for _, line in ipairs(a.audit) do call('RPUSH', key.audit, line) end
if a.delivery then
  call('SET', key.delivery(a.delivery.id), a.delivery.sealed)
  call('ZADD', key.outbox, a.delivery.due, a.delivery.id)
  include('deliveries', a.delivery.id)
end
for id in string.gmatch(call('HGET', rollout, 'watchers') or '', '%S+') do
  scheduleSync(id, now() + (a.isNews and 0 or ${PROGRESS_MS}))
end
post(a.messages)
for _, message in ipairs(a.messages) do
  if message.watches then include('watchers', message.id) end
end
countRecord(rollout, call('HSTRLEN', rollout, 'state') + call('HSTRLEN', rollout, 'plan'))
if a.task then startSyncTask(a.task) end
return { dueTasks = dueTasks() }
`)

// Keys: rollout. Arguments: id. Result: none.
export const HALT = script<false>(`
if call('EXISTS', key.rollout(a.id)) == 1 then call('HSET', key.rollout(a.id), 'halted', 1) end
`)

// Keys: request. Arguments: lease, id, sealed. Result: none.
export const NOTE_FORECAST = fencedScript<false>(`call('HSET', key.request(a.id), 'forecast', a.sealed)`)

// Keys: request. Arguments: ids. Result: for each, its status and whether it is held, or false if it has been pruned.
export const REQUEST_STATUSES = script<[status: string | false, held: string | false][]>(`
local found = {}
for at, id in ipairs(a.ids) do found[at] = call('HMGET', key.request(id), 'status', 'held') end
return found
`)
