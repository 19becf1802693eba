import { script } from './database.ts'
import { changeQueue, checkQueue } from './queue-names.ts'

// Callers take turns in each queue of jobs, in rounds. A request goes into the round after its caller's last one, or
// into the round that is being served if that is later. The round is its job's priority, and BullMQ keeps the order
// within one. `ready` holds the same order, so that a request can be told how many are ahead of it.

/** BullMQ's lowest priority. Rounds start again at 1 whenever nothing waits. */
export const LAST_ROUND = 2 ** 21 - 1

export const READY = `
local function readyQueues(target) return { key.ready('${changeQueue('')}' .. target), key.ready('${checkQueue('')}' .. target) } end
local function leaveReady(id)
  for _, ready in ipairs(readyQueues(call('HGET', key.request(id), 'target') or '')) do call('ZREM', ready, id) end
end
local function placeInReady(id, target)
  local changes, checks = unpack(readyQueues(target))
  return call('ZRANK', changes, id) or call('ZRANK', checks, id) or nil
end
`

// Gives a request its place among those that wait for a free worker, and returns its round.
export const TURNS = `
local PER_ROUND = 2 ^ 32
local function roundOf(score) return score and math.floor(tonumber(score) / PER_ROUND) end
local function takeTurn(queue, id, caller)
  local ready, turns = key.ready(queue), key.turns(queue)
  local current = roundOf(call('ZRANGE', ready, '0', '0', 'WITHSCORES')[2])
  if not current then call('DEL', turns) end
  local round = current or 1
  local last = cjson.decode(call('HGET', turns, caller) or 'false')
  if last then
    -- Requests that were cancelled took no turn, so they do not put their caller back by more than one.
    local used = call('ZSCORE', ready, last.id) and last.round or math.min(last.round, round)
    round = math.min(math.max(round, used + 1), ${LAST_ROUND - 1})
  end
  call('HSET', turns, caller, cjson.encode({ id = id, round = round }))
  call('ZADD', ready, whole(round * PER_ROUND + call('HINCRBY', turns, '', '1') % PER_ROUND), id)
  return round
end
`

// Keys: ready, turns, request. Arguments: queue, id, attempts. Result: its round, or false if it has begun or ended.
export const TAKE_TURN = script<number | false>(`${TURNS}
local caller, attempts, finishedAt = unpack(call('HMGET', key.request(a.id), 'caller', 'attempts', 'finishedAt'))
if finishedAt or tonumber(attempts) ~= a.attempts then return false end
return roundOf(call('ZSCORE', key.ready(a.queue), a.id)) or takeTurn(a.queue, a.id, caller)
`)
