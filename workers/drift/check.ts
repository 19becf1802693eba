import { Access, placeOf } from '../../core/access/access.ts'
import type { Config } from '../../core/config/schema.ts'
import { awaitsEndOfSnooze, type Finding } from '../../core/model/drift-state.ts'
import type { Revision } from '../../core/model/stack.ts'
import { asStackhandError, hasCode, StackhandError } from '../../core/util/errors.ts'
import { canonicalJson, sameJson } from '../../core/util/json.ts'
import { observe } from '../../services/drift/observe.ts'
import { DRIFT_PRINCIPAL } from '../../services/drift/repair.ts'
import { keepObservations, observationsIn } from '../apply/observations.ts'
import type { WorkerContext } from '../context.ts'
import { Authorizer } from '../plan/authorizer.ts'
import { type PlanContext, planContext } from '../plan/context.ts'
import { makePlan, type Plan } from '../plan/planner.ts'
import { StackView } from '../plan/stack-view.ts'
import type { Target } from '../providers/target.ts'
import { Stopwatch } from '../stopwatch.ts'
import { changedUpstreams, dataWithout, describeChanged } from './upstreams.ts'

/** Those by which a plan says that the new values will not do, and not that the target is in trouble. */
const UNUSABLE = ['invalid_document', 'not_found', 'forbidden', 'already_exists', 'claimed', 'target_rejected'] as const

export interface Comparison {
  /** Against the revision as it was applied. */
  plan: Plan
  finding: Extract<Finding, { kind: 'checked' }>
}

/** What it would take to make the live objects match the last applied revision. It only reads. */
export async function compareWithRevision(context: PlanContext, stack: StackView, config: Config): Promise<Comparison> {
  const { revision, record } = stack
  if (!revision)
    throw new StackhandError('not_found', `stack "${record.name}" has no successful apply to check against`)
  await stack.recover(stack.notesAtStart)
  const access = new Access(revision.authority ?? revision.author, config)
  const authority = { access, place: placeOf(record), isTemplate: !!revision.template }
  const planWith = (on: PlanContext, data: Revision['data']): Promise<Plan> =>
    context.stopwatch.time('plan', () => makePlan(on, stack, revision.document, { ...revision, data }))
  context.authorizer.holdReadsTo(authority)
  const plan = await planWith(context, revision.data).catch((error) => {
    if (!hasCode(error, 'invalid_document')) throw error
    const advice = 'to have the stack checked again, correct its document and apply it'
    const message = `revision ${record.revision} is not accepted any more: ${error.message} (${advice})`
    throw new StackhandError(error.code, message, error)
  })
  const edits = plan.changes
  const changed = await changedUpstreams(context, revision)
  if (changed.length === 0) return { plan, finding: { kind: 'checked', changes: edits } }

  // New values can lead anywhere, so they are held to all that an apply would be.
  const authorizer = new Authorizer(context.store, config, context.registry)
  authorizer.holdTo(authority)
  let [changes, cause] = [edits, describeChanged(changed)]
  try {
    const replanned = await planWith({ ...context, authorizer, notes: [] }, dataWithout(revision, changed))
    const effectOf = (one: Plan): unknown => [one.changes, one.evaluation.outputs(one.program.outputs)]
    if (sameJson(effectOf(replanned), effectOf(plan))) return { plan, finding: { kind: 'checked', changes } }
    changes = replanned.changes
  } catch (error) {
    if (!hasCode(error, ...UNUSABLE)) throw error
    cause += `, and cannot be taken: ${context.redactor.clean(error.message)}`
  }
  // Where no object would change, as when a value is only passed on, the reference is what differs.
  if (changes.length === 0) changes = changed.map(({ change }) => change)
  const digest = context.store.db.keyring.digest(canonicalJson(changed.map(({ stack, outputs }) => [stack, outputs])))
  return { plan, finding: { kind: 'checked', changes, upstream: { cause, digest, edits } } }
}

/**
 * A check for a schedule or an event. It takes no lease and leaves no request, so it holds up nothing. If a request
 * comes between its start and its end, what it saw is dropped. Says false if it has to be done again for that.
 */
export async function checkInBackground(worker: WorkerContext, target: Target, name: string): Promise<boolean> {
  const { store, config, shutdown } = worker
  const snapshot = await store.drift.snapshot(name)
  if (!snapshot || snapshot.stack.target !== target.name || snapshot.stack.revision === 0) return true
  // What was found during a snooze is still told when that ends.
  if (snapshot.stack.settings.drift === false && !awaitsEndOfSnooze(snapshot.state)) return true
  if (snapshot.isBusy && (await store.suspensions.deferCheck(name))) return true
  const finding = !snapshot.isBusy && (await find(worker, target, name))
  return finding && !shutdown.aborted && observe(store, config, snapshot, finding)
}

async function find(worker: WorkerContext, target: Target, name: string): Promise<Finding> {
  const { store, config, shutdown, log } = worker
  const check = { stackName: name, isCheck: true, principal: DRIFT_PRINCIPAL, target }
  const context = planContext(worker, { ...check, stopwatch: new Stopwatch(), signal: shutdown })
  try {
    const stack = await StackView.read(context, worker)
    const { plan, finding } = await compareWithRevision(context, stack, config)
    if (observationsIn(context, plan).length > 0) {
      await store.leases.ifFree(name, async (lease) => {
        const isCurrent = (await store.stacks.get(name))?.updatedAt === stack.record.updatedAt
        if (isCurrent) await keepObservations({ ...context, store, lease }, plan)
      })
    }
    return finding
  } catch (thrown) {
    const { code, message, stack: trace } = asStackhandError(thrown)
    if (code === 'internal' && !shutdown.aborted)
      log('error', context.redactor.clean(trace ?? message), { stack: name })
    return { kind: 'unreadable', cause: context.redactor.clean(message) }
  }
}
