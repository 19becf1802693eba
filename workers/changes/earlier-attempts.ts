import type { Change, RequestEvent } from '../../core/record.ts'
import { addressOf } from '../state/entry.ts'

/** All that a request has done, given that its last attempt finished the steps which earlier ones began. */
export function withEarlierChanges(events: RequestEvent[], latest: Change[]): Change[] {
  const lastStart = events.findLastIndex((event) => event.type === 'status' && event.status === 'running')
  const begun = new Map<string, Change>()
  let planned: Change[] = []
  for (const event of events.slice(0, lastStart)) {
    if (event.type === 'plan') planned = event.changes
    if (event.type !== 'step') continue
    for (const change of planned.filter(({ name }) => name === event.name)) {
      if (!begun.has(addressOf(change))) begun.set(addressOf(change), change)
    }
  }
  return [...begun.values(), ...latest.filter((change) => !begun.has(addressOf(change)))]
}
