import type { AuditEntry, Page } from '../record.ts'
import { type Database, readVersioned, versioned } from './database.ts'
import { KEYS } from './keys.ts'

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
    const end = after === undefined ? await this.db.redis.llen(KEYS.audit) : Number(after)
    const start = Math.max(0, end - limit)
    const lines = end > 0 ? await this.db.redis.lrange(KEYS.audit, start, end - 1) : []
    const items = lines.reverse().map((line) => readVersioned<AuditEntry>(line, KEYS.audit))
    return { items, next: start > 0 ? String(start) : null }
  }
}
