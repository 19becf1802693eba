import { type Database, script } from './redis/database.ts'

// The index of the audit log by object. It follows the log rather than being written with it, so it needs no backup.

/** How many members one script adds or removes before it lets Redis do something else. */
export const MOST_MEMBERS = 5000

/** An entry names every object of its change, so lines are read a few at a time, and only so many bytes by one script. */
export const [LINES_AT_ONCE, MOST_BYTES] = [25, 250_000]

export const AUDIT_INDEX = `
local function memberOf(object, position) return object .. '\\0' .. string.format('%015.0f', position) end
`

// Indexes the next entries of the log.
// Keys: audit, auditDropped, auditIndexed, auditObjects. Arguments: none. Result: whether there may be more.
const INDEX = script<boolean>(`${AUDIT_INDEX}
local dropped, length = tonumber(call('GET', key.auditDropped)) or 0, call('LLEN', key.audit)
local position, added = math.max(dropped, tonumber(call('GET', key.auditIndexed)) or 0), 0
if position == dropped + length then return false end
-- The log has been cut short by hand.
if position > dropped + length then return call('DEL', key.auditIndexed, key.auditObjects) > 0 end
local last, bytes = math.min(position + 500, dropped + length), 0
while position < last and added < ${MOST_MEMBERS} and bytes < ${MOST_BYTES} do
  for _, line in ipairs(call('LRANGE', key.audit, position - dropped, position - dropped + ${LINES_AT_ONCE - 1})) do
    for _, object in ipairs(line:find('"objects":', 1, true) and cjson.decode(line).objects or {}) do
      added = added + call('ZADD', key.auditObjects, 0, memberOf(object, position))
    end
    position, bytes = position + 1, bytes + #line
    if added >= ${MOST_MEMBERS} then break end
  end
end
call('SET', key.auditIndexed, whole(position))
return position < dropped + length
`)

export async function updateAuditIndex(db: Database): Promise<void> {
  for (let more = true; more; ) more = await db.run(INDEX, {})
}
