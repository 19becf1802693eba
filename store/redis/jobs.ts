// What scripts do in BullMQ's own keys, to save calls. Its version is pinned for this, and a test holds them to its ways.
import { changeQueue, checkQueue, QUEUE_PREFIX } from './queue-names.ts'
import { JOB_CLEAN_UP, jobIdOf } from './queues.ts'

const OPTIONS = JSON.stringify({ ...JOB_CLEAN_UP, attempts: 0, delay: 0 }).slice(1, -1)

export const JOBS = `
local function queueOf(head) return (head.onlyChecks and '${checkQueue('')}' or '${changeQueue('')}') .. head.target end
-- Stores the first job of a new request as Queue.add would, but without the queue's events, to which nothing listens.
local function addJob(queue, id, round)
  local at, jobId, priority = '${QUEUE_PREFIX}:' .. queue .. ':', id .. '${jobIdOf({ id: '', attempts: 0 })}', whole(round)
  local opts = '{${OPTIONS},"jobId":"' .. jobId .. '","priority":' .. priority .. '}'
  call('HSET', at .. jobId, 'name', queue, 'data', '{"id":"' .. id .. '"}', 'opts', opts, 'timestamp', whole(now()), 'delay', '0', 'priority', priority)
  call('ZADD', at .. 'prioritized', whole(round * 2 ^ 32 + call('INCR', at .. 'pc') % 2 ^ 32), jobId)
  call('ZADD', at .. 'marker', '0', '0')
end
-- A worker that takes a job leaves a marker for the next one, and would itself wake for that in vain.
local function dropIdleMarker(queue)
  local at = '${QUEUE_PREFIX}:' .. queue .. ':'
  if call('EXISTS', at .. 'wait', at .. 'prioritized') == 0 then call('ZREM', at .. 'marker', '0') end
end
`
