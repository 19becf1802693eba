// A large outcome takes three fields of its request, so that a reader fetches only as much of it as it shows.
import { briefChanges, type Outcome } from '../../core/lifecycle/completion.ts'
import { type Holder, LARGE, sealShared } from '../chunks/chunks.ts'
import { type Database, versioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'

/** How much of a large outcome to read: all, its changes without their diffs, or not even those. */
export type Extent = 'details' | 'brief' | 'none'

/** What `details` holds, and in part `brief`. */
export type Bulk = Partial<Pick<Outcome, 'changes' | 'unfinished' | 'outputs' | 'inputs'>>

export type StoredOutcome = Partial<Outcome> & { isSplit?: true }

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
