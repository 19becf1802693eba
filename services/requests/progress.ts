import { setTimeout as sleep } from 'node:timers/promises'
import { isSettled, type RequestEvent, type RequestRecord, type Status } from '../../core/model/record.ts'
import { hasCode } from '../../core/util/errors.ts'
import { isOutage } from '../../store/redis/connection.ts'
import type { Caller } from '../access/caller.ts'
import { visibleRequest } from '../access/visibility.ts'

const RETRY_MS = 250

export interface Wait {
  seconds: number
  signal: AbortSignal
  until?(status: Status): boolean
}

/** A request's record. With `wait`, once it is settled, the time is up, or the caller has gone. */
export async function getRequest(caller: Caller, id: string, wait?: Wait): Promise<RequestRecord> {
  return awaitRecord(caller, (await visibleRequest(caller.store, caller.access, id)).record, wait)
}

/** The wait alone, from a record that the caller may see. */
export async function awaitRecord(
  { store, reauthenticate }: Caller,
  known: RequestRecord,
  wait?: Wait,
): Promise<RequestRecord> {
  if (!wait?.seconds) return known
  const { seconds, signal: gone, until = isSettled } = wait
  const timeout = new AbortController()
  const timer = setTimeout(() => timeout.abort(), seconds * 1000)
  const signal = AbortSignal.any([timeout.signal, gone])
  let record = known
  // It may have moved on again by the time it is read, so it is the record that decides.
  while (!until(record.status) && !signal.aborted) {
    try {
      await store.events.awaitStatus(known.id, until, signal, reauthenticate)
      ;[record] = await Promise.all([store.requests.get(known.id), reauthenticate?.()])
    } catch (error) {
      // The request is stored, so an error now would wrongly tell its sender to try again.
      if (!isOutage(error) && !hasCode(error, 'unavailable')) break
      await sleep(RETRY_MS)
    }
  }
  clearTimeout(timer)
  return record
}

/** Gives the means to follow a request's numbered events, for as long as the caller's token or session holds. */
export async function followRequest(
  { store, access, reauthenticate }: Caller,
  id: string,
): Promise<(after: number, signal: AbortSignal) => AsyncGenerator<[number, RequestEvent]>> {
  await visibleRequest(store, access, id, 'none')
  return (after, signal) => store.events.follow(id, after, signal, reauthenticate)
}
