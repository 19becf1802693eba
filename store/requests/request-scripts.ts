import type { Overdue } from '../../core/lifecycle/completion.ts'
import type { Status } from '../../core/model/record.ts'
import { COUNT_REQUEST, REFERENCES, USAGE } from '../chunks/usage.ts'
import type { Due } from '../outbox/sync-scripts.ts'
import { fencedScript, script } from '../redis/database.ts'
import { JOBS } from '../redis/jobs.ts'
import type { QueueHead } from '../redis/queues.ts'
import { BRIEFS } from '../stacks/briefs.ts'
import { QUEUE_HEAD } from './queue-head.ts'
import { REQUEST_FUNCTIONS } from './request-functions.ts'

/** Why an attempt was requeued. `died` is one whose lease ran out. */
export type RetryReason = 'died' | 'crashed' | 'unreachable' | 'unavailable' | 'interrupted'

export type Changed = { runnable?: QueueHead | false; dueTasks?: Due[] | false; refused?: Status; successor?: string }

/** How long an overdue request that is suspended waits for a worker to stop what it has begun. */
const STOP_WITHIN_MS = 180_000

/** The fields of a request that a worker needs to run it. */
export const LOADED = 'head body approved approvals begun suspension promotions outcome details'

export interface Started {
  stack: string
  fence: number
  attempt: number
  retryCounts: Partial<Record<RetryReason, number>>
  /** How long it was in its queue, unless an attempt has begun since it joined that. */
  waitedMs?: number
  /** It is a look at a suspended request, and no new attempt. */
  isWake: boolean
  /** It is not first in its queue. */
  hasPassed: boolean
  /** Those of LOADED that it has. */
  stored: Record<string, string>
  /** How much its caller has in Redis. */
  usedBytes: number
}

// Starts an attempt or a look and takes the lease, if the request is the head of the queue and due, and nobody holds it.
// Keys: stackQueue, stack, lease, fence, deadlines, usage, and those of JOBS. Arguments: attempt, leaseMs, runMs. Result: Started, or false.
export const BEGIN = script<Started | false>(`${REQUEST_FUNCTIONS}${USAGE}${BRIEFS}${JOBS}
local stack, caller = unpack(call('HMGET', request, 'stack', 'caller'))
local due = stack and runnableHead(stack)
-- One that has been suspended needs a worker to stop what it has begun.
if not due or due.id ~= a.id or due.delay > 0 or (isOverdue() and call('HEXISTS', request, 'suspension') == 0) then
  leaveReady(a.id)
  return false
end
local fence = takeLease({ stack = stack }, a.leaseMs)
leaveReady(a.id)
dropIdleMarker(queueOf(due))
local started = { stack = stack, fence = fence, attempt = due.attempts, isWake = due.suspended ~= false }
started.hasPassed = call('LINDEX', key.stackQueue(stack), 0) ~= a.id
call('HDEL', request, 'suspended', 'woken')
if not started.isWake then
  if due.status ~= 'queued' then countRetry('died') end
  if call('HSETNX', request, 'started', 1) == 1 then
    setDeadline(a.runMs)
    started.waitedMs = now() - (tonumber(call('HGET', request, 'joinedAt')) or now())
  end
  append('history', a.attempt)
  call('HSETNX', request, 'stackNonce', nonceOf(key.stack(stack)))
  if due.status ~= 'awaiting_promotion' then announce('running') end
  started.attempt = call('HINCRBY', request, 'attempts', 1)
end
started.retryCounts = retryCounts()
started.stored = {}
local loaded = { '${LOADED.replaceAll(' ', "', '")}' }
for at, value in ipairs(call('HMGET', request, unpack(loaded))) do started.stored[loaded[at]] = value or nil end
started.usedBytes = usageOf(caller or '')
return started
`)

// Extends the lease.
// Keys: lease, request, deadlines. Arguments: id, lease, leaseMs. Result: why the run has to stop, or false.
export const RENEW = fencedScript<'cancelled' | 'overdue' | false>(`${REQUEST_FUNCTIONS}
renewLease(a.lease, a.leaseMs)
return call('HEXISTS', request, 'cancel') == 1 and 'cancelled' or isOverdue() and 'overdue'
`)

// A full Redis lets a script go on once it has written. These two first delete the lease, so an attempt can always end.

// Ends an attempt without a result. The request stays first in its queue, and is due again after a pause.
// Keys: lease, stackQueue. Arguments: lease, reason, pauseMs, cause, explanation. Result: runnable.
export const REQUEUE = fencedScript<QueueHead | false>(`${REQUEST_FUNCTIONS}
releaseLease(a.lease)
countRetry(a.reason)
call('HSET', request, 'retryAt', whole(now() + a.pauseMs), 'cause', a.cause)
call('RPUSH', key.events(a.id), a.explanation)
announce('queued')
return runnableHead(a.lease.stack)
`)

// Gives a request a final status, or sets it aside for approval, with its audit entry and outgoing message. A worker
// proves its right with `a.lease`; anyone else names the status and attempts that they saw in `a.from`.
// Keys: lease, stack, stackQueue, stackQueues, deadlines, awaiting, held, open, metrics, delivery, outbox, idempotency,
// expendable, and those of REFERENCES. Arguments: lease or from, stack, status, fields, dropsBody, keptMs, expiresAt,
// delivery, messages, counted. Result: runnable and dueTasks, or the status that refused it.
export const COMPLETE = script<Changed>(`${REQUEST_FUNCTIONS}${REFERENCES}${COUNT_REQUEST}${BRIEFS}
local function noteExpendable(keptMs)
  local caller, action, series, once, nonce = unpack(call('HMGET', request, 'caller', 'action', 'series', 'idempotency', 'stackNonce'))
  -- An earlier request of its series, and a state or revision that it has stored, may still look for it.
  if not caller or series or (action == 'apply' and nonce ~= nonceOf(key.stack(a.stack))) then return end
  -- Sent again after a later change, an apply would no longer be idle.
  if action == 'apply' and once then keptMs = math.max(keptMs, call('PTTL', key.idempotency(once))) end
  call('HSET', request, 'expendableAt', whole(now() + keptMs))
  call('ZADD', key.expendable(caller), whole(now() + keptMs), a.id)
end
if a.lease then
  if not holds(a.lease) then return 'lease_lost' end
  releaseLease(a.lease)
else
  local seen = call('HMGET', request, 'status', 'attempts')
  if a.from.unlessSuspended and call('HEXISTS', request, 'suspension') == 1 then return { refused = 'running' } end
  if hasWorker(a.id, a.stack, seen[1]) or seen[1] ~= a.from.status or tonumber(seen[2]) ~= a.from.attempts then return { refused = seen[1] } end
end
call('HDEL', request, 'deadline', 'started', 'setbacks', 'retryAt', 'cause', 'held', 'joinedAt')
if call('HDEL', request, 'checkAfter') == 1 then call('ZADD', key.checksDue(call('HGET', request, 'target')), now(), a.stack) end
call('HDEL', request, 'suspension', 'suspended', 'lookedAt', 'woken', 'promotions')
call('HDEL', key.watched, a.id)
for _, name in ipairs(a.counted) do call('HINCRBYFLOAT', key.metrics, name, 1) end
call('ZREM', key.held, a.id)
leaveReady(a.id)
-- Approvals are for one plan. Those that still hold come back with the fields.
if a.expiresAt then call('HDEL', request, 'approved', 'approvals', 'decision') end
for field, value in pairs(a.fields) do call('HSET', request, field, value) end
call('ZREM', key.deadlines, a.id)
if a.expiresAt then
  call('HSET', request, 'deadline', whole(a.expiresAt))
  call('ZADD', key.awaiting, a.expiresAt, a.id)
else
  call('ZREM', key.awaiting, a.id)
  local caller = call('HGET', request, 'caller')
  if caller and call('HINCRBY', key.open, caller, -1) <= 0 then call('HDEL', key.open, caller) end
end
leave(a.stack)
send(a.delivery, a.messages)
announce(a.status)
if a.dropsBody then
  call('HDEL', request, 'body')
  setReference(a.id, 'body', nil)
end
if a.keptMs then noteExpendable(a.keptMs) end
countRequest()
return { runnable = runnableHead(a.stack), dueTasks = dueTasks() }
`)

// Stores a request's approvals, if its plan and its other approvals are still those that were read. With `a.isEnough`,
// it goes back to the tail of its queue.
// Keys: awaiting, events, requestsOf, stackQueue, stackQueues, deadlines. Arguments: stack, plan, attempts, seen, approvals,
// approvalEvent, isEnough, decision, queuedMs. Result: runnable and dueTasks, or the refusal.
export const APPROVE = script<Changed & { raced?: true }>(`${REQUEST_FUNCTIONS}
local seen = call('HMGET', request, 'status', 'attempts', 'approvals')
if seen[1] ~= 'awaiting_approval' then return { refused = seen[1] } end
local later = successor(a.stack)
if later then return { successor = later } end
if tonumber(seen[2]) ~= a.attempts or seen[3] ~= (a.seen or false) then return { raced = true } end
call('HSET', request, 'approvals', a.approvals)
call('RPUSH', key.events(a.id), a.approvalEvent)
if not a.isEnough then
  call('RPUSH', key.audit, a.audit)
  scheduleWatchers(a.id, now())
  return { dueTasks = dueTasks() }
end
call('HSET', request, 'approved', a.plan, 'decision', a.decision)
call('HDEL', request, 'begun')
call('ZREM', key.awaiting, a.id)
announce('queued')
return { runnable = join(a.stack), dueTasks = dueTasks() }
`)

// Takes a frozen or scheduled request out of its queue, so that others get past it. With `a.plan`, it is held to that
// plan as if it had been approved.
// Keys: lease, stackQueue, stackQueues, held, deadlines, usage. Arguments: lease, reason, expiresAt, fields, plan, cause,
// explanation. Result: runnable.
export const HOLD = fencedScript<QueueHead | false>(`${REQUEST_FUNCTIONS}${USAGE}${COUNT_REQUEST}
releaseLease(a.lease)
leave(a.lease.stack)
call('HDEL', request, 'started', 'retryAt', 'setbacks')
call('HSET', request, 'held', a.reason, 'cause', a.cause)
for field, value in pairs(a.fields) do call('HSET', request, field, value) end
if a.plan then call('HSETNX', request, 'approved', a.plan) end
call('ZADD', key.held, call('ZSCORE', key.requests, a.id), a.id)
if call('HEXISTS', request, 'cancel') == 0 then waitUntil(a.expiresAt) end
call('RPUSH', key.events(a.id), a.explanation)
announce('queued')
countRequest()
return runnableHead(a.lease.stack)
`)

export interface Parked {
  id: string
  stack: string
  target: string
  status: Status
  /** For a scheduled one: when its window opens, in ms. */
  opensAt?: number
  move?: { to: string }
}

// The requests in `a.indexes`; with `a.before`, only those of its stack, and of `a.series`, that came before it.
// Keys: the indexes, request, requests. Arguments: indexes, before, stack, series. Result: the requests, or false.
export const PARKED = script<Parked[] | false>(`
local found, last = {}, a.before and tonumber(call('ZSCORE', key.requests, a.before))
for _, index in ipairs(a.indexes) do
  for _, id in ipairs(call('ZRANGE', index, 0, -1)) do
    local is = call('HMGET', key.request(id), 'stack', 'target', 'status', 'series', 'held', 'notBefore', 'movesTo')
    if is[1] and (not a.series or is[4] == a.series) and (not last or (is[1] == a.stack and tonumber(call('ZSCORE', key.requests, id)) < last)) then
      table.insert(found, { id = id, stack = is[1], target = is[2], status = is[3], opensAt = is[5] == 'scheduled' and tonumber(is[6]) or nil, move = is[7] and { to = is[7] } or nil })
    end
  end
end
return #found > 0 and found
`)

// Puts a held request back in its queue, unless it is past its deadline.
// Keys: held, request, requestsOf, stackQueue, stackQueues, deadlines. Arguments: id, stack, queuedMs. Result:
// runnable, or the later request that supersedes it.
export const RESUME = script<Changed>(`${REQUEST_FUNCTIONS}
if not call('ZSCORE', key.held, a.id) or isOverdue() then return { runnable = false } end
local later = successor(a.stack)
if later then return { successor = later } end
call('ZREM', key.held, a.id)
call('HDEL', request, 'held', 'cause')
return { runnable = join(a.stack) }
`)

// Keys: request. Arguments: lease, id, sealed. Result: none.
export const NOTE_BEGUN = fencedScript<false>(`
if a.sealed then call('HSET', key.request(a.id), 'begun', a.sealed) else call('HDEL', key.request(a.id), 'begun') end
`)

// Asks the worker that runs a request, or looks at it next, to stop. It is overdue from now on, in case none does.
// Keys: request, deadlines, audit. Arguments: id, stack, decision, audit, runningEvent. Result: runnable, or false if it
// is neither running nor suspended.
export const ASK_TO_CANCEL = script<Changed | false>(`${REQUEST_FUNCTIONS}
if call('HGET', request, 'status') ~= 'running' and call('HEXISTS', request, 'suspension') == 0 then return false end
call('HSET', request, 'cancel', 1, 'decision', a.decision)
call('ZADD', key.deadlines, 'LT', now(), a.id)
if call('HEXISTS', request, 'suspension') == 1 then
  call('HSET', request, 'deadline', whole(call('ZSCORE', key.deadlines, a.id) + ${STOP_WITHIN_MS}))
end
call('RPUSH', key.audit, a.audit)
leavePromotion()
return { runnable = wake(a.id, 0) and runnableHead(a.stack) }
`)

// The head of every stack queue that no worker holds.
// Keys: stackQueue, stackQueues, lease, request. Arguments: none. Result: the heads, or false.
export const RUNNABLE_HEADS = script<QueueHead[] | false>(`${QUEUE_HEAD}
local heads = {}
for _, stack in ipairs(call('SMEMBERS', key.stackQueues)) do
  local due = runnableHead(stack)
  if due then table.insert(heads, due) end
end
return #heads > 0 and heads
`)

// Requests that are past their deadline and that no worker holds; a worker ends its own. One that has been
// suspended is made due instead, unless no worker has come for it.
// Keys: deadlines, awaiting, request, lease. Arguments: none. Result: up to 500 of each index, or false.
export const OVERDUE = script<Overdue[] | false>(`${QUEUE_HEAD}
local found = {}
for _, index in ipairs({ key.deadlines, key.awaiting }) do
  for _, id in ipairs(call('ZRANGEBYSCORE', index, 0, now(), 'LIMIT', 0, 500)) do
    local is = call('HMGET', key.request(id), 'status', 'attempts', 'cancel', 'started', 'stack', 'notAfter', 'begun', 'lookedAt')
    if is[8] and tonumber(call('ZSCORE', index, id)) > now() - ${STOP_WITHIN_MS} then wake(id, 0)
    elseif is[1] and not hasWorker(id, is[5], is[1]) then
      local isLate = not is[7] and (tonumber(is[6]) or math.huge) <= now()
      table.insert(found, { id = id, isLate = isLate, status = is[1], attempts = tonumber(is[2]), cancelled = is[3] ~= false, started = is[4] ~= false })
    end
  end
end
return #found > 0 and found
`)
