import { RECORD_OVERHEAD, REFERENCES } from '../chunks/usage.ts'
import { script } from '../redis/database.ts'
import { JOBS } from '../redis/jobs.ts'
import { FORMAT } from '../redis/keys.ts'
import type { QueueHead } from '../redis/queues.ts'
import { COUNT_IN_WINDOW } from '../redis/rates.ts'
import { TURNS } from '../redis/turns.ts'
import { RESERVATIONS } from '../stacks/reservations.ts'
import { JOINING, QUEUE_HEAD } from './queue-head.ts'
import { WAITING_FUNCTIONS, type WhyWaiting } from './waiting-functions.ts'

interface Refused {
  earlier?: string
  full?: true
  taken?: true
  tooMany?: true
  /** How much its caller has in Redis, if that is too much. */
  usedBytes?: number
}

interface Accepted {
  /** It is the head of its queue, and has been given its job. */
  hasJob?: boolean
  /** Another request of its queue that needs a job now. */
  runnable?: QueueHead | false
  deadline?: string
  waiting?: WhyWaiting
}

const HOUR_MS = 3_600_000

// Stores a request with its place in the queue and its job, unless its idempotency key was seen before, its caller has too
// many requests, bytes or stacks, or someone else has reserved the name. Nobody knows its ID yet, so nobody is told.
// Keys: request, events, audit, idempotency, open, sequence, requests, requestsOf, stackQueue, stackQueues, deadlines,
// ready, turns, workers, rate, and those of REFERENCES and of BullMQ. Arguments: id, stack, target, caller, fields,
// reference, idempotency, naming, mostOpen, storage, queuedMs, alarm, syncLease. Texts: the record's head and body, its
// first event and its audit entry. Result: Accepted, or Refused.
export const SUBMIT = script<Accepted & Refused>(`
${QUEUE_HEAD}${JOINING}${RESERVATIONS}${TURNS}${JOBS}${WAITING_FUNCTIONS}${REFERENCES}${COUNT_IN_WINDOW}
local request, head, body, event, audit = key.request(a.id), unpack(ARGV, 2)
-- A client sends a command again when the connection broke before the reply.
if call('EXISTS', request) == 1 then return { runnable = false } end
if a.syncLease and not holds(a.syncLease) then return 'lease_lost' end
local earlier = a.idempotency and call('GET', key.idempotency(a.idempotency.key))
if earlier then return { earlier = earlier } end
if (tonumber(call('HGET', key.open, a.caller)) or 0) >= a.mostOpen then return { full = true } end
local first = a.naming and reservation(a.stack)
if first and first.caller ~= a.caller and (first.isAside or not a.naming.mayFollow) then return { taken = true } end
if a.naming and a.naming.mostStacks and isTooMany(a.caller, a.stack, a.naming.mostStacks) then return { tooMany = true } end
local usedBytes = a.storage and usageOf(a.caller)
if usedBytes and usedBytes >= a.storage.mostBytes then
  local isSpared = a.storage.spare > 0 and countInWindow('spare:' .. a.stack .. ':' .. a.caller, ${HOUR_MS}) <= a.storage.spare
  if not isSpared then return { usedBytes = usedBytes } end
end

local place, deadline = whole(call('INCR', key.sequence)), whole(deadlineInQueue(a.fields.notBefore, a.fields.notAfter))
local fields, bytes = a.idempotency and { 'idempotency', a.idempotency.key } or {}, #head + #body + #audit + ${RECORD_OVERHEAD}
for field, value in pairs(a.fields) do
  table.insert(fields, field)
  table.insert(fields, value)
end
call('HSET', request, 'v', '${FORMAT}', 'status', 'queued', 'attempts', '0', 'stack', a.stack, 'target', a.target, 'caller', a.caller,
  'head', head, 'body', body, 'bytes', whole(bytes), 'otherBytes', whole(#audit), 'deadline', deadline, 'joinedAt', whole(now()), unpack(fields))
charge(a.caller, bytes)
if a.reference then setReference(a.id, 'body', a.reference) end
if a.idempotency then call('SET', key.idempotency(a.idempotency.key), a.idempotency.value, 'PX', a.idempotency.ms) end
call('HINCRBY', key.open, a.caller, '1')
call('ZADD', key.requests, place, a.id)
call('ZADD', key.requestsOf(a.stack), place, a.id)
call('ZADD', key.deadlines, deadline, a.id)
call('RPUSH', key.events(a.id), event)
call('RPUSH', key.audit, audit)
if a.alarm then call('RPUSH', key.audit, a.alarm) end

local isCheck = a.fields.check ~= nil
local due = enter(a.stack, a.id, { id = a.id, target = a.target, delay = 0, onlyChecks = isCheck })
local hasJob = due and due.id == a.id
if hasJob then
  local queue = queueOf(due)
  addJob(queue, a.id, takeTurn(queue, a.id, a.caller))
end
return { hasJob = hasJob, runnable = not hasJob and due, deadline = deadline, waiting = whyWaiting(a, due or queueHead(a.stack)) }
`)
