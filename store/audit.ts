import type { AuditEntry, Page } from '../core/model/record.ts'
import type { Log } from '../core/telemetry/log.ts'
import { sameJson, wellFormedJson } from '../core/util/json.ts'
import { updateAuditIndex } from './audit-index.ts'
import { type AuditPrefilter, allLines, readBatch } from './audit-pages.ts'
import { type Database, readVersioned, StorePart, script } from './redis/database.ts'
import { FORMAT, KEYS } from './redis/keys.ts'
import { COUNT_IN_WINDOW } from './redis/rates.ts'

/** A filter that matches little gives a short page with a `next`, rather than reading everything. */
const MOST_SCANNED = 10_000

/** How many of one caller's refusals in an hour each get an entry. */
const MOST_DENIALS = 100

// Keys: rate. Arguments: by. Result: which of the caller's refusals in this hour it is.
const COUNT_DENIAL = script<number>(`${COUNT_IN_WINDOW} return countInWindow('denied:' .. a.by, 3600000)`)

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
  return wellFormedJson({ v: FORMAT, at: new Date().toISOString(), ...entry })
}

export class Audit extends StorePart<{ log: Log }> {
  async add(entry: Omit<AuditEntry, 'at'>): Promise<void> {
    await this.db.redis.rpush(KEYS.audit, auditLineWithReason(this.db, entry))
  }

  /** Anyone can cause these without end, so a flood gets an entry only each time that it doubles. The rest are logged. */
  async addDenial(denial: Omit<AuditEntry, 'at' | 'event'> & { detail: string }): Promise<void> {
    const count = await this.db.run(COUNT_DENIAL, { by: denial.by })
    const entry = { ...denial, event: 'access.denied', detail: denial.detail.slice(0, 500) }
    if (count < MOST_DENIALS) return this.add(entry)
    if (!Number.isInteger(Math.log2(count / MOST_DENIALS))) return this.uses.log('warn', 'access denied', entry)
    const note = `refusal ${count} of this hour; the next in the audit log is ${2 * count}`
    await this.add({ ...entry, detail: `${entry.detail} (${note})` })
  }

  /** Newest first. */
  async list(
    limit: number,
    after?: string,
    wanted: (entry: AuditEntry) => boolean = () => true,
    prefilter: AuditPrefilter = {},
  ): Promise<Page<AuditEntry>> {
    if (prefilter.object !== undefined) await updateAuditIndex(this.db)
    const items: AuditEntry[] = []
    let next = after
    for (let [scanned, refused] = [0, 0]; scanned < MOST_SCANNED; ) {
      // The more the prefilter lets through in vain, the more is asked for at once.
      const batch = await readBatch(this.db, limit + 1 - items.length + refused, next, prefilter)
      for (const [position, line] of batch.lines || []) {
        const { sealedReason, ...plain } = readVersioned<StoredEntry>(line, KEYS.audit)
        // Alerts on breaking the glass read its reason from `detail`.
        const field = plain.event === 'request.break_glass' ? 'detail' : 'reason'
        const entry: AuditEntry = sealedReason
          ? { ...plain, [field]: this.db.keyring.open(sealedReason, KEYS.audit) }
          : plain
        if (wanted(entry) && items.length === limit) return { items, next: next ?? null }
        if (wanted(entry)) items.push(entry)
        else refused++
        next = position
      }
      if (!batch.next) return { items, next: null }
      ;[next, scanned] = [batch.next, scanned + batch.scanned]
    }
    return { items, next: next ?? null }
  }
}

/** Seals again the reasons that another key has sealed, and counts them. Positions keep it right beside pruning. */
export async function resealAudit(db: Database): Promise<number> {
  const { keyring } = db
  let count = 0
  for await (const batch of allLines(db)) {
    const lines = batch.flatMap(([position, line]) => {
      const { sealedReason: old }: StoredEntry = JSON.parse(line)
      if (!old || keyring.hasSealed(old)) return []
      return [[position, line.replace(old, keyring.seal(keyring.open(old, KEYS.audit), KEYS.audit))]]
    })
    if (lines.length > 0) await db.run(REWRITE, { lines })
    count += lines.length
  }
  return count
}

/** Whether the log has this line, whichever key has sealed its reason since. */
export async function hasAuditLine({ redis }: Database, line: string, position: number): Promise<boolean> {
  if ((await redis.lpos(KEYS.audit, line, 'RANK', -1)) !== null) return true
  const now = await redis.lindex(KEYS.audit, position - Number(await redis.get(KEYS.auditDropped)))
  const unsealed = (text: string): unknown => ({ ...JSON.parse(text), sealedReason: undefined })
  return now !== null && sameJson(unsealed(now), unsealed(line))
}
