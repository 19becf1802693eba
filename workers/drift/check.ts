import { observe } from '../../core/drift/observe.ts'
import { THE_WATCH } from '../../core/drift/repair.ts'
import { isTended } from '../../core/drift/schedule.ts'
import type { Finding } from '../../core/drift/state.ts'
import { asStackhandError, StackhandError } from '../../core/errors.ts'
import type { Workshop } from '../changes/attempt.ts'
import { OpenStack } from '../changes/open-stack.ts'
import { Permits } from '../changes/permits.ts'
import { type Run, startRun } from '../changes/run.ts'
import { Stopwatch } from '../changes/stopwatch.ts'
import { keepObservations, observationsIn } from '../plan/observations.ts'
import { makePlan, type Plan } from '../plan/planner.ts'
import type { Target } from '../targets/target.ts'

const WHEN_BUSY_MS = 200

/** What it would take to make the live objects match the last applied revision. It only reads. */
export async function compareWithRevision(run: Run, stack: OpenStack): Promise<Plan> {
  const { revision, record } = stack
  if (!revision)
    throw new StackhandError('not_found', `stack "${record.name}" has no successful apply to check against`)
  await stack.recover()
  return run.stopwatch.time('plan', () => makePlan(run, record, stack.entries, revision.document, revision))
}

/**
 * A check for a schedule or an event. It takes no lease and leaves no request, so it holds up nothing. If a request
 * comes between its start and its end, what it saw is dropped, and it is done again afterwards.
 */
export async function checkUnasked(workshop: Workshop, target: Target, name: string): Promise<void> {
  const { store, config, leaving } = workshop
  const sight = await store.drift.look(name)
  const usual = config.targets[target.name]?.drift
  if (!sight || !usual || sight.stack.target !== target.name || sight.stack.revision === 0) return
  // What was found during a snooze is still told when that ends.
  if (!isTended(sight.stack.settings.drift, usual) && !sight.state.snoozedUntil) return
  const finding = !sight.isBusy && (await find(workshop, target, name))
  if (!finding || leaving.aborted || !(await observe(store, config, sight, finding))) {
    await store.checks.addLater(target.name, name, WHEN_BUSY_MS)
  }
}

async function find(workshop: Workshop, target: Target, name: string): Promise<Finding> {
  const { store, config, leaving, log } = workshop
  const run = startRun({
    id: '',
    request: { stack: name, action: 'check', target: target.name },
    principal: THE_WATCH,
    // No lease has this fence, so Redis refuses all that takes one.
    lease: { stack: name, fence: 0 },
    store,
    permits: new Permits(store, config),
    target,
    limits: config.limits,
    stopwatch: new Stopwatch(),
    signal: leaving,
    confirm: async () => {},
  })
  try {
    const stack = await OpenStack.open(run, workshop, false)
    const plan = await compareWithRevision(run, stack)
    if (observationsIn(run, plan).length > 0) {
      await store.leases.ifFree(name, async (lease) => {
        const isCurrent = (await store.stacks.get(name))?.updatedAt === stack.record.updatedAt
        if (isCurrent) await keepObservations({ ...run, lease }, plan)
      })
    }
    return { kind: 'checked', changes: plan.changes }
  } catch (thrown) {
    const { code, message, stack: trace } = asStackhandError(thrown)
    if (code === 'internal' && !leaving.aborted) log('error', run.redactor.clean(trace ?? message), { stack: name })
    return { kind: 'unreadable', cause: run.redactor.clean(message) }
  }
}
