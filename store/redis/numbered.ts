import type { Page } from '../../core/model/record.ts'
import type { Database } from './database.ts'

/** Without `limit`, all that come after `after`. */
export interface PageWanted {
  limit?: number
  after?: string
}

/** The fields of a hash of numbered entries, highest first. */
export async function pageOfNumbers(db: Database, key: string, { limit, after }: PageWanted): Promise<Page<number>> {
  const all = (await db.redis.hkeys(key)).map(Number).sort((a, b) => b - a)
  const rest = all.filter((number) => after === undefined || number < Number(after))
  const items = rest.slice(0, limit)
  return { items, next: items.length < rest.length ? String(items.at(-1)) : null }
}
