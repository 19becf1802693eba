import type { Change, RequestEvent, RequestRecord } from '../model/record.ts'

/** The plan of one attempt, and the last word on each resource that it touched. */
interface Try {
  planned: Change[]
  states: Map<string, 'started' | 'done' | 'failed'>
}

const addressOf = ({ type, name }: Change): string => `${type}::${name}`

/** Of a replacement whose new object has been made, only the delete of the old one is left. */
function isStillWanted(change: Change, planned: Change[] = []): boolean {
  return planned.some(({ op }) => op !== 'delete' || change.op !== 'replace')
}

/** What all the attempts of an apply or destroy did, and what they left. `latest` is the last one's own account. */
export function tally(
  events: RequestEvent[],
  latest: Change[],
  standing: 'succeeded' | 'stopped' | 'waiting',
): Pick<RequestRecord, 'changes' | 'unfinished'> {
  const tries: Try[] = []
  for (const event of events) {
    if (event.type === 'plan') tries.push({ planned: event.changes, states: new Map() })
    if (event.type === 'step') tries.at(-1)?.states.set(event.name, event.state)
  }
  const { planned, states }: Try = tries.at(-1) ?? { planned: [], states: new Map() }
  const lastPlan = Map.groupBy(planned, addressOf)
  const accounted = new Set(latest.map(addressOf))
  const done = new Map<string, Change>()
  for (const one of tries) {
    const isLast = one === tries.at(-1)
    for (const change of one.states.size > 0 ? one.planned : []) {
      const address = addressOf(change)
      // A step that was cut off has happened if a later attempt has taken it, or its plan no longer has it.
      const isTaken = standing === 'succeeded' || (standing === 'waiting' && accounted.has(address))
      const happened =
        one.states.get(change.name) === 'done' ||
        (!isLast && (isTaken || !isStillWanted(change, lastPlan.get(address))))
      if (happened && !done.has(address) && !(isLast && accounted.has(address))) done.set(address, change)
    }
  }
  const unfinished = (standing === 'stopped' ? planned : []).flatMap((change) => {
    const { op, type, name } = change
    const state = states.get(name)
    if (state === 'done' || (state === undefined && accounted.has(addressOf(change)))) return []
    return [{ op, type, name, state: state === undefined ? ('skipped' as const) : ('failed' as const) }]
  })
  return { changes: [...done.values(), ...latest.filter((change) => !done.has(addressOf(change)))], unfinished }
}
