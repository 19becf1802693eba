import type { Change, Difference, RequestEvent, RequestRecord } from '../../../../core/model/record.ts'

export type StepState = 'pending' | 'started' | 'done' | 'failed' | 'skipped'

/** One resource of a plan, and how far it has come. */
export interface Step extends Change {
  state?: StepState
  logs?: string[]
  /** How the text of its job file differs. */
  source?: Difference[]
}

export const isChanging = ({ action }: RequestRecord): boolean =>
  ['apply', 'destroy', 'rollback', 'restart', 'scale', 'dispatch'].includes(action)

/** A record lists only what was done, and nothing while it runs, so the rest comes from the events. */
export function stepsOf(record: RequestRecord, events: RequestEvent[]): Step[] {
  const planned = events.findLast((event) => event.type === 'plan')
  const since = planned ? events.slice(events.indexOf(planned)) : []
  // What is approved has to be what the record's digest stands for.
  const isWhole = record.status === 'awaiting_approval' || record.status === 'succeeded'
  const changes = isWhole || !planned ? record.changes : planned.changes

  const states = new Map<string, StepState>()
  const logs = new Map<string, string[]>()
  for (const event of since) {
    if (event.type === 'step') states.set(event.name, event.state)
    if (event.type === 'log' && event.name) logs.set(event.name, [...(logs.get(event.name) ?? []), event.message])
  }
  for (const { name, state } of record.unfinished) states.set(name, state)
  const sources = new Map(planned?.sources?.map(({ name, diff }) => [name, diff]))
  return changes.map((change) => ({
    ...change,
    state: isChanging(record) ? stateOf(record, states.get(change.name)) : undefined,
    logs: logs.get(change.name),
    source: sources.get(change.name),
  }))
}

function stateOf({ status, finishedAt }: RequestRecord, last: StepState | undefined): StepState | undefined {
  if (status === 'succeeded') return 'done'
  if (finishedAt) return last === 'started' ? 'failed' : (last ?? 'skipped')
  return status === 'awaiting_approval' ? undefined : (last ?? 'pending')
}
