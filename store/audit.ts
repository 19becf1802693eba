import type { AuditEntry, Page } from '../core/model/record.ts'
import { mapTexts } from '../core/util/json.ts'
import { AUDIT_INDEX, updateAuditIndex } from './audit-index.ts'
import { readVersioned, StorePart, script, versioned } from './redis/database.ts'
import { KEYS } from './redis/keys.ts'

/** Lines with their positions, newest first. */
type Batch = { lines: [position: string, line: string][] | false; isOldest: boolean }

// A position counts the entries that have been pruned too, so that pruning does not shift a reader's page.
// Keys: audit, auditDropped. Arguments: limit, after. Result: a Batch.
const PAGE = script<Batch>(`
local dropped = tonumber(call('GET', key.auditDropped)) or 0
local length = call('LLEN', key.audit)
local last = math.min(length, a.after and tonumber(a.after) - dropped or length)
local first = math.max(0, last - a.limit)
local read, lines = last > 0 and call('LRANGE', key.audit, first, last - 1) or {}, {}
for at = #read, 1, -1 do table.insert(lines, { whole(dropped + first + at - 1), read[at] }) end
return { lines = #lines > 0 and lines, isOldest = first == 0 }
`)

// Keys: audit, auditDropped, auditObjects. Arguments: object, limit, after. Result: a Batch.
const PAGE_ABOUT = script<Batch>(`${AUDIT_INDEX}
local dropped, lines = tonumber(call('GET', key.auditDropped)) or 0, {}
local newest = a.after and memberOf(a.object, tonumber(a.after)) or a.object .. '\\0\\255'
local members = call('ZREVRANGEBYLEX', key.auditObjects, '(' .. newest, '[' .. memberOf(a.object, dropped), 'LIMIT', 0, a.limit)
for _, member in ipairs(members) do
  local position = tonumber(member:sub(-15))
  local line = call('LINDEX', key.audit, whole(position - dropped))
  if line then table.insert(lines, { whole(position), line }) end
end
return { lines = #lines > 0 and lines, isOldest = #members < a.limit }
`)

const BATCH = 500
/** A filter that matches little gives a short page with a `next`, rather than reading everything. */
const MOST_SCANNED = 10_000

export function auditLine(entry: Omit<AuditEntry, 'at'>): string {
  // Scripts decode these lines, and Lua refuses half a surrogate pair.
  return versioned({ at: new Date().toISOString(), ...(mapTexts(entry, (text) => text.toWellFormed()) as object) })
}

export class Audit extends StorePart {
  async add(entry: Omit<AuditEntry, 'at'>): Promise<void> {
    await this.db.redis.rpush(KEYS.audit, auditLine(entry))
  }

  /** Newest first. With `object`, it reads only the entries that name it. */
  async list(
    limit: number,
    after?: string,
    wanted: (entry: AuditEntry) => boolean = () => true,
    object?: string,
  ): Promise<Page<AuditEntry>> {
    if (object !== undefined) await updateAuditIndex(this.db)
    const [page, size] = object === undefined ? [PAGE, BATCH] : [PAGE_ABOUT, Math.min(BATCH, Math.max(limit + 1, 20))]
    const items: AuditEntry[] = []
    let next = after
    for (let scanned = 0; scanned < MOST_SCANNED; scanned += size) {
      const { lines, isOldest } = await this.db.run(page, { limit: size, after: next, object })
      for (const [position, line] of lines || []) {
        const entry = readVersioned<AuditEntry>(line, KEYS.audit)
        if (wanted(entry) && items.length === limit) return { items, next: next ?? null }
        if (wanted(entry)) items.push(entry)
        next = position
      }
      if (isOldest) return { items, next: null }
    }
    return { items, next: next ?? null }
  }
}
