import { AUDIT_INDEX, LINES_AT_ONCE, MOST_BYTES } from './audit-index.ts'
import { type Database, script } from './redis/database.ts'
import { MAY_HAVE, needleIn } from './redis/needles.ts'

// A position counts the entries that have been pruned too, so that pruning does not shift a reader's page.

/** What can be told about an entry without decoding it. */
export interface AuditPrefilter {
  /** Only the entries that name this object are read. */
  object?: string
  /** Texts or globs that each match has in its plain fields. */
  parts?: (string | undefined)[]
  /** One that it has there, or in its reason. */
  text?: string
  /** In ms. */
  since?: number
  until?: number
}

export interface Batch {
  /** Newest first. */
  lines: [position: string, line: string][] | false
  scanned: number
  /** The position to go on from, unless it has reached the oldest entry. */
  next: string | false
}

/** How many entries one script looks at. */
export const BATCH = 500

const LATEST_ISO_TIME = Date.UTC(9999, 11, 31)

// `take` looks at one line, and says whether the batch is full.
const TAKE = `${MAY_HAVE}
local dropped, lines, scanned, bytes = tonumber(call('GET', key.auditDropped)) or 0, {}, 0, 0
local function passes(line)
  local at = (a.since or a.before) and line:match('"at":"([^"]+)"')
  if at and ((a.since and at < a.since) or (a.before and at >= a.before)) then return false end
  for _, needle in ipairs(a.needles) do if not mayHave(line, needle) then return false end end
  return mayHave(line, a.text) or line:find('"sealedReason":', 1, true)
end
local function take(position, line)
  if passes(line) then table.insert(lines, { whole(position), line }) end
  scanned, bytes = scanned + 1, bytes + #line
  return #lines == a.most or scanned == ${BATCH} or bytes >= ${MOST_BYTES}
end
local function batch(position) return { lines = #lines > 0 and lines, scanned = scanned, next = position and whole(position) } end
`

// Keys: audit, auditDropped. Arguments: most, after, needles, text, since, before. Result: a Batch.
const PAGE = script<Batch>(`${TAKE}
local length = call('LLEN', key.audit)
local last = math.min(length, a.after and tonumber(a.after) - dropped or length)
while last > 0 do
  local first = math.max(0, last - math.min(a.most + scanned, ${LINES_AT_ONCE}))
  local read = call('LRANGE', key.audit, first, last - 1)
  for index = last - 1, first, -1 do
    if take(dropped + index, read[index - first + 1]) then return batch(index > 0 and dropped + index) end
  end
  last = first
end
return batch(false)
`)

// Keys: audit, auditDropped, auditObjects. Arguments: object, and those of PAGE. Result: a Batch.
const PAGE_ABOUT = script<Batch>(`${AUDIT_INDEX}${TAKE}
local newest = a.after and memberOf(a.object, tonumber(a.after)) or a.object .. '\\0\\255'
local members = call('ZREVRANGEBYLEX', key.auditObjects, '(' .. newest, '[' .. memberOf(a.object, dropped), 'LIMIT', 0, ${BATCH})
local position
for _, member in ipairs(members) do
  position = tonumber(member:sub(-15))
  local line = call('LINDEX', key.audit, whole(position - dropped))
  if line and take(position, line) then return batch(position) end
end
return batch(#members == ${BATCH} and position)
`)

/** Up to `most` lines before a position that pass the prefilter. */
export function readBatch(
  db: Database,
  most: number,
  after: string | undefined,
  { object, parts = [], text, since, until }: AuditPrefilter = {},
): Promise<Batch> {
  const iso = (ms: number | undefined) => (ms && ms > 0 && ms < LATEST_ISO_TIME ? new Date(ms) : undefined)
  const needles = parts.flatMap((part) => needleIn(part) ?? [])
  const wanted = { object, needles, text: needleIn(text), since: iso(since), before: iso(until) }
  return db.run(object === undefined ? PAGE : PAGE_ABOUT, { most, after, ...wanted })
}

/** The whole log, newest first, in steps that are each short for Redis. */
export async function* allLines(db: Database): AsyncGenerator<[position: string, line: string][]> {
  for (let after: string | false | undefined; after !== false; ) {
    const batch: Batch = await readBatch(db, BATCH, after)
    yield batch.lines || []
    after = batch.next
  }
}
