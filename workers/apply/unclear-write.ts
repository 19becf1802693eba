import { isDeepStrictEqual } from 'node:util'
import { hasCode, StackhandError } from '../../core/util/errors.ts'
import { sameJson } from '../../core/util/json.ts'
import { Refusal, Unanswered } from '../../stacks/provider/api.ts'
import { candidatesOf, type Live } from '../../stacks/provider/resource.ts'
import type { PlanContext } from '../plan/context.ts'
import type { Desired } from '../plan/desired.ts'
import type { Note } from '../plan/journal.ts'
import { readBack } from '../plan/read-back.ts'

/** Whatever has the name then is someone else's, however much it looks like ours. */
const NAME_IS_TAKEN = /already exists|already in use|aliases an existing/i

/** What a gateway says when it has stopped waiting for the server. */
const GAVE_UP = [408, 499, 504, 524]

/** Nomad and Consul answer 500 to what they reject, but a server or gateway that fails after the write does so too. */
export function isUnclear(error: unknown): error is Refusal {
  return (
    error instanceof Refusal &&
    error.code === 'target_rejected' &&
    error.status >= 500 &&
    !NAME_IS_TAKEN.test(error.body)
  )
}

/**
 * Looks whether a write with an unclear answer has happened. If it has, or looking fails, gives the error of a lost
 * answer, after which the next attempt goes on from what is there.
 */
export async function asLostAnswer(
  error: Refusal,
  hasHappened: () => Promise<boolean>,
): Promise<StackhandError | undefined> {
  if (!(await hasHappened().catch(() => true))) return undefined
  return new StackhandError('target_unreachable', `${error.message}; the write may have been made all the same`)
}

/** Outputs are left out, since some change by themselves. */
export function hasChanged(before: Live | undefined, now: Live | undefined): boolean {
  const essence = (live: Live | undefined): unknown[] =>
    live ? [live.inputs, live.objects.map(({ mark }) => mark)] : []
  return !sameJson(essence(before), essence(now))
}

/**
 * Whether looking shows that a failed step has written nothing. That cannot be seen while a call may still be on its
 * way, nor when the step failed for what its write led to, such as a deployment that was rolled back.
 */
export async function isDisproved(error: unknown, isUntouched: () => Promise<boolean>): Promise<boolean> {
  if (error instanceof Unanswered || (error instanceof Refusal && GAVE_UP.includes(error.status))) return false
  if (!hasCode(error, 'target_unreachable') && !hasCode(error, 'verification_failed')) return false
  return isUntouched().catch(() => false)
}

export function isIdentical(before: Live | undefined, now: Live | undefined): boolean {
  return !hasChanged(before, now) && isDeepStrictEqual(before?.raw, now?.raw)
}

/** Whether the noted object is there as desired. Where the server picks the ID, it has to be a new one. */
export async function isAsDesired(
  context: PlanContext,
  desired: Desired,
  { entry, lookalikes }: Note,
): Promise<boolean> {
  const { resource } = desired.node
  const ids = lookalikes ? await candidatesOf(resource, entry.inputs.values, context.readContext(resource)) : [entry.id]
  const id = ids?.find((one) => !lookalikes?.includes(one))
  if (id === undefined) return false
  return readBack(context, desired, { ...entry, id }).then(
    (live) => live !== undefined,
    (error) => (hasCode(error, 'verification_failed') ? false : Promise.reject(error)),
  )
}
