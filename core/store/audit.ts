import type { AuditEntry, Page } from '../record.ts'
import { type Database, readVersioned, script, versioned } from './database.ts'
import { KEYS } from './keys.ts'

/** A position counts the entries that have been pruned too, so that pruning does not shift a reader's page. */
const PAGE = script<{ lines: string[] | false; next: number | false }>(`
local dropped = tonumber(call('GET', key.auditDropped)) or 0
local last = a.after and tonumber(a.after) - dropped or call('LLEN', key.audit)
local first = math.max(0, last - a.limit)
local lines = last > 0 and call('LRANGE', key.audit, first, last - 1) or {}
return { lines = #lines > 0 and lines, next = first > 0 and first + dropped }
`)

export function auditLine(entry: Omit<AuditEntry, 'at'>): string {
  return versioned({ at: new Date().toISOString(), ...entry })
}

export class Audit {
  private readonly db: Database

  constructor(db: Database) {
    this.db = db
  }

  async add(entry: Omit<AuditEntry, 'at'>): Promise<void> {
    await this.db.redis.rpush(KEYS.audit, auditLine(entry))
  }

  /** Newest first. */
  async list(limit: number, after?: string): Promise<Page<AuditEntry>> {
    const { lines, next } = await this.db.run(PAGE, { limit, after })
    const items = (lines || []).reverse().map((line) => readVersioned<AuditEntry>(line, KEYS.audit))
    return { items, next: next ? String(next) : null }
  }
}
