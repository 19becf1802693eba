import type { Page, Status } from '../core/model/record.ts'
import type { Action } from '../core/model/request.ts'
import { type Database, script } from './redis/database.ts'
import { KEYS } from './redis/keys.ts'
import { CANDIDATES } from './status-index.ts'

// Opening a sealed record is what takes time, so each search first rules out what it can by the plain indexes.
// One that matches little gives a short page with a `next`, rather than reading everything.

export const BATCH = 2000
const OPENED_AT_ONCE = 250
const MOST_SCANNED = 50_000
const MOST_OPENED = 5000

/** The next keys that may match, each with the `after` that would go on behind it. */
export type Scan = (after: string | undefined, most: number) => Promise<{ found: [string, string][]; next?: string }>

/** What can be told about a request without opening it. */
export interface RequestPrefilter {
  /** Part of the ID, or of the stack's or the requester's name. */
  text?: string
  stack?: string
  status?: Status
  action?: Action
  requester?: string
  /** Only those that have not ended. */
  open?: boolean
  /** With false, no plans. */
  plans?: boolean
  mayMatch?(stack: string, owner: string, requester: string): boolean
  /** Only those that this caller has sent, or whose stack was theirs. */
  person?: string
  /** Ends the search at the first request that was sent before this time, in ms. */
  since?: number
}

type Scanned = [id: string, place: string, stack: string, owner: string | false, requester: string]

// A record may lack any field but its status and its stack, and then passes.
// Keys: the index, request, and those of CANDIDATES. Arguments: index, from, most, and the filters. Result: matches, and where to go on.
const SCAN_REQUESTS = script<Batch<Scanned>>(`${CANDIDATES}
local flat = candidates(a.index, a.from, ${BATCH}, a.status, a.open)
local found, next = {}, #flat == ${BATCH * 2} and flat[#flat]
local function passes(wanted, value) return not wanted or not value or wanted == value end
for at = 1, #flat, 2 do
  local id = flat[at]
  if a.since and tonumber(id:sub(5, -17), 36) < a.since then next = false break end
  local status, stack, caller, action, owner, finishedAt =
    unpack(call('HMGET', key.request(id), 'status', 'stack', 'caller', 'action', 'owner', 'finishedAt'))
  if passes(a.status, status) and passes(a.requester, caller) and passes(a.action, action)
    and (passes(a.person, owner) or passes(a.person, caller))
    and not (a.open and finishedAt) and not (a.plans == false and action == 'plan')
    and (not a.text or table.concat({ id, stack or '', caller or '' }, '\\n'):lower():find(a.text:lower(), 1, true)) then
    table.insert(found, { id, flat[at + 1], stack, owner, caller })
    if #found == a.most then next = flat[at + 1] break end
  end
end
return { found = #found > 0 and found, next = next }
`)

/** Newest first. */
export function scanRequests(db: Database, prefilter: RequestPrefilter): Scan {
  const { stack, text, status, action, requester, open, plans, person, since, mayMatch } = prefilter
  const index = stack === undefined ? KEYS.requests : KEYS.requestsOf(stack)
  const passes = ([, , name, owner, sender]: Scanned): boolean => !mayMatch || !owner || mayMatch(name, owner, sender)
  const sift = sifter(passes)
  return async (after, most) => {
    const from = after === undefined ? '+inf' : `(${after}`
    const wanted = { text, status, action, requester, open, plans, person, since }
    const batch = await sift(most, (size) => db.run(SCAN_REQUESTS, { index, from, most: size, ...wanted }))
    const next = batch.found.length === most ? batch.found.at(-1)?.[1] : batch.next
    return { found: batch.found.map(([id, place]) => [id, place]), next }
  }
}

/** What a script has found, and where to go on behind it. */
export interface Batch<Row> {
  found: Row[] | false
  next: string | false
}

type Sift<Row> = (most: number, read: (size: number) => Promise<Batch<Row>>) => Promise<{ found: Row[]; next?: string }>

/** Keeps the first rows that pass. It asks for whole batches only once Redis has given it rows that it did not keep. */
export function sifter<Row>(passes: (row: Row) => boolean): Sift<Row> {
  let isSparse = false
  return async (most, read) => {
    const batch = await read(isSparse ? BATCH : most)
    const rows = batch.found || []
    const found = rows.filter(passes).slice(0, most)
    isSparse ||= found.length < rows.length
    return { found, next: batch.next || undefined }
  }
}

/** The members of a sorted set up to a score, lowest first. `mayMatch` is for a set of stacks. */
export function scanByScore(
  { redis }: Database,
  index: string,
  upTo: number | '+inf' = '+inf',
  mayMatch?: (name: string, owner: string) => boolean,
): Scan {
  return async (after = '0', most) => {
    const size = mayMatch && after !== '0' ? BATCH : most
    const batch = await redis.zrangebyscore(index, '-inf', upTo, 'LIMIT', after, size)
    const owners = mayMatch && batch.length > 0 ? await redis.hmget(KEYS.owners, ...batch) : []
    // A stack that the index lacks passes.
    const keys = batch.filter((name, at) => !owners[at] || mayMatch?.(name, owners[at])).slice(0, most)
    const behind = (key = ''): string => String(Number(after) + batch.indexOf(key) + 1)
    const last = keys.length === most ? keys.at(-1) : batch[size - 1]
    return { found: keys.map((key) => [key, behind(key)]), next: last && behind(last) }
  }
}

/** One page of what `open` gives for the keys that pass the prefilter. */
export async function search<Item>(
  scan: Scan,
  { limit, after }: { limit: number; after?: string },
  open: (key: string, after: string) => Promise<Item | undefined>,
): Promise<Page<Item>> {
  const items: Item[] = []
  let [place, behindLast, opened] = [after, after, 0]
  for (let round = 0; round < MOST_SCANNED / BATCH && opened < MOST_OPENED; round++) {
    const { found, next } = await scan(place, opened === 0 ? limit + 1 : Math.min(limit + opened, OPENED_AT_ONCE))
    for (const [at, item] of (await Promise.all(found.map(([key, behind]) => open(key, behind)))).entries()) {
      if (!item) continue
      if (items.length === limit) return { items, next: behindLast ?? null }
      items.push(item)
      behindLast = found[at]?.[1]
    }
    if (next === undefined) return { items, next: null }
    ;[place, opened] = [next, opened + found.length]
  }
  return { items, next: place ?? null }
}
