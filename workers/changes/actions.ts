import { hasCode, StackhandError } from '../../core/errors.ts'
import { sameJson } from '../../core/json.ts'
import type { Action, StackDocument } from '../../core/request.ts'
import { hideSecrets } from '../../core/secrets.ts'
import type { Revision } from '../../core/store/stacks.ts'
import { execute } from '../engine/execute.ts'
import { digestOf, refuseIfProtected } from '../plan/decide.ts'
import { makePlan, type Plan } from '../plan/planner.ts'
import { mayCarryOut } from './approval.ts'
import { release } from './release.ts'
import { type Ending, nextRevision, type Work } from './work.ts'

const NOTHING: StackDocument = { variables: {}, resources: {}, outputs: {} }

export const PERFORM: Record<Action, (work: Work) => Promise<Ending>> = {
  async plan(work) {
    await work.stack.recover()
    const plan = await planFor(work, work.run.request.document ?? NOTHING)
    work.outcome.changes = plan.changes
    work.outcome.outputs = hideSecrets(plan.evaluation.outputs(plan.program.outputs))
    return 'succeeded'
  },

  async check(work) {
    const { stack, outcome } = work
    const { revision, record } = stack
    if (!revision)
      throw new StackhandError('not_found', `stack "${record.name}" has no successful apply to check against`)
    await stack.recover()
    outcome.changes = (await planFor(work, revision.document, revision)).changes
    outcome.outputs = hideSecrets(record.outputs)
    outcome.revision = revision.number
    const status = outcome.changes.length > 0 ? 'drifted' : 'in_sync'
    await stack.save({ drift: { status, checkedAt: new Date().toISOString() } })
    return 'succeeded'
  },

  async apply(work) {
    const { run, stack, outcome } = work
    const { document = NOTHING, callback } = run.request
    const plan = await carryOut(work, document)
    if (!plan) return 'awaiting_approval'
    const outputs = await settling(work, async () => plan.evaluation.outputs(plan.program.outputs))
    const { data } = plan.evaluation
    const last = stack.revision
    const same =
      last && outcome.changes.length === 0 && sameJson([last.document, last.data, last.released], [document, data, {}])
    const change = {
      outputs,
      drift: { status: 'in_sync' as const, checkedAt: new Date().toISOString() },
      settings: { callbackUrl: callback?.url ?? stack.record.settings.callbackUrl },
    }
    const { settings, outputs: before } = stack.record
    if (same && stack.isStored && stack.isPublished() && sameJson([settings, before], [change.settings, outputs])) {
      await stack.save(change)
    } else {
      const permissions: Revision['permissions'] = outcome.changes.some(({ op }) => op === 'import')
        ? ['apply', 'import']
        : ['apply']
      await stack.publish(change, same ? undefined : nextRevision(work, { document, data, released: {}, permissions }))
    }
    await stack.reconcile()
    outcome.outputs = hideSecrets(outputs)
    outcome.revision = stack.record.revision
    return 'succeeded'
  },

  async destroy(work) {
    if (!(await carryOut(work, NOTHING))) return 'awaiting_approval'
    await work.stack.remove()
    return 'succeeded'
  },

  release,
}

async function planFor(
  { run, stack, outcome, begun }: Work,
  document: StackDocument,
  replay?: Revision,
): Promise<Plan> {
  const plan = await makePlan(
    run,
    stack.record,
    stack.entries,
    document,
    replay ?? (begun && { data: begun.data, released: {} }),
  )
  if (!replay) refuseIfProtected(plan)
  outcome.plan = digestOf(run, stack, plan.steps)
  run.report({ type: 'plan', changes: plan.changes })
  return plan
}

/** Plans, decides and executes. Gives nothing if the plan has to be approved first. */
async function carryOut(work: Work, document: StackDocument): Promise<Plan | undefined> {
  const { run, stack, outcome } = work
  if (await stack.recover()) {
    // This run will overwrite the notes, so what they told us is published first.
    await stack.publish()
    await stack.reconcile()
  }
  const plan = await planFor(work, document)
  // A mistake in the outputs is found now rather than after the change.
  plan.evaluation.outputs(plan.program.outputs)
  if (!(await mayCarryOut(work, plan))) {
    outcome.changes = plan.changes
    return undefined
  }
  if (plan.changes.length > 0 && !stack.isStored) await stack.save()
  await settling(work, async () => {
    const before = stack.entries
    const { entries, changes, failure } = await execute(run, plan, work.pool, work.cipher)
    ;[stack.entries, outcome.changes] = [entries, changes]
    if (!hasCode(failure, 'lease_lost')) await stack.markLeftBehind(before)
    if (failure) throw failure
  })
  return plan
}

/** If `step` fails, stores as much as is known to have happened before passing the failure on. */
async function settling<Result>({ stack, mayRetry }: Work, step: () => Promise<Result>): Promise<Result> {
  try {
    return await step()
  } catch (failure) {
    if (hasCode(failure, 'lease_lost')) throw failure
    // A call that went unanswered may still take effect, so the later it is looked into, the better.
    const later = mayRetry && hasCode(failure, 'target_unreachable')
    // With the target down too, the journal and the claims stay for the next run to settle.
    const settled =
      !later &&
      (await stack.recover().then(
        () => true,
        () => false,
      ))
    if (settled && stack.entries.length === 0 && !stack.revision) await stack.remove()
    else {
      if (!stack.isPublished()) await stack.publish({ drift: { status: 'unknown', checkedAt: null } })
      if (settled) await stack.reconcile()
    }
    throw failure
  }
}
