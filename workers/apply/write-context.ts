import { Refusal } from '../../stacks/provider/api.ts'
import type { Claim } from '../../stacks/provider/claim.ts'
import { packageOf, type WriteContext } from '../../stacks/provider/resource.ts'
import { comparisonFor } from '../plan/diff.ts'
import type { Ownership } from '../plan/ownership.ts'
import type { Step } from '../plan/step.ts'
import { mayRepeatWrite, poll, retryCall, wasTurnedAway } from '../providers/retry.ts'
import type { ApplyContext } from './context.ts'
import { isUnclear } from './unclear-write.ts'

// Longer than Nomad's default progress deadline, so that a stuck deployment ends with Nomad's reason.
const DEFAULT_TIMEOUT = '15m'
const ROLLBACK_WAIT = '1m'

export interface StepContext extends WriteContext {
  /** Whether any call may have changed something. */
  mayHaveWritten(): boolean
  /** Whether an error is the answer to a write, and does not say if that was made. */
  leavesOpen(error: unknown): error is Refusal
}

/** The only clients that can write. Each call first proves that the lease is held and, outside a rollback, the request not cancelled. */
export function writeContext(
  context: ApplyContext,
  ownership: Ownership,
  step: Pick<Step, 'name' | 'resource' | 'entry' | 'desired'>,
  details: { kind: 'create' | 'update' | 'delete'; hasSecrets: boolean; keeps(claim: Claim): boolean },
): StepContext {
  const { client } = context.target.reach(packageOf(step.resource))
  const timeout =
    step.desired?.options.customTimeouts[details.kind] ?? step.resource.lifecycle.timeout ?? DEFAULT_TIMEOUT
  const since = Date.now()
  let written = false
  const unclear = new Set<unknown>()

  async function guarded<Reply>(call: () => Promise<Reply>, confirm: () => Promise<void>): Promise<Reply> {
    await confirm()
    try {
      const reply = await call()
      written ||= reply !== false
      return reply
    } catch (error) {
      // Without a clear no, the call may have arrived.
      written ||= !(error instanceof Refusal) || (error.code === 'target_unreachable' && !wasTurnedAway(error))
      if (isUnclear(error)) unclear.add(error)
      throw error
    }
  }

  const log = (message: string): void => context.report({ type: 'log', name: step.name, message })
  const apiAfter = (confirm: () => Promise<void>): WriteContext['api'] =>
    client.writingThrough((call, make) =>
      retryCall(
        () => guarded(make, confirm),
        (error) => mayRepeatWrite(call, error),
      ),
    )
  const stepContext: StepContext = {
    ...context.readContext(step.resource),
    ...comparisonFor(step.desired?.options ?? { ignoreChanges: [] }, step.entry),
    ...details,
    timeout,
    api: apiAfter(() => context.confirm()),
    holds: (claim) => ownership.holds(step.resource, claim),
    log,
    note: (message) => context.notes.push(`${step.name}: ${message}`),
    waitFor: (what, probe, limit) =>
      poll(
        probe,
        limit
          ? { what, limit, signal: context.signal }
          : { what: `${what}; customTimeouts sets the limit`, limit: timeout, since, signal: context.signal },
      ),
    forRollback: () => ({
      ...stepContext,
      api: apiAfter(() => context.store.leases.confirm(context.lease)),
      waitFor: (what, probe) => poll(probe, { what, limit: ROLLBACK_WAIT, signal: new AbortController().signal }),
    }),
    mayHaveWritten: () => written,
    leavesOpen: (error): error is Refusal => unclear.has(error),
  }
  return stepContext
}
