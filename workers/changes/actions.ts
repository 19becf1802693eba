import { StackhandError } from '../../core/errors.ts'
import { suggest } from '../../core/input/suggest.ts'
import { sameJson } from '../../core/json.ts'
import { formatPath } from '../../core/paths.ts'
import type { Action, StackDocument } from '../../core/request.ts'
import { hideSecrets, type Marked } from '../../core/secrets.ts'
import type { Outcome } from '../../core/store/requests.ts'
import type { Revision } from '../../core/store/stacks.ts'
import { toMarked } from '../../stacks/language/values.ts'
import { execute } from '../engine/execute.ts'
import type { RunnerPool } from '../engine/runner-pool.ts'
import { resourceValue } from '../plan/evaluation.ts'
import { digestOf, isDestructive, makePlan, type Plan, refuseIfProtected } from '../plan/planner.ts'
import { changeOf } from '../plan/step.ts'
import { urnOf } from '../state/checkpoint.ts'
import type { StateCipher } from '../state/cipher.ts'
import { addressOf, resourceOf } from '../state/entry.ts'
import type { OpenStack } from './open-stack.ts'
import type { Run } from './run.ts'

export interface Work {
  run: Run
  stack: OpenStack
  pool: RunnerPool
  cipher: StateCipher
  /** The digest that was approved, if one was. */
  approved: string | undefined
  /** Filled in along the way, so that a failure still reports what was done. */
  outcome: Outcome
}

type Ending = 'succeeded' | 'awaiting_approval'

const NOTHING: StackDocument = { variables: {}, resources: {}, outputs: {} }

export const PERFORM: Record<Action, (work: Work) => Promise<Ending>> = {
  async plan(work) {
    await work.stack.recover()
    const plan = await planFor(work, work.run.request.document ?? NOTHING)
    work.outcome.changes = plan.steps.flatMap(changeOf)
    work.outcome.outputs = shown(work.run, plan.evaluation.outputs(plan.program.outputs))
    return 'succeeded'
  },

  async check(work) {
    const { stack, outcome } = work
    const { revision, record } = stack
    if (!revision)
      throw new StackhandError('not_found', `stack "${record.name}" has no successful apply to check against`)
    await stack.recover()
    outcome.changes = (await planFor(work, revision.document, revision)).steps.flatMap(changeOf)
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
    const outputs = await settling(work, async () =>
      withLeaksMarked(run, plan.evaluation.outputs(plan.program.outputs)),
    )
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

  async release(work) {
    const { run, stack, outcome } = work
    const names = run.request.release
    if (names) await stack.recover()
    const known = stack.entries.map(({ name }) => name)
    const missing = names?.find((name) => !known.includes(name) && !Object.hasOwn(stack.revision?.released ?? {}, name))
    if (missing !== undefined) {
      throw new StackhandError('not_found', `the stack has no resource "${missing}"${suggest(missing, known)}`)
    }
    const going = stack.entries.filter(({ name }) => names?.includes(name) ?? true)
    outcome.plan = digestOf(run, stack.record.revision, [])
    if (
      needsApproval(
        work,
        going.some(({ protect }) => protect),
      )
    )
      return 'awaiting_approval'
    run.notes.push(...going.map(({ name }) => `${name}: released; its object is left as it is`))
    if (!names) return stack.remove().then(() => 'succeeded')

    const released = { ...stack.revision?.released }
    for (const entry of going.filter(({ condemned }) => !condemned)) {
      const identity = { id: entry.id, urn: urnOf(run.request.stack, addressOf(entry)) }
      released[entry.name] = toMarked({ ...resourceValue(resourceOf(entry), entry.inputs, entry.outputs), ...identity })
    }
    stack.entries = stack.entries.filter((entry) => !going.includes(entry))
    await stack.publish({}, stack.revision && nextRevision(work, { ...stack.revision, released }))
    await stack.reconcile()
    outcome.revision = stack.record.revision
    return 'succeeded'
  },
}

async function planFor({ run, stack, outcome }: Work, document: StackDocument, replay?: Revision): Promise<Plan> {
  const plan = await makePlan(run, stack.record, stack.entries, document, replay)
  if (!replay) refuseIfProtected(plan)
  outcome.plan = digestOf(run, stack.record.revision, plan.steps)
  run.report({ type: 'plan', changes: plan.steps.flatMap(changeOf) })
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
  const planned = plan.steps.flatMap(changeOf)
  if (planned.length > 0 && needsApproval(work, isDestructive(plan))) {
    outcome.changes = planned
    return undefined
  }
  if (planned.length > 0 && !stack.isStored) await stack.save()
  await settling(work, async () => {
    const before = stack.entries
    const { entries, changes, failure } = await execute(run, plan, work.pool, work.cipher)
    ;[stack.entries, outcome.changes] = [entries, changes]
    await stack.markLeftBehind(before)
    if (failure) throw failure
  })
  return plan
}

/** If `step` fails, stores as much as is known to have happened before passing the failure on. */
async function settling<Result>({ stack }: Work, step: () => Promise<Result>): Promise<Result> {
  try {
    return await step()
  } catch (failure) {
    // With the target down, the journal and the claims stay for the next run to settle.
    const settled = await stack.recover().then(
      () => true,
      () => false,
    )
    if (settled && stack.entries.length === 0 && !stack.revision) await stack.remove()
    else {
      if (!stack.isPublished()) await stack.publish({ drift: { status: 'unknown', checkedAt: null } })
      if (settled) await stack.reconcile()
    }
    throw failure
  }
}

function needsApproval({ run, approved, outcome }: Work, destructive: boolean): boolean {
  if (approved === outcome.plan) return false
  if (approved) run.notes.push('the plan has changed since it was approved, so it needs approval again')
  return (
    approved !== undefined || run.target.approval === 'always' || (run.target.approval === 'destructive' && destructive)
  )
}

function nextRevision(
  { run, stack }: Work,
  content: Pick<Revision, 'document' | 'data' | 'released' | 'permissions'>,
): Revision {
  const made = { request: run.id, author: run.principal, createdAt: new Date().toISOString() }
  return { ...content, ...made, number: stack.record.revision + 1 }
}

/** Also hides an output that holds a known secret which came by a way that we cannot follow. */
function withLeaksMarked({ redactor }: Run, outputs: Marked): Marked {
  const leaks = (value: unknown): boolean =>
    typeof value === 'string' ? redactor.clean(value) !== value : Object.values(value ?? {}).some(leaks)
  const leaking = Object.entries(hideSecrets(outputs)).filter(([, value]) => leaks(value))
  return { ...outputs, secrets: [...outputs.secrets, ...leaking.map(([name]) => formatPath([name]))] }
}

function shown(run: Run, outputs: Marked): Outcome['outputs'] {
  return JSON.parse(JSON.stringify(hideSecrets(withLeaksMarked(run, outputs))))
}
