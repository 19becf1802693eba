import { setTimeout as sleep } from 'node:timers/promises'
import { isSettled, type RequestEvent, type RequestRecord, type Status } from '../../core/model/record.ts'
import { hasCode } from '../../core/util/errors.ts'
import { isOutage } from '../../store/redis/connection.ts'
import type { Caller } from '../access/caller.ts'
import { visibleRequest } from '../access/visibility.ts'

const RETRY_MS = 250

/** A request's record. With `wait`, once it is settled, the time is up, or the caller has gone. */
export async function getRequest(
  { store, access, reauthenticate }: Caller,
  id: string,
  wait?: { seconds: number; signal: AbortSignal; until?(status: Status): boolean },
): Promise<RequestRecord> {
  let { record } = await visibleRequest(store, access, id)
  if (!wait?.seconds) return record
  const { until = isSettled } = wait
  const timeout = new AbortController()
  const timer = setTimeout(() => timeout.abort(), wait.seconds * 1000)
  const signal = AbortSignal.any([timeout.signal, wait.signal])
  for (let seen = 0; !until(record.status) && !signal.aborted; ) {
    try {
      for await (const [number, event] of store.events.follow(id, seen, signal, reauthenticate)) {
        // The event may be an old one, from before an approval, so it is the record that decides.
        if (event.type === 'status' && until(event.status)) record = await store.requests.get(id)
        if (until(record.status)) break
        seen = number
      }
      if (!until(record.status)) record = await store.requests.get(id)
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
  await visibleRequest(store, access, id)
  return (after, signal) => store.events.follow(id, after, signal, reauthenticate)
}
