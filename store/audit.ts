import type { AuditEntry, Page } from '../core/model/record.ts'
import { mapTexts, sameJson } from '../core/util/json.ts'
import { AUDIT_INDEX, updateAuditIndex } from './audit-index.ts'
import { type Database, readVersioned, StorePart, script, versioned } from './redis/database.ts'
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

// Keys: audit, auditDropped. Arguments: lines, as a Batch has them. Result: none.
const REWRITE = script<false>(`
local dropped = tonumber(call('GET', key.auditDropped)) or 0
for _, one in ipairs(a.lines) do
  local index = tonumber(one[1]) - dropped
  if index >= 0 then call('LSET', key.audit, whole(index), one[2]) end
end
`)

/** A reason is anyone's text, so it is stored encrypted. */
type StoredEntry = Omit<AuditEntry, 'reason'> & { sealedReason?: string }

export function auditLineWithReason({ keyring }: Database, { reason, ...entry }: Omit<AuditEntry, 'at'>): string {
  return auditLine({ ...entry, sealedReason: reason ? keyring.seal(reason, KEYS.audit) : undefined })
}

export function auditLine(entry: Omit<StoredEntry, 'at'> & { reason?: never }): string {
  // Scripts decode these lines, and Lua refuses half a surrogate pair.
  return versioned({ at: new Date().toISOString(), ...(mapTexts(entry, (text) => text.toWellFormed()) as object) })
}

export class Audit extends StorePart {
  async add(entry: Omit<AuditEntry, 'at'>): Promise<void> {
    await this.db.redis.rpush(KEYS.audit, auditLineWithReason(this.db, entry))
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
        const { sealedReason, ...plain } = readVersioned<StoredEntry>(line, KEYS.audit)
        // Alerts on breaking the glass read its reason from `detail`.
        const field = plain.event === 'request.break_glass' ? 'detail' : 'reason'
        const entry: AuditEntry = sealedReason
          ? { ...plain, [field]: this.db.keyring.open(sealedReason, KEYS.audit) }
          : plain
        if (wanted(entry) && items.length === limit) return { items, next: next ?? null }
        if (wanted(entry)) items.push(entry)
        next = position
      }
      if (isOldest) return { items, next: null }
    }
    return { items, next: next ?? null }
  }
}

/** Seals again the reasons that another key has sealed, and counts them. Positions keep it right beside pruning. */
export async function resealAudit(db: Database): Promise<number> {
  const { keyring } = db
  for (let [after, count]: [string | undefined, number] = [undefined, 0]; ; ) {
    const batch: Batch = await db.run(PAGE, { limit: BATCH, after })
    const lines = (batch.lines || []).flatMap(([position, line]) => {
      const { sealedReason: old }: StoredEntry = JSON.parse(line)
      if (!old || keyring.hasSealed(old)) return []
      return [[position, line.replace(old, keyring.seal(keyring.open(old, KEYS.audit), KEYS.audit))]]
    })
    if (lines.length > 0) await db.run(REWRITE, { lines })
    count += lines.length
    if (batch.isOldest || !batch.lines) return count
    after = batch.lines.at(-1)?.[0]
  }
}

/** Whether the log has this line, whichever key has sealed its reason since. */
export async function hasAuditLine({ redis }: Database, line: string, position: number): Promise<boolean> {
  if ((await redis.lpos(KEYS.audit, line, 'RANK', -1)) !== null) return true
  const now = await redis.lindex(KEYS.audit, position - Number(await redis.get(KEYS.auditDropped)))
  const unsealed = (text: string): unknown => ({ ...JSON.parse(text), sealedReason: undefined })
  return now !== null && sameJson(unsealed(now), unsealed(line))
}
