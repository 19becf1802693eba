import { StackhandError } from '../../core/util/errors.ts'
import { type Database, script } from '../redis/database.ts'

// A stack that does not exist yet is reserved by the earliest apply of it that is still open. Nothing is stored for
// that, so a reservation cannot outlive its request.

/** Defines `setOwner(stack, owner)`. Without an owner, it takes the stack out of both indexes. */
export const SET_OWNER = `
local function setOwner(stack, owner)
  local before = call('HGET', key.owners, stack)
  if before and before ~= owner then call('ZREM', key.owned, before .. '\\0' .. stack) end
  if not owner then return call('HDEL', key.owners, stack) end
  call('HSET', key.owners, stack, owner)
  call('ZADD', key.owned, 0, owner .. '\\0' .. stack)
end
`

export const RESERVATIONS = `
local function isStack(name) return call('HEXISTS', key.owners, name) == 1 end
local function reservation(stack)
  if call('EXISTS', key.requestsOf(stack)) == 0 or isStack(stack) then return false end
  local first
  local function consider(id, isAside)
    local is = call('HMGET', key.request(id), 'action', 'caller')
    if is[1] ~= 'apply' then return false end
    local place = tonumber(call('ZSCORE', key.requests, id))
    if not first or place < first.place then first = { caller = is[2], place = place, isAside = isAside } end
    return true
  end
  for _, index in ipairs({ key.awaiting, key.held }) do
    for _, id in ipairs(call('ZRANGE', index, 0, -1)) do
      if call('ZSCORE', key.requestsOf(stack), id) then consider(id, true) end
    end
  end
  for at = 0, call('LLEN', key.stackQueue(stack)) - 1 do
    if consider(call('LINDEX', key.stackQueue(stack), at), false) then break end
  end
  return first
end
local function ownedBy(caller)
  -- Format 1 lacks this index.
  if call('ZCARD', key.owned) ~= call('HLEN', key.owners) then
    call('DEL', key.owned)
    local all = call('HGETALL', key.owners)
    for at = 1, #all, 2 do call('ZADD', key.owned, 0, all[at + 1] .. '\\0' .. all[at]) end
  end
  return call('ZLEXCOUNT', key.owned, '[' .. caller .. '\\0', '(' .. caller .. '\\1')
end
-- Whether one more stack, of this name, is more than the caller may own, with those that it has reserved.
local function isTooMany(caller, stack, most)
  if isStack(stack) then return false end
  local count = ownedBy(caller)
  if count + (tonumber(call('HGET', key.open, caller)) or 0) < most then return false end
  local counted = { [stack] = true }
  for _, index in ipairs({ key.deadlines, key.awaiting }) do
    for _, id in ipairs(call('ZRANGE', index, 0, -1)) do
      local is = call('HMGET', key.request(id), 'action', 'caller', 'stack')
      if is[1] == 'apply' and is[2] == caller and not counted[is[3]] and not isStack(is[3]) then
        counted[is[3]] = true
        count = count + 1
      end
    end
  end
  return count >= most
end
`

// Keys: owners, stackQueue, awaiting, held, request. Arguments: id, stack, caller. Result: whether another was first.
const IS_TAKEN = script<boolean>(`${RESERVATIONS}
local first = reservation(a.stack)
return first and first.caller ~= a.caller and first.place < tonumber(call('ZSCORE', key.requests, a.id)) or false
`)

// Keys: owners, owned, open, deadlines, awaiting, request. Arguments: caller, stack, most. Result: as isTooMany.
const IS_TOO_MANY = script<boolean>(`${RESERVATIONS} return isTooMany(a.caller, a.stack, a.most)`)

/** For a request that was queued behind someone else's first apply, which has stepped aside since. */
export async function refuseIfReserved(db: Database, id: string, stack: string, caller: string): Promise<void> {
  if (await db.run(IS_TAKEN, { id, stack, caller })) throw nameReserved(stack)
}

export function isTooMany(db: Database, stack: string, caller: string, most: number): Promise<boolean> {
  return db.run(IS_TOO_MANY, { stack, caller, most })
}

export function nameReserved(stack: string): StackhandError {
  const message = `the name "${stack}" is taken: someone else has asked for such a stack, and that request is still open`
  return new StackhandError('name_taken', `${message}; pick another`)
}

export function tooManyStacks(owner: string, most: number | undefined): StackhandError {
  const message = `"${owner}" may own ${most} stacks, and has that many or has asked for them (maxStacks)`
  return new StackhandError('forbidden', `${message}; destroy one first`)
}
