import { unique } from '../../core/util/json.ts'
import { type Database, script } from '../redis/database.ts'
import { CLAIMS_EPOCH } from './claims.ts'

/** `setAliases` takes a JSON list of the names, other than those in its claims, by which a stack's objects are found. */
export const SET_ALIASES = `
local function setAliases(stack, list)
  local before = call('HGET', key.stackAliases, stack) or '[]'
  if before == list then return end
  for _, alias in ipairs(cjson.decode(before)) do call('ZREM', key.aliases, alias .. '\\0' .. stack) end
  for _, alias in ipairs(cjson.decode(list)) do call('ZADD', key.aliases, 0, alias .. '\\0' .. stack) end
  if list == '[]' then call('HDEL', key.stackAliases, stack) else call('HSET', key.stackAliases, stack, list) end
end
`

// The stacks that claim an object of this name or a prefix of it, or have the name as an alias.
// Keys: claims, claimNames, aliases, and those of claimsEpoch. Arguments: name. Result: the stacks, or false.
const HOLDERS = script<string[] | false>(`${CLAIMS_EPOCH}
claimsEpoch()
local stacks, exact = {}, a.name .. '\\0'
local function after(index, start)
  local members = call('ZRANGEBYLEX', index, '[' .. start, '(' .. start .. '\\255')
  for at, member in ipairs(members) do members[at] = member:sub(#start + 1) end
  return ipairs(members)
end
for length = 1, #exact do
  for _, claim in after(key.claimNames, exact:sub(1, length) .. '\\31') do
    local holder = call('HGET', key.claims, claim)
    if holder then table.insert(stacks, cjson.decode(holder).name) end
  end
end
for _, stack in after(key.aliases, exact) do table.insert(stacks, stack) end
return #stacks > 0 and stacks
`)

export async function stacksWithObject(db: Database, name: string): Promise<string[]> {
  return unique((await db.run(HOLDERS, { name })) || [])
}
