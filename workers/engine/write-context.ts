import { setTimeout as sleep } from 'node:timers/promises'
import { parseDuration } from '../../core/duration.ts'
import { hasCode, StackhandError } from '../../core/errors.ts'
import { Refusal, type WriteApi } from '../../stacks/api.ts'
import type { Claim } from '../../stacks/claim.ts'
import { packageOf, type WriteContext } from '../../stacks/resource.ts'
import type { Run } from '../changes/run.ts'
import { comparisonFor } from '../plan/judge.ts'
import type { Ownership } from '../plan/ownership.ts'
import type { Step } from '../plan/step.ts'

// Longer than Nomad's default progress deadline, so that a stuck deployment ends with Nomad's reason.
const DEFAULT_TIMEOUT = '15m'
/** How long a wait puts up with a target that does not answer, as during a leader election. */
const OUTAGE_MS = 30_000

export interface StepContext extends WriteContext {
  /** Whether any call may have changed something. */
  mayHaveWritten(): boolean
}

/** The only clients that can write. Each call first proves that the lease is held and the request not cancelled. */
export function writeContext(
  run: Run,
  ownership: Ownership,
  step: Step,
  details: { kind: 'create' | 'update' | 'delete'; hasSecrets: boolean; keeps(claim: Claim): boolean },
): StepContext {
  const { client } = run.target.connection(packageOf(step.resource))
  const timeout = step.desired?.options.customTimeouts[details.kind] ?? DEFAULT_TIMEOUT
  const deadline = Date.now() + parseDuration(timeout)
  let written = false

  async function guarded<Reply>(call: () => Promise<Reply>): Promise<Reply> {
    await run.confirm()
    try {
      const reply = await call()
      written ||= reply !== false
      return reply
    } catch (error) {
      // Without a clear no, the call may have arrived.
      written ||= !(error instanceof Refusal) || error.code === 'target_unreachable'
      throw error
    }
  }

  const api: WriteApi = {
    defaults: client.defaults,
    get: (path, query) => client.get(path, query),
    find: (path, query) => client.find(path, query),
    ask: (path, body, query) => client.ask(path, body, query),
    put: (path, body, query) => guarded(() => client.put(path, body, query)),
    delete: (path, query) => guarded(() => client.delete(path, query)),
  }

  async function waitFor<Result>(what: string, probe: () => Promise<Result | undefined>): Promise<Result> {
    let answeredAt = Date.now()
    for (let pause = 20; Date.now() < deadline; pause = Math.min(pause * 1.5, 500)) {
      run.signal.throwIfAborted()
      try {
        const result = await probe()
        if (result !== undefined) return result
        answeredAt = Date.now()
      } catch (error) {
        if (!hasCode(error, 'target_unreachable') || Date.now() - answeredAt > OUTAGE_MS) throw error
      }
      await sleep(pause)
    }
    throw new StackhandError('timed_out', `gave up after ${timeout} waiting for ${what}; customTimeouts sets the limit`)
  }

  const log = (message: string): void => run.report({ type: 'log', name: step.name, message })
  return {
    ...run.readContext(step.resource),
    ...comparisonFor(step.desired?.options ?? { ignoreChanges: [] }, step.entry),
    ...details,
    api,
    holds: (claim) => ownership.holds(step.resource, claim),
    log,
    note: (message) => run.notes.push(`${step.name}: ${message}`),
    waitFor,
    mayHaveWritten: () => written,
  }
}
