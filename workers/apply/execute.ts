import type { Change } from '../../core/model/record.ts'
import { asStackhandError, StackhandError } from '../../core/util/errors.ts'
import { unique } from '../../core/util/json.ts'
import type { Plan } from '../plan/planner.ts'
import type { Step } from '../plan/step.ts'
import type { RunnerPool } from '../pulumi/runner-pool.ts'
import { engineJob } from '../pulumi/wire.ts'
import { decodeCheckpoint } from '../state/checkpoint.ts'
import type { StateCipher } from '../state/cipher.ts'
import type { ResourceState } from '../state/entry.ts'
import type { ApplyContext } from './context.ts'
import { Execution, type Recheck } from './execution.ts'
import { Layout } from './layout.ts'

export interface Executed {
  /** The state as the engine left it. After a failure, the journal may know of more. */
  entries: ResourceState[]
  changes: Change[]
  /** The resources that need no other pass, if the request has to wait. */
  settled: string[]
  failure?: StackhandError
}

/** Carries out a plan with one engine process, or with none if no object has to change. */
export async function execute(
  context: ApplyContext,
  plan: Plan,
  pool: RunnerPool,
  cipher: StateCipher,
  recheck: Recheck,
): Promise<Executed> {
  const layout = new Layout(context, plan)
  const execution = new Execution(context, plan, layout, recheck)
  const { deferral, finished } = execution
  const result = (entries: ResourceState[], failure?: StackhandError): Executed => {
    const done = plan.steps.filter((step) => step.desired && (finished.has(step) || !deferral.held.has(step)))
    return { entries, changes: execution.changes(entries), settled: done.map(({ name }) => name), failure }
  }
  const isDeferred = (step: Step): boolean => (step.desired ? deferral.defersWrite(step) : deferral.defersDelete(step))
  if ([...layout.active.values()].every(isDeferred)) return result(layout.join([], finished, deferral.held))
  // The engine may need some of those deletes ahead of a replacement.
  for (const step of deferral.held) if (!step.desired) deferral.held.delete(step)
  const seed = layout.seed()
  const { checkpoint, error } = await context.stopwatch.time('execute', () =>
    pool.run(engineJob(seed, layout.registrations(), cipher), execution.host()),
  )
  let failure = execution.failure ?? (error === undefined ? undefined : engineFailure(error))
  const entries = layout.join(
    checkpoint ? decodeCheckpoint(checkpoint, cipher, context.registry).entries : seed,
    finished,
    deferral.held,
  )
  if (!failure)
    await execution
      .verify(entries)
      .then(() => (context.waits.length > 0 ? undefined : execution.refreshAll()))
      .catch((late) => {
        failure = asStackhandError(late)
      })
  return result(entries, failure)
}

/** The one place where Pulumi's own words are read, and only to shorten them. */
function engineFailure(output: string): StackhandError {
  const errors = output.split('\n').filter((line) => /^\s*(stderr: )?(error|panic):/.test(line))
  const summary = errors.length > 0 ? unique(errors.map((line) => line.trim())).join('; ') : output.trim()
  return new StackhandError('engine_failed', `the Pulumi engine failed: ${summary.split('\n').slice(0, 20).join('\n')}`)
}
