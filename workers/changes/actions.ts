import { describeNeed } from '../../core/access/approvals.ts'
import type { Permission } from '../../core/access/roles.ts'
import { hasCode, StackhandError } from '../../core/errors.ts'
import { sameJson, unique } from '../../core/json.ts'
import type { Action, StackDocument } from '../../core/request.ts'
import { hideSecrets } from '../../core/secrets.ts'
import { placeOf, type StackRecord, templateView } from '../../core/store/stacks.ts'
import { execute } from '../engine/execute.ts'
import { digestOf, refuseIfProtected } from '../plan/decide.ts'
import { makePlan, type Plan } from '../plan/planner.ts'
import { decide, mustWait, needsOf, policingOf } from './approval.ts'
import { Policing } from './policing.ts'
import { release } from './release.ts'
import { type Ending, nextRevision, type Work } from './work.ts'

const NOTHING: StackDocument = { variables: {}, resources: {}, outputs: {} }

export const PERFORM: Record<Action, (work: Work) => Promise<Ending>> = {
  async plan(work) {
    const { run, stack, outcome, intent } = work
    if (!intent) return extend(work)
    await stack.recover()
    const plan = await planFor(work)
    outcome.changes = plan.changes
    outcome.outputs = hideSecrets(plan.evaluation.outputs(plan.program.outputs))
    const needs = plan.changes.length + outcome.settings.length > 0 ? await needsOf(work, policingOf(work, plan)) : []
    run.notes.push(...needs.map((need) => `an apply would need ${describeNeed(need)}`))
    return 'succeeded'
  },

  async check(work) {
    const { run, stack, outcome } = work
    const { revision, record } = stack
    if (!revision)
      throw new StackhandError('not_found', `stack "${record.name}" has no successful apply to check against`)
    await stack.recover()
    const plan = await makePlan(run, record, stack.entries, revision.document, revision)
    announce(work, plan)
    outcome.changes = plan.changes
    outcome.outputs = hideSecrets(record.outputs)
    outcome.revision = revision.number
    const status = outcome.changes.length > 0 ? 'drifted' : 'in_sync'
    await stack.save({ drift: { status, checkedAt: new Date().toISOString() } })
    return 'succeeded'
  },

  apply,
  rollback: apply,

  async destroy(work) {
    await refuseIfRead(work)
    if (!(await carryOut(work))) return 'awaiting_approval'
    await work.stack.remove()
    return 'succeeded'
  },

  async release(work) {
    if (!work.run.request.release) await refuseIfRead(work)
    return release(work)
  },
}

async function apply(work: Work): Promise<Ending> {
  const { run, stack, outcome, intent } = work
  if (!intent) return extend(work)
  const plan = await carryOut(work)
  if (!plan) return 'awaiting_approval'
  const outputs = await settling(work, async () => plan.evaluation.outputs(plan.program.outputs))
  const { document, template, released, authority } = intent
  const { data } = plan.evaluation
  const last = stack.revision
  const same =
    last &&
    outcome.changes.length === 0 &&
    sameJson([last.document, last.data, last.released, last.template], [document, data, released, template])
  const change = {
    outputs,
    drift: { status: 'in_sync' as const, checkedAt: new Date().toISOString() },
    settings: { callbackUrl: run.request.callback?.url ?? stack.record.settings.callbackUrl },
    template: templateView(template),
    reads: [...run.permits.reads].sort(),
  }
  const { settings, outputs: before } = stack.record
  const isSame = sameJson([settings, before], [change.settings, outputs]) && !work.lifetime.change
  if (same && stack.isStored && stack.isPublished() && isSame) await stack.save(change)
  else {
    const imports = plan.steps.some(({ op, resource }) => op === 'import' || resource.editsExisting)
    const permissions: Permission[] = [
      'apply',
      ...(template ? [] : ['resources' as const]),
      ...(imports ? ['import' as const] : []),
    ]
    await stack.publish(
      change,
      same ? undefined : nextRevision(work, { document, template, data, released, authority, permissions }),
    )
  }
  await stack.reconcile()
  outcome.outputs = hideSecrets(outputs)
  outcome.revision = stack.record.revision
  return 'succeeded'
}

/** A request that gives only a ttl. It asks no target, so it works while that is down. */
async function extend(work: Work): Promise<Ending> {
  const { run, stack, outcome, lifetime } = work
  outcome.plan = digestOf(work, [])
  outcome.outputs = hideSecrets(stack.record.outputs)
  outcome.revision = stack.record.revision
  if (!lifetime.change) return 'succeeded'
  const needs = await needsOf(work, new Policing(work, [], false))
  if (run.request.action === 'plan') return 'succeeded'
  if (mustWait(work, needs)) return 'awaiting_approval'
  await stack.publish({ expiresAt: lifetime.change.expiresAt })
  return 'succeeded'
}

async function planFor(work: Work): Promise<Plan> {
  const { run, stack, begun, intent } = work
  const pinned = { data: begun?.data ?? {}, released: intent?.released ?? {} }
  const plan = await makePlan(run, stack.record, stack.entries, intent?.document ?? NOTHING, pinned)
  refuseIfProtected(plan)
  announce(work, plan)
  return plan
}

function announce(work: Work, { steps, changes }: Plan): void {
  work.outcome.plan = digestOf(work, steps)
  work.run.report({ type: 'plan', changes })
}

/** Plans, decides and executes. Gives nothing if the plan has to be approved first. */
async function carryOut(work: Work): Promise<Plan | undefined> {
  const { run, stack, outcome, lifetime, intent } = work
  if (await stack.recover()) {
    // This run will overwrite the notes, so what they told us is published first.
    await stack.publish()
    await stack.reconcile()
  }
  const plan = await planFor(work)
  // A mistake in the outputs is found now rather than after the change.
  plan.evaluation.outputs(plan.program.outputs)
  const recheck = await decide(work, plan)
  if (!recheck) {
    outcome.changes = plan.changes
    return undefined
  }
  // Before the first write, so that even a stack whose apply fails half-way expires, and keeps what it reads.
  const early: Partial<StackRecord> = { reads: unique([...(stack.record.reads ?? []), ...run.permits.reads]).sort() }
  if (lifetime.change) early.expiresAt = lifetime.change.expiresAt
  const isNews = lifetime.change !== undefined || early.reads?.length !== (stack.record.reads?.length ?? 0)
  if (stack.isStored ? isNews : intent || plan.changes.length > 0) await stack.save(early, undefined, work.mostStacks)
  await settling(work, async () => {
    const before = stack.entries
    const { entries, changes, failure } = await execute(run, plan, work.pool, work.cipher, recheck)
    ;[stack.entries, outcome.changes] = [entries, changes]
    if (!hasCode(failure, 'lease_lost')) await stack.markLeftBehind(before)
    if (failure) throw failure
  })
  return plan
}

async function refuseIfRead({ run, asker }: Work): Promise<void> {
  const readers = await run.store.stacks.readersOf(run.request.stack)
  if (readers.length === 0) return
  const named = readers
    .filter((reader) => run.request.expiry || asker.access.can('read', placeOf(reader)))
    .map(({ name }) => name)
  const hidden = readers.length - named.length
  const all = [...named, ...(hidden > 0 ? [`${hidden} that you may not see`] : [])].join(', ')
  throw new StackhandError('in_use', `other stacks read its outputs: ${all}; change or destroy them first`)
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
