import type { EarlyPruning } from '../../core/lifecycle/storage.ts'
import { type Database, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { FORGET, RECORDS_AT_ONCE } from './prune.ts'

const DAY_MS = 86_400_000

// Forgets a caller's expendable requests with their idempotency keys, until it has little enough.
// Keys: expendable, requests, idempotency, rate, and those of FORGET. Arguments: caller, kept, and an EarlyPruning.
// Result: how many it forgot, how many of the first have to be kept, and whether to go on.
const MAKE_ROOM = script<{ pruned: number; kept: number; hasMore: boolean }>(`${FORGET}
local spent, result = key.rate('pruned:' .. a.caller), { pruned = 0, kept = a.kept, hasMore = false }
local ids = call('ZRANGEBYSCORE', key.expendable(a.caller), 0, whole(now()), 'LIMIT', a.kept, ${RECORDS_AT_ONCE})
for _, id in ipairs(ids) do
  if usageOf(a.caller) <= a.downToBytes or (tonumber(call('GET', spent)) or 0) >= a.auditBytesPerDay then return result end
  local auditBytes, once = unpack(call('HMGET', key.request(id), 'otherBytes', 'idempotency'))
  if forget('request', key.requests, id) then
    -- The key may have expired, and stand for a later request by now.
    if once and (call('GET', key.idempotency(once)) or ''):find(id, 1, true) then call('DEL', key.idempotency(once)) end
    call('SET', spent, 0, 'PX', ${DAY_MS}, 'NX')
    call('INCRBY', spent, auditBytes)
    result.pruned = result.pruned + 1
  else result.kept = result.kept + 1 end
end
result.hasMore = #ids == ${RECORDS_AT_ONCE}
return result
`)

/** Prunes early what has changed nothing, for each caller who nears `limits.storage`. Says how many requests of whom. */
export async function makeRoom(db: Database, pruning: EarlyPruning): Promise<Map<string, number>> {
  const counts = new Map<string, number>()
  for (const [caller, bytes] of Object.entries(await db.redis.hgetall(KEYS.usage))) {
    for (let step = { pruned: 0, kept: 0, hasMore: Number(bytes) > pruning.downToBytes }; step.hasMore; ) {
      step = await db.run(MAKE_ROOM, { caller, kept: step.kept, ...pruning })
      if (step.pruned > 0) counts.set(caller, (counts.get(caller) ?? 0) + step.pruned)
    }
  }
  return counts
}
