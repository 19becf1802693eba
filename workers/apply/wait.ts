import type { Op } from '../../core/model/record.ts'
import { parseDuration } from '../../core/util/duration.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Properties } from '../../core/util/json.ts'
import { Refusal, Unanswered } from '../../stacks/provider/api.ts'
import { NotReady, type Unready } from '../../stacks/provider/not-ready.ts'
import type { Note } from '../plan/journal.ts'
import type { ResourceState } from '../state/entry.ts'
import type { ApplyContext } from './context.ts'

const DURING_OUTAGE_MS = 2000

/** Something that a request waits for: a write to take effect, a delete to be possible, or else what an action needs. */
export interface Wait {
  name?: string
  op?: Op
  since: number
  limit: string
  last: Unready
  /** `note` is what the journal would say once it is ready, and `pending` is the resource's own. */
  write?: { note: Note; pending: Properties }
  removal?: ResourceState
  /** Someone has asked to promote it, and the server has yet to be told. */
  isPromoted?: boolean
}

/** Ends an attempt that can do nothing more until one of its waits is over. */
export class Suspended extends StackhandError {
  constructor() {
    super('internal', 'the request is suspended')
  }
}

/** Gives what `probe` gives, or nothing if it is not ready. A target that does not answer is waited for too. */
export async function look<Result>(
  context: ApplyContext,
  wait: Wait,
  probe: () => Promise<Result>,
): Promise<{ result: Result } | undefined> {
  try {
    return { result: await probe() }
  } catch (error) {
    const isOutage = error instanceof Unanswered || (error instanceof Refusal && error.code === 'target_unreachable')
    if (isOutage) goOnWaiting(context, wait, { ...wait.last, progress: error.message, withinMs: DURING_OUTAGE_MS })
    else if (error instanceof NotReady) goOnWaiting(context, wait, error.found)
    else throw error
    return undefined
  }
}

/** Notes and shows what a look has found, and throws if the time is up. */
export function goOnWaiting(context: ApplyContext, wait: Wait, found: Unready): void {
  const { name, last, limit } = wait
  const { what, progress, advice, awaitsPromotion } = found
  // The time that a person takes is not the step's.
  if (last.awaitsPromotion) wait.since = Date.now()
  wait.last = found
  if (describeWait(found) !== describeWait(last)) context.report({ type: 'log', name, message: describeWait(found) })
  if (awaitsPromotion || Date.now() < timeoutOf(wait)) return
  const setting = wait.write ? '; customTimeouts sets the limit' : ''
  const message = `gave up after ${limit} waiting for ${what}${progress ? ` (${progress})` : ''}${setting}`
  throw new StackhandError('timed_out', advice ? `${message}. ${advice}` : message, { resource: name })
}

export function describeWait({ what, progress }: Unready): string {
  return progress || `waiting for ${what}`
}

export function timeoutOf({ since, limit }: Wait): number {
  return since + parseDuration(limit)
}
