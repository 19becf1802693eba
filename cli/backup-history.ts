import type { AuditEntry } from '../core/model/record.ts'
import { hasCode, messageOf, StackhandError } from '../core/util/errors.ts'
import { hasAuditLine } from '../store/audit.ts'
import { allLines } from '../store/audit-pages.ts'
import type { Row } from '../store/maintenance/snapshot.ts'
import { type Database, readVersioned } from '../store/redis/database.ts'
import { KEYS } from '../store/redis/keys.ts'
import { openBackup, peekBackup } from './backup-file.ts'

/** Fails if `file` is a backup whose audit log this Redis does not continue, as after Redis was lost or went back. */
export async function refuseToLoseHistory(file: string, db: Database): Promise<void> {
  const existing = await peekBackup(file)
  if (!existing) return
  const refuse = (why: string): never => {
    throw new StackhandError('conflict', `${file} is not replaced, because ${why}, or move it away and run this again`)
  }
  const backup = await openBackup(file, db.keyring).catch(async (error) => {
    if (hasCode(error, 'wrong_key') && (await hasRotatedSince(existing.createdAt ?? '', db))) return undefined
    return refuse(`it may hold history that this Redis lacks, and cannot be read (${messageOf(error)}). Mend that`)
  })
  if (backup && !(await continues(backup.batches, db)))
    refuse('this Redis does not continue its audit log, and so is another or an older one. Restore it')
}

async function continues(batches: AsyncIterable<Row[]>, db: Database): Promise<boolean> {
  let entries = 0
  let last: string | undefined
  for await (const rows of batches) {
    for (const [, key, ...values] of rows) {
      if (key === KEYS.auditDropped) entries += Number(values[0])
      if (key === KEYS.audit) [entries, last] = [entries + values.length, values.at(-1)]
    }
  }
  if (last !== undefined && (await hasAuditLine(db, last, entries - 1))) return true
  // Pruning may have taken all that the backup has.
  return Number(await db.redis.get(KEYS.auditDropped)) >= entries
}

/** Whether this Redis was there at that time, and has had its key rotated since. */
async function hasRotatedSince(time: string, db: Database): Promise<boolean> {
  let [wasThere, hasRotated] = [false, false]
  for await (const lines of allLines(db)) {
    const entries = lines.map(([, line]) => readVersioned<AuditEntry>(line, KEYS.audit))
    wasThere ||= entries.some(({ at }) => at <= time)
    hasRotated ||= entries.some(({ event, at }) => event === 'key.rotated' && at >= time)
    if (wasThere && hasRotated) return true
  }
  return false
}
