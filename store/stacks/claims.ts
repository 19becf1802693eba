import { fencedScript, type Lease, readVersioned, StorePart, script, versioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'

export interface Holder {
  id: string
  name: string
}

export interface Clash {
  /** The position of the wanted key in the list that was given. */
  index: number
  holder: Holder
}

/** An object that a stack let go of without deleting it. `mark` changes if someone makes the object anew. */
export interface LeftBehind {
  stack: Holder
  owner: string
  mark: string
  at: string
}

/** By the key of the object's claim. */
export type LeftObjects = Record<string, LeftBehind>

/** A claim as `claimNames` has it: the last step of its key, which is the object's name, and then the key. */
const BY_NAME = `
local function byName(claim) return (claim:match('^.*\\31(.*)$') or claim) .. '\\31' .. claim end
`

/**
 * Gives a text that changes when the claims have changed in any way but through the scripts here, as when keys are
 * deleted or put back by hand, and then makes their indexes again. For that the scripts note, beside the comparisons
 * that rest on the claims, how many there are and which came last. No stack can have the name of such a field.
 */
export const CLAIMS_EPOCH = `${BY_NAME}
local function claimsEpoch()
  local epoch, count, last = unpack(call('HMGET', key.compared, ':epoch', ':count', ':last'))
  local size = call('HLEN', key.claims)
  local hasLast = not last or (call('HEXISTS', key.claims, last) == 1 and call('ZSCORE', key.claimOrder, last))
  local isIndexed = call('ZCARD', key.claimOrder) == size and call('ZCARD', key.claimNames) == size
  if epoch and hasLast and tonumber(count) == size and isIndexed then return epoch end
  -- A full Redis lets a script go on once it has deleted.
  call('DEL', key.compared, key.claimOrder, key.claimNames)
  local all = call('HGETALL', key.claims)
  for at = 1, #all, 2 do
    call('ZADD', key.claimOrder, 0, all[at])
    call('ZADD', key.claimNames, 0, byName(all[at]))
    call('SADD', key.claimsOf(cjson.decode(all[at + 1]).id), all[at])
  end
  epoch = table.concat(call('TIME'), '.')
  call('HSET', key.compared, ':epoch', epoch, ':count', size)
  return epoch
end
`

const SHARED = `${BY_NAME}
local function other(claim)
  local holder = call('HGET', key.claims, claim)
  holder = holder and cjson.decode(holder)
  return holder and holder.id ~= a.id and { id = holder.id, name = holder.name }
end
-- Each claim that covers a key sorts before it, so a few steps back through the order find them all.
local function addCovering(near, wanted)
  local bound = wanted
  while #bound > 0 do
    local before = call('ZREVRANGEBYLEX', key.claimOrder, '[' .. bound, '-', 'LIMIT', 0, 1)[1]
    if not before then return end
    local shared = 0
    while shared < #before and string.byte(before, shared + 1) == string.byte(bound, shared + 1) do shared = shared + 1 end
    if shared == #before then
      table.insert(near, before)
      shared = shared - 1
    end
    bound = string.sub(bound, 1, shared)
  end
end
local function clash()
  for index, wanted in ipairs(a.keys) do
    local near = call('ZRANGEBYLEX', key.claimOrder, '[' .. wanted, '(' .. wanted .. '\\255')
    addCovering(near, wanted)
    for _, claim in ipairs(near) do
      local holder = other(claim)
      if holder then return { index = index - 1, holder = holder } end
    end
  end
end
local function take(claim)
  if call('HSET', key.claims, claim, a.holder) == 1 then
    call('HINCRBY', key.compared, ':count', 1)
    call('HSET', key.compared, ':last', claim)
  end
  call('ZADD', key.claimOrder, 0, claim)
  call('ZADD', key.claimNames, 0, byName(claim))
  call('SADD', key.claimsOf(a.id), claim)
end
local function drop(claim)
  call('SREM', key.claimsOf(a.id), claim)
  if other(claim) then return end
  call('ZREM', key.claimOrder, claim)
  call('ZREM', key.claimNames, byName(claim))
  if call('HDEL', key.claims, claim) == 1 then call('HINCRBY', key.compared, ':count', -1) end
  if call('HGET', key.compared, ':last') == claim then call('HDEL', key.compared, ':last') end
end
`

// Keys: claims, claimOrder. Arguments: id, keys. Result: the first clash with another stack, or false.
const FIND_CLASH = script<Clash | false>(`${SHARED} return clash()`)

// Takes every key or none, and notes in the journal what is about to be written.
// Keys: claims, claimOrder, claimNames, claimsOf, compared, journal. Arguments: lease, id, holder, keys, name, sealed. Result: a
// clash, or false.
const TAKE = fencedScript<Clash | false>(`${SHARED}
local found = clash()
if found then return found end
for _, claim in ipairs(a.keys) do take(claim) end
call('HSET', key.journal(a.id), a.name, a.sealed)
`)

// Makes a stack's claims equal to `a.keys` and empties its journal, once its state has been published.
// Keys: claims, claimOrder, claimNames, claimsOf, compared, leftBehind, journal. Arguments: lease, id, holder, keys. Result: none.
const RECONCILE = fencedScript<false>(`${SHARED}
local wanted = {}
for _, claim in ipairs(a.keys) do wanted[claim] = true end
for _, claim in ipairs(call('SMEMBERS', key.claimsOf(a.id))) do
  if not wanted[claim] then drop(claim) elseif call('HEXISTS', key.claims, claim) == 1 then wanted[claim] = nil end
end
for claim in pairs(wanted) do if not other(claim) then take(claim) end end
for _, claim in ipairs(a.keys) do call('HDEL', key.leftBehind, claim) end
call('DEL', key.journal(a.id))
`)

// Keys: claims, claimOrder, claimNames, claimsOf, compared. Arguments: lease, id, holder, keys. Result: none.
const ADD = fencedScript<false>(`${SHARED}
for _, claim in ipairs(a.keys) do if not other(claim) then take(claim) end end
`)

// Gives a stack those of `a.keys` that the stack `a.from` holds, or nobody, so that none is free in between.
// Keys: claims, claimOrder, claimNames, claimsOf, compared. Arguments: lease, from, id, holder, keys. Result: none.
const TRANSFER = fencedScript<false>(`${SHARED}
for _, claim in ipairs(a.keys) do
  local holder = other(claim)
  call('SREM', key.claimsOf(a.from), claim)
  if not holder or holder.id == a.from then take(claim) end
end
`)

// Stores each note, unless there is a later one for its object.
// Keys: leftBehind. Arguments: lease, left as [claim, time, note]. Result: none.
const LEAVE = fencedScript<false>(`
for _, left in ipairs(a.left) do
  local stored = call('HGET', key.leftBehind, left[1])
  if not stored or (cjson.decode(stored).at or '') <= left[2] then call('HSET', key.leftBehind, left[1], left[3]) end
end
`)

// Keys: journal. Arguments: lease, id, name. Result: none.
const DROP_NOTE = fencedScript<false>(`call('HDEL', key.journal(a.id), a.name)`)

/** Which stack holds which object, and each stack's journal of writes that its published state may not show yet. */
export class Claims extends StorePart {
  async findClash(stack: Holder, keys: string[]): Promise<Clash | undefined> {
    return (await this.db.run(FIND_CLASH, { id: stack.id, keys })) || undefined
  }

  async take(lease: Lease, stack: Holder, keys: string[], name: string, note: object): Promise<Clash | undefined> {
    const sealed = this.db.seal(note, KEYS.journal(stack.id))
    return (await this.db.run(TAKE, { lease, ...holding(stack), keys, name, sealed })) || undefined
  }

  async reconcile(lease: Lease, stack: Holder, keys: string[]): Promise<void> {
    await this.db.run(RECONCILE, { lease, ...holding(stack), keys })
  }

  /** Takes those of `keys` that no other stack has, and keeps the stack's other claims and its journal. */
  async add(lease: Lease, stack: Holder, keys: string[]): Promise<void> {
    await this.db.run(ADD, { lease, ...holding(stack), keys })
  }

  /** `lease` is that of the stack which gives them up. */
  async transfer(lease: Lease, from: Holder, to: Holder, keys: string[]): Promise<void> {
    await this.db.run(TRANSFER, { lease, from: from.id, ...holding(to), keys })
  }

  async isAnyFree(keys: string[]): Promise<boolean> {
    return keys.length > 0 && (await this.db.redis.hmget(KEYS.claims, ...keys)).includes(null)
  }

  keysOf({ id }: Holder): Promise<string[]> {
    return this.db.redis.smembers(KEYS.claimsOf(id))
  }

  async dropNote(lease: Lease, { id }: Holder, name: string): Promise<void> {
    await this.db.run(DROP_NOTE, { lease, id, name })
  }

  async journal<Note>({ id }: Holder): Promise<Note[]> {
    return (await this.db.redis.hvals(KEYS.journal(id))).map((sealed) => this.db.open(sealed, KEYS.journal(id)))
  }

  async leave(lease: Lease, objects: LeftObjects = {}): Promise<void> {
    const left = Object.entries(objects).map(([key, note]) => [key, note.at, versioned(note)])
    if (left.length > 0) await this.db.run(LEAVE, { lease, left })
  }

  /** Those of `keys` that a stack of this name was the last to let go of, if there are any. */
  async leftBy(stack: string, keys: string[]): Promise<LeftObjects | undefined> {
    const notes = await Promise.all(keys.map(async (key) => [key, await this.leftBehind(key)] as const))
    const own = notes.filter((one): one is [string, LeftBehind] => one[1]?.stack.name === stack)
    return own.length > 0 ? Object.fromEntries(own) : undefined
  }

  async leftBehind(key: string): Promise<LeftBehind | undefined> {
    const stored = await this.db.redis.hget(KEYS.leftBehind, key)
    return stored ? readVersioned(stored, KEYS.leftBehind) : undefined
  }
}

function holding({ id, name }: Holder): { id: string; holder: string } {
  return { id, holder: versioned({ id, name }) }
}
