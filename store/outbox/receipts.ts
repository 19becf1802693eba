import { z } from 'zod'
import { series } from '../../core/telemetry/metrics.ts'
import type { Metrics } from '../metrics.ts'
import { StorePart, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'

export const receiptSchema = z.object({
  at: z.iso.datetime(),
  source: z.string(),
  outcome: z.enum(['accepted', 'duplicate', 'ignored', 'refused', 'unverified', 'undelivered']),
  event: z.string().optional().describe('What it was, such as a command or a pull request'),
  by: z.string().optional(),
  reason: z.string().optional(),
  request: z.string().optional(),
})

export type Receipt = z.output<typeof receiptSchema>

/** Anyone can send an unverified delivery, so those have a list of their own and push out no other. */
const MOST = { verified: 200, unverified: 20 }
const KEPT_MS = 7 * 86_400_000
const LONGEST_TEXT = 500

// Adds a receipt to a capped list. Keys: receipts. Arguments: key, sealed, most. Result: none.
const ADD = script<false>(`
call('LPUSH', a.key, a.sealed)
call('LTRIM', a.key, 0, a.most - 1)
call('PEXPIRE', a.key, ${KEPT_MS})
`)

// Notes the body of a hook's latest request for a stack. The same body again stays in its run of repeats, and so does a
// replay: a body with a signed time that has come before, and is older than the latest.
// Keys: seen. Arguments: series, signed, latest, ms. Result: the run's ID, and the note that it replaced.
const NOTE_LATEST = script<{ run: string; before?: string | false }>(`
local before = call('GET', key.seen(a.series))
local latest = before and cjson.decode(before)
local replayed = latest and a.latest.signedAt < latest.signedAt and call('GET', key.seen(a.signed))
if replayed then return { run = replayed } end
local isRepeat = latest and latest.body == a.latest.body
local run = isRepeat and latest.run or a.latest.run
if a.latest.signedAt > 0 then call('SET', key.seen(a.signed), run, 'PX', a.ms) end
if isRepeat then return { run = run } end
call('SET', key.seen(a.series), cjson.encode(a.latest), 'PX', a.ms)
return { run = run, before = before }
`)

// Puts the replaced note back, unless a later run has come. Keys: seen. Arguments: series, run, before. Result: none.
const UNDO_LATEST = script<false>(`
local latest = call('GET', key.seen(a.series))
if latest and cjson.decode(latest).run == a.run then call('SET', key.seen(a.series), a.before, 'KEEPTTL') end
`)

/** What became of the latest deliveries to each hook. They hold no payload. */
export class Receipts extends StorePart<{ metrics: Metrics }> {
  /** Never fails: a delivery that was dealt with is not disowned for want of a note. */
  async add({ event, reason, ...rest }: Omit<Receipt, 'at'>): Promise<void> {
    const kind = rest.outcome === 'unverified' ? 'unverified' : 'verified'
    const key = KEYS.receipts(`${rest.source}:${kind}`)
    const texts = { event: event?.slice(0, LONGEST_TEXT), reason: reason?.slice(0, LONGEST_TEXT) }
    const sealed = this.db.seal({ at: new Date().toISOString(), ...rest, ...texts }, key)
    this.uses.metrics.add({ [series('hook_deliveries_total', { source: rest.source, outcome: rest.outcome })]: 1 })
    await this.db.run(ADD, { key, sealed, most: MOST[kind] }).catch(() => {})
  }

  /** Says whether this is the first time within `ms` that a delivery has come. */
  async isFirst(hash: string, ms: number): Promise<boolean> {
    return (await this.db.redis.set(KEYS.seen(hash), 1, 'PX', ms, 'NX')) !== null
  }

  /** Gives the ID of the run of repeats that a body belongs to, and what takes it back if it makes no request. */
  async noteLatest(
    { hook, stack, ms }: { hook: string; stack: unknown; ms: number },
    latest: { body: string; run: string; signedAt: number },
  ): Promise<{ run: string; undo(): Promise<unknown> }> {
    const digest = (...parts: unknown[]): string => this.db.keyring.digest(JSON.stringify([hook, stack, ...parts]))
    const [series, body, signed] = [digest(), digest(latest.body), digest(latest.body, latest.signedAt)]
    const { run, before } = await this.db.run(NOTE_LATEST, { series, signed, ms, latest: { ...latest, body } })
    return { run, undo: async () => before && this.db.run(UNDO_LATEST, { series, run, before }) }
  }

  /** Newest first. With `atLeast`, it may leave out all but that many. */
  async list(sources: string[], atLeast = MOST.verified): Promise<Receipt[]> {
    const keys = sources.flatMap((source) => Object.keys(MOST).map((kind) => KEYS.receipts(`${source}:${kind}`)))
    const lists = keys.map(async (key) =>
      (await this.db.redis.lrange(key, 0, atLeast - 1)).map((sealed) => this.db.open<Receipt>(sealed, key)),
    )
    return (await Promise.all(lists)).flat().sort((a, b) => Date.parse(b.at) - Date.parse(a.at))
  }
}
