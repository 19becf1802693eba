import type { Status } from '../../core/model/record.ts'
import { fencedScript, script } from '../redis/database.ts'
import type { QueueHead } from '../redis/queues.ts'
import { QUEUE_HEAD } from './queue-head.ts'
import { REQUEST_FUNCTIONS } from './request-functions.ts'
import type { Changed } from './request-scripts.ts'

/** How soon after one look the next may come, however many events there are. */
const LOOK_GAP_MS = 100

// Ends an attempt that can only wait. The request keeps its place in the queue, and is due again at its next look.
// Keys: lease, request, watched, deadlines, delivery, outbox. Arguments: lease, status, mode, fields, watched, lookInMs,
// failsInMs, promotions, approvalMs, runMs, event, runningEvent, audit, delivery, messages. Result: runnable and
// dueTasks, and whether the status has become `a.status`.
export const SUSPEND = fencedScript<Changed & { hasChanged: boolean }>(`${REQUEST_FUNCTIONS}
releaseLease(a.lease)
local status, promotions, cancel, woken = unpack(call('HMGET', request, 'status', 'promotions', 'cancel', 'woken'))
-- Someone has decided while the worker was looking.
local isStale = cancel or (tonumber(promotions) or 0) > a.promotions
local hasChanged = not isStale and status ~= a.status
for field, value in pairs(a.fields) do call('HSET', request, field, value) end
if hasChanged and a.status == 'awaiting_promotion' then
  setDeadline(a.approvalMs)
  send(a.delivery, a.messages)
  announce(a.status)
elseif hasChanged then leavePromotion() end
local deadline = tonumber(call('ZSCORE', key.deadlines, a.id)) or now()
local lookAt = (isStale or woken) and now() + ${LOOK_GAP_MS} or math.min(now() + (a.lookInMs or math.huge), deadline)
call('HSET', request, 'suspended', a.mode, 'lookedAt', whole(now()), 'retryAt', whole(lookAt))
call('HSET', request, 'deadline', whole(math.min(deadline, now() + (a.failsInMs or math.huge))))
call('HINCRBY', request, 'wakes', 1)
call('HSET', key.watched, a.id, a.watched)
return { runnable = runnableHead(a.lease.stack), dueTasks = dueTasks(), hasChanged = hasChanged }
`)

// Has a request that awaited promotion run again, since it is promoted in the target.
// Keys: lease, request, deadlines. Arguments: lease, id, runMs, runningEvent. Result: none.
export const GO_ON = fencedScript<false>(`${REQUEST_FUNCTIONS} leavePromotion()`)

// Asks the next look at a request to promote its canaries.
// Keys: request, deadlines, audit. Arguments: id, stack, runMs, runningEvent, audit. Result: runnable, or the status
// that refused it.
export const PROMOTE = script<Changed>(`${REQUEST_FUNCTIONS}
local status = call('HGET', request, 'status')
if status ~= 'awaiting_promotion' then return { refused = status } end
if isOverdue() then return { refused = 'expired' } end
call('HINCRBY', request, 'promotions', 1)
call('RPUSH', key.audit, a.audit)
leavePromotion()
wake(a.id, 0)
return { runnable = runnableHead(a.stack) }
`)

// Makes suspended requests due for a look. One that a worker is looking at gets another look afterwards.
// Keys: request, stackQueue, lease. Arguments: ids. Result: the heads that need a job, or false.
export const WAKE = script<QueueHead[] | false>(`${QUEUE_HEAD}
local heads = {}
for _, id in ipairs(a.ids) do
  local stack = call('HGET', key.request(id), 'stack')
  local head = stack and wake(id, ${LOOK_GAP_MS}) and runnableHead(stack)
  if head then table.insert(heads, head) end
end
return #heads > 0 and heads
`)

// The requests that come before this one in its queue, and that it may not simply leave behind.
// Keys: stackQueue, request. Arguments: id, stack. Result: them, or false.
export const AHEAD = script<{ id: string; status: Status }[] | false>(`
local ahead = {}
for _, id in ipairs(call('LRANGE', key.stackQueue(a.stack), 0, -1)) do
  if id == a.id then break end
  local status, suspended = unpack(call('HMGET', key.request(id), 'status', 'suspended'))
  if suspended ~= 'aside' then table.insert(ahead, { id = id, status = status }) end
end
return #ahead > 0 and ahead
`)

// Puts a check off until the suspended request that holds its stack has ended.
// Keys: stackQueue, request. Arguments: stack. Result: whether there is such a request.
export const DEFER_CHECK = script<boolean>(`
local id = call('LINDEX', key.stackQueue(a.stack), 0)
if not id or call('HGET', key.request(id), 'suspended') ~= 'holds' then return false end
call('HSET', key.request(id), 'checkAfter', 1)
return true
`)
