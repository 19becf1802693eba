// A large outcome takes three fields of its request, so that a reader fetches only as much of it as it shows.
import { briefChanges, NO_OUTCOME, type Outcome } from '../../core/lifecycle/completion.ts'
import type { RequestRecord } from '../../core/model/record.ts'
import { type Chunked, type Holder, isChunked, LARGE, requireWhole, sealShared } from '../chunks/chunks.ts'
import { type Database, versioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'

/** How much of a large outcome to read: all, its changes without their diffs, or not even those. */
export type Extent = 'details' | 'brief' | 'none'

/** What `details` holds, and in part `brief`. */
type Bulk = Partial<Pick<Outcome, 'changes' | 'unfinished' | 'outputs' | 'inputs'>>

type StoredOutcome = Partial<Outcome> & { isSplit?: true }

export interface OpenedOutcome {
  /** Of a large one, all but its bulk. */
  outcome: Outcome
  /** About how long its JSON is, with the bulk. */
  length: number
  readBulk(): Promise<Bulk>
}

export const holderOf = ({ id, requester }: RequestRecord): Holder => ({ id, caller: requester })

/** `stored` has the request's field `outcome`, and the one that `extent` names. */
export function openOutcome(
  db: Database,
  id: string,
  stored: Record<string, string | null | undefined>,
  extent: Extent,
): OpenedOutcome {
  const opened = stored.outcome ? db.open<StoredOutcome>(stored.outcome, `${KEYS.request(id)} outcome`) : {}
  const { isSplit, ...outcome } = { ...NO_OUTCOME, ...opened }
  const [sealed, place, length] = [
    isSplit && stored[extent],
    `${KEYS.request(id)} ${extent}`,
    stored.outcome?.length ?? 0,
  ]
  if (!sealed) return { outcome, length, readBulk: async () => ({}) }
  const bulk = db.open<Bulk | Chunked>(sealed, place)
  return {
    outcome,
    length: length + (isChunked(bulk) ? bulk : sealed).length,
    readBulk: () => requireWhole(db, bulk, place),
  }
}

/** The fields to set on the request. */
export async function sealOutcome(
  db: Database,
  holder: Holder,
  outcome: Partial<Outcome>,
): Promise<{ outcome: string; details?: string; brief?: string }> {
  const place = (field: string): string => `${KEYS.request(holder.id)} ${field}`
  const text = versioned(outcome)
  if (text.length < LARGE) return { outcome: db.keyring.sealText(text, place('outcome')) }
  const { changes = [], unfinished, outputs, inputs, ...rest } = outcome
  const [details, brief] = await Promise.all([
    sealShared(db, versioned({ changes, unfinished, outputs, inputs } satisfies Bulk), place('details'), holder),
    sealShared(db, versioned({ changes: briefChanges(changes), unfinished } satisfies Bulk), place('brief'), holder),
  ])
  return { outcome: db.seal({ ...rest, isSplit: true } satisfies StoredOutcome, place('outcome')), details, brief }
}
