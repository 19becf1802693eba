import type { Retention } from '../../core/config/limits.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { AUDIT_INDEX, MOST_MEMBERS } from '../audit-index.ts'
import { REFERENCES } from '../chunks/usage.ts'
import { type Database, script, timeOfId } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'

const BATCH = 200

/** A large request refers to a thousand chunks, so one script forgets only a few. */
export const RECORDS_AT_ONCE = 25

// Each script only deletes, or deletes first, so that it can make room in a Redis that is full.

// Defines `forget(kind, index, id, before)`. It forgets a request or a rollout that has ended, before a time if one is given,
// and has no callback still to send. It says whether it did.
// Keys: request or rollout, events, delivery, outbox, their index, requestsOf, requestsEnded, expendable, and those of REFERENCES.
export const FORGET = `${REFERENCES}
local function forget(kind, index, id, before)
  local is = call('HMGET', key[kind](id), 'stack', 'finishedAt', 'deliveries', 'caller', 'bytes', 'status')
  if not is[2] or (before and is[2] >= before) then return false end
  local keys = { key[kind](id), key.events(id) }
  -- A large message to a notify route is in the request's chunks, under its own ID.
  local named = (is[3] or '') .. ' ' .. table.concat(call('HKEYS', key.references(id)), ' ')
  for delivery in string.gmatch(named, 'msg_%S+') do
    if call('ZSCORE', key.outbox, delivery) then return false end
    table.insert(keys, key.delivery(delivery))
  end
  call('DEL', unpack(keys))
  dropReferences(id)
  if is[5] then charge(is[4], -tonumber(is[5])) end
  call('ZREM', index, id)
  if is[4] then call('ZREM', key.expendable(is[4]), id) end
  if is[6] then call('ZREM', key.requestsEnded(is[6]), id) end
  if is[1] then call('ZREM', key.requestsOf(is[1]), id) end
  return true
end
`

// Keys: those of FORGET. Arguments: kind, index, ids, before. Result: none.
const FORGET_RECORDS = script<false>(`${FORGET}
for _, id in ipairs(a.ids) do forget(a.kind, a.index, id, a.before) end
`)

// Keys: audit, auditDropped, auditObjects. Arguments: before, most. Result: whether there may be more.
const TRIM_AUDIT = script<boolean>(`${AUDIT_INDEX}
local removed = 0
for _ = 1, a.most do
  local oldest = call('LINDEX', key.audit, 0)
  oldest = oldest and cjson.decode(oldest)
  if not oldest or oldest.at >= a.before then return false end
  call('LPOP', key.audit)
  local position = call('INCR', key.auditDropped) - 1
  for _, object in ipairs(oldest.objects or {}) do removed = removed + call('ZREM', key.auditObjects, memberOf(object, position)) end
  if removed >= ${MOST_MEMBERS} then break end
end
return true
`)

// Keys: leftBehind. Arguments: fields, before. Result: none.
const FORGET_LEFT_BEHIND = script<false>(`
for _, field in ipairs(a.fields) do
  local left = call('HGET', key.leftBehind, field)
  if left and (cjson.decode(left).at or a.before) < a.before then call('HDEL', key.leftBehind, field) end
end
`)

/** Removes what is older than `retention` allows, in steps that are each short for Redis. */
export async function prune(db: Database, retention: Retention): Promise<void> {
  const cutOff = (period: string): Date => new Date(Math.max(0, Date.now() - milliseconds(period)))
  await pruneRecords(db, 'request', cutOff(retention.requests))
  await pruneRecords(db, 'rollout', cutOff(retention.requests))
  for (let more = true; more; ) {
    more = await db.run(TRIM_AUDIT, { before: cutOff(retention.audit), most: BATCH })
  }
  for await (const flat of db.redis.hscanStream(KEYS.leftBehind, { count: BATCH })) {
    const fields = (flat as string[]).filter((_, at) => at % 2 === 0)
    await db.run(FORGET_LEFT_BEHIND, { fields, before: cutOff(retention.leftBehind) })
  }
}

async function pruneRecords(db: Database, kind: 'request' | 'rollout', before: Date): Promise<void> {
  const index = KEYS[`${kind}s`]
  for (let after = '-inf'; ; ) {
    const flat = await db.redis.zrangebyscore(index, after, '+inf', 'WITHSCORES', 'LIMIT', 0, RECORDS_AT_ONCE)
    const ids = flat.filter((id, at) => at % 2 === 0 && timeOfId(id) < before.getTime())
    if (ids.length === 0) return
    await db.run(FORGET_RECORDS, { kind, index, ids, before })
    after = `(${flat.at(-1)}`
  }
}
