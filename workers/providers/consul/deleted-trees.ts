import { setTimeout as sleep } from 'node:timers/promises'
import { findKey, type Stored } from '../../../stacks/consul/kv.ts'
import type { Place } from '../../../stacks/consul/place.ts'
import type { ReadApi } from '../../../stacks/provider/api.ts'

// A deleted tree leaves one tombstone, at its root. A query for a longer prefix does not see it, and takes its index
// from the older tombstones below that prefix, if there are any. It then goes on waiting, although all its keys are gone.

const PROBE_MS = 2000

let round: Promise<void> | undefined

/** All feeds probe at the same moment, so that one transaction reads for them all. */
function nextRound(): Promise<void> {
  round ??= sleep(PROBE_MS, undefined, { ref: false }).then(() => {
    round = undefined
  })
  return round
}

/** The key that stands for all under a prefix, which is the cheapest to read. */
export function witnessAmong(keys: Stored[]): string | undefined {
  const sizeOf = ({ Value }: Stored): number => Value?.length ?? 0
  return keys.reduce((best, key) => (best && sizeOf(best) <= sizeOf(key) ? best : key), keys[0])?.Key
}

/** Resolves when the witness of a feed's latest answer no longer exists, or the signal has fired. */
export async function untilGone(
  api: ReadApi,
  place: Place,
  witness: () => string | undefined,
  signal: AbortSignal,
): Promise<void> {
  for (await nextRound(); !signal.aborted; await nextRound()) {
    const path = witness()
    // Whether Consul is in trouble is for the query to say.
    if (path !== undefined && !(await findKey(api, place, path).catch(() => true)) && path === witness()) return
  }
}
