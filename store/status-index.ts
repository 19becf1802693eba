import { FINAL_STATUSES } from '../core/model/record.ts'
import { type Database, script } from './redis/database.ts'

// Most requests have succeeded, so a search for any other status would look through nearly all of them. Each other final
// status has an index, and the open requests are in those of their deadlines.

const BATCH = 1000

const INDEXED = FINAL_STATUSES.filter((status) => status !== 'succeeded')

/** Defines `indexStatus(id, status)`, for a request that gets a status. */
export const STATUS_INDEX = `
local hasIndex = { ${INDEXED.map((status) => `${status} = true`).join(', ')} }
local function indexStatus(id, status)
  local place = hasIndex[status] and call('ZSCORE', key.requests, id)
  if place then call('ZADD', key.requestsEnded(status), place, id) end
end
`

/**
 * Defines `candidates(index, from, most, status, isOpen)`. It gives the IDs and places of up to `most` requests of an
 * index from a place on, newest first, and may leave out those that cannot have the status or be open.
 */
export const CANDIDATES = `${STATUS_INDEX}
local function openRequests(index, from)
  local open, flat, before = {}, {}, tonumber(from:match('%d+')) or math.huge
  for _, id in ipairs(call('ZUNION', 2, key.deadlines, key.awaiting)) do
    local place = tonumber(call('ZSCORE', index, id))
    if place and place < before then table.insert(open, { id, place }) end
  end
  table.sort(open, function(one, other) return one[2] > other[2] end)
  for at, one in ipairs(open) do flat[2 * at - 1], flat[2 * at] = one[1], whole(one[2]) end
  return flat
end
local function candidates(index, from, most, status, isOpen)
  if index == key.requests then
    isOpen = isOpen or (status and status ~= 'succeeded' and not hasIndex[status])
    if isOpen and call('ZCARD', key.deadlines) + call('ZCARD', key.awaiting) < most then return openRequests(index, from) end
    if status and hasIndex[status] and call('EXISTS', key.requestsIndexed) == 1 then index = key.requestsEnded(status) end
  end
  return call('ZREVRANGEBYSCORE', index, from, '-inf', 'WITHSCORES', 'LIMIT', 0, most)
end
`

// Indexes the requests after a place, unless the indexes are complete.
// Keys: requests, request, requestsEnded, requestsIndexed. Arguments: after. Result: the place to go on from, or false.
const INDEX = script<string | false>(`${STATUS_INDEX}
if call('EXISTS', key.requestsIndexed) == 1 then return false end
local flat = call('ZRANGEBYSCORE', key.requests, '(' .. a.after, '+inf', 'WITHSCORES', 'LIMIT', 0, ${BATCH})
for at = 1, #flat, 2 do indexStatus(flat[at], call('HGET', key.request(flat[at]), 'status')) end
if #flat == ${BATCH * 2} then return flat[#flat] end
call('SET', key.requestsIndexed, 1)
`)

/** Adds the requests of format 1, or of a backup. Until it has, a search does without these indexes. */
export async function completeStatusIndex(db: Database): Promise<void> {
  for (let after: string | false = '0'; after; ) after = await db.run(INDEX, { after })
}
