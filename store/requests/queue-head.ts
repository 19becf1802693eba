import { READY } from '../redis/turns.ts'

/** A suspended request gets no job until its look is this near, since an event usually comes first. */
const JOB_AHEAD_MS = 2000

// The head of a queue is the request to run next. That is the first, unless it is suspended: then it is a suspended one
// that is due for a look, or else the first that gets past all those before it.
export const QUEUE_HEAD = `${READY}
-- With 'length', only the first so many count.
local function onlyChecks(stack, length)
  for place, id in ipairs(call('LRANGE', key.stackQueue(stack), 0, math.min(length or 21, 21) - 1)) do
    if place > 20 or call('HEXISTS', key.request(id), 'check') == 0 then return false end
  end
  return true
end
local function isSetAgain(earlier, later)
  if not earlier then return false end
  local names = {}
  for _, name in ipairs(cjson.decode(later)) do names[name] = true end
  for _, name in ipairs(cjson.decode(earlier)) do if not names[name] then return false end end
  return true
end
local function getsPast(one, holders)
  for _, holder in ipairs(holders) do
    local supersedes = one.passes == 'promotion' and holder.status == 'awaiting_promotion' and (not one.sets or isSetAgain(holder.sets, one.sets))
    if one.passes ~= 'always' and not supersedes then return false end
  end
  return true
end
local function queueHead(stack)
  local soonest, holders = false, {}
  for place = 0, call('LLEN', key.stackQueue(stack)) - 1 do
    local id = call('LINDEX', key.stackQueue(stack), place)
    local is = call('HMGET', key.request(id), 'target', 'attempts', 'retryAt', 'wakes', 'suspended', 'status', 'passes', 'sets')
    local delay = math.max(0, (tonumber(is[3]) or 0) - now())
    local one = { id = id, target = is[1], attempts = tonumber(is[2]), delay = delay, wakes = tonumber(is[4]), suspended = is[5], status = is[6], passes = is[7], sets = is[8] }
    local mayRun = one.suspended or getsPast(one, holders)
    if mayRun and (not soonest or delay < soonest.delay) then soonest = one end
    if mayRun and (delay == 0 or not one.suspended) then break end
    if one.suspended == 'holds' then table.insert(holders, one) end
  end
  if soonest then soonest.onlyChecks = onlyChecks(stack) end
  return soonest
end
local function runnableHead(stack)
  local head = call('EXISTS', key.lease(stack)) == 0 and queueHead(stack)
  return head and not (head.suspended and head.delay > ${JOB_AHEAD_MS}) and head
end
-- Makes a request that has been suspended due, at most so soon after its last look. Says whether it needs a new job.
local function wake(id, gapMs)
  local suspended, lookedAt, retryAt = unpack(call('HMGET', key.request(id), 'suspended', 'lookedAt', 'retryAt'))
  if not lookedAt then return false end
  if not suspended then call('HSET', key.request(id), 'woken', 1) end
  local at = math.max(now(), tonumber(lookedAt) + gapMs)
  if (not suspended and gapMs > 0) or at >= (tonumber(retryAt) or 0) then return false end
  call('HSET', key.request(id), 'retryAt', whole(at))
  return call('HINCRBY', key.request(id), 'wakes', 1)
end
-- Whether a worker has the request now, given that it has this status.
local function hasWorker(id, stack, status)
  local isBegun = status == 'running' or status == 'awaiting_promotion'
  return isBegun and call('EXISTS', key.lease(stack)) == 1 and call('HEXISTS', key.request(id), 'suspended') == 0
end
`

// They go after QUEUE_HEAD. Keys: stackQueue, stackQueues, lease, request. Arguments: queuedMs.
export const JOINING = `
local function deadlineInQueue(notBefore, notAfter)
  return math.min(math.max(now(), tonumber(notBefore) or 0) + a.queuedMs, tonumber(notAfter) or math.huge)
end
-- Gives the head of the queue, if it needs a job now. 'asHead' spares reading a request that is known.
local function enter(stack, id, asHead)
  call('SADD', key.stackQueues, stack)
  local length = call('RPUSH', key.stackQueue(stack), id)
  if length == 1 and asHead then return call('EXISTS', key.lease(stack)) == 0 and asHead end
  local mayPass = length > 1 and call('HEXISTS', key.request(call('LINDEX', key.stackQueue(stack), 0)), 'suspended') == 1
  -- A check that a change comes to wait for is given a job among the changes too.
  return (length == 1 or mayPass or (onlyChecks(stack, length - 1) and not onlyChecks(stack))) and runnableHead(stack)
end
`
