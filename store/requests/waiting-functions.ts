import type { Waiting } from '../../core/model/record.ts'

export type WhyWaiting = Omit<Waiting, 'message'> | false

// They go after QUEUE_HEAD. Keys: workers, stackQueue, lease, ready.
export const WAITING_FUNCTIONS = `
-- The workers that are alive, the IDs of those that are gone, and the targets that have a worker.
local function workers()
  local alive, gone, served = {}, {}, {}
  local stored = call('HGETALL', key.workers)
  for at = 1, #stored, 2 do
    local member = cjson.decode(stored[at + 1])
    if member.expires > now() then
      table.insert(alive, member)
      for _, target in ipairs(member.targets) do served[target] = true end
    else table.insert(gone, stored[at]) end
  end
  return alive, gone, served
end
-- 'one' has the request's id, stack and target, and whether it is running. 'first' is the head of its queue.
local function whyWaiting(one, first)
  local _, _, served = workers()
  local isFirst = first and first.id == one.id
  if one.running and call('HEXISTS', key.request(one.id), 'suspension') == 1 then
    return { reason = served[one.target] and 'not_ready' or 'no_worker' }
  end
  if not first or (isFirst and one.running and not runnableHead(one.stack)) then return false end
  if not served[one.target] then return { reason = 'no_worker' } end
  if not isFirst then
    local ahead = call('LPOS', key.stackQueue(one.stack), one.id)
    return ahead and { reason = 'stack_busy', ahead = ahead, heldBy = first.id }
  end
  if first.delay > 0 then return { reason = 'retry' } end
  return { reason = 'next', ahead = placeInReady(one.id, one.target) or 0 }
end
`
