import { POST_MESSAGES } from '../outbox/deliveries.ts'
import { PROGRESS_MS } from '../outbox/sync-scripts.ts'
import { STATUS_INDEX } from '../status-index.ts'
import { JOINING, QUEUE_HEAD } from './queue-head.ts'

// Whatever changes a status also takes `id`, `event` and perhaps `audit`, and writes the keys request, events, audit
// and requestsEnded, and the sync tasks that watch the request. `runnable` in a result is the head of the queue, if it needs a job now.
export const REQUEST_FUNCTIONS = `${QUEUE_HEAD}${JOINING}${STATUS_INDEX}${POST_MESSAGES}
local request = key.request(a.id)
local function setDeadline(ms)
  call('HSET', request, 'deadline', whole(now() + ms))
  call('ZADD', key.deadlines, whole(now() + ms), a.id)
end
local function isOverdue() return (tonumber(call('ZSCORE', key.deadlines, a.id)) or math.huge) <= now() end
-- For a request that waits to begin. The end of its window cuts the wait short, unless it has begun to write.
local function waitUntil(time)
  local notAfter, begun = unpack(call('HMGET', request, 'notAfter', 'begun'))
  setDeadline(math.min(time, not begun and tonumber(notAfter) or time) - now())
end
local function join(stack)
  waitUntil(deadlineInQueue(call('HGET', request, 'notBefore')))
  call('HSET', request, 'joinedAt', whole(now()))
  return enter(stack, a.id)
end
local function leave(stack)
  call('LREM', key.stackQueue(stack), 1, a.id)
  if call('EXISTS', key.stackQueue(stack)) == 0 then call('SREM', key.stackQueues, stack) end
end
local function announce(status, event)
  call('HSET', request, 'status', status)
  indexStatus(a.id, status)
  call('RPUSH', key.events(a.id), event or a.event)
  call('PUBLISH', key.events(a.id), status)
  if a.audit and not event then call('RPUSH', key.audit, a.audit) end
  scheduleWatchers(a.id, now() + (status == 'running' and ${PROGRESS_MS} or 0))
end
local function leavePromotion()
  if call('HGET', request, 'status') ~= 'awaiting_promotion' then return end
  if a.runMs then setDeadline(a.runMs) end
  announce('running', a.runningEvent)
end
local function successor(stack)
  local series = call('HGET', request, 'series')
  local later = series and call('ZRANGEBYSCORE', key.requestsOf(stack), '(' .. call('ZSCORE', key.requests, a.id), '+inf')
  for _, id in ipairs(later or {}) do
    if call('HGET', key.request(id), 'series') == series then return id end
  end
end
local function append(field, item)
  local before = call('HGET', request, field)
  call('HSET', request, field, before and before .. '\\n' .. item or item)
end
local function send(delivery, messages)
  if delivery then
    call('SET', key.delivery(delivery.id), delivery.sealed)
    call('ZADD', key.outbox, delivery.due, delivery.id)
    append('deliveries', delivery.id)
  end
  post(messages)
end
-- 'setbacks' is the stored name of the counts of retries, by reason.
local function retryCounts() return cjson.decode(call('HGET', request, 'setbacks') or '{}') end
local function countRetry(kind)
  local counts = retryCounts()
  counts[kind] = (counts[kind] or 0) + 1
  call('HSET', request, 'setbacks', cjson.encode(counts))
end
`
