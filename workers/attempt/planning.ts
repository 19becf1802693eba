import type { WithSecrets } from '../../core/crypto/secrets.ts'
import { describeOverride } from '../../core/model/operation.ts'
import { EMPTY_DOCUMENT, RESOURCES_REQUIRED } from '../../core/model/request.ts'
import { isRemediation } from '../../core/model/request-kinds.ts'
import type { Revision, StackBrief } from '../../core/model/stack.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { isOn } from '../../services/drift/silence.ts'
import { changedUpstreams, dataWithout } from '../drift/upstreams.ts'
import { refuseIfProtected, refuseToDeleteReceived } from '../plan/decide.ts'
import { comparisonFor, isResolved } from '../plan/diff.ts'
import { makePlan, type Plan } from '../plan/planner.ts'
import { refuseUnknownNames } from '../plan/replace.ts'
import type { ResourceState } from '../state/entry.ts'
import { type ActionContext, settingsAfter } from './action-context.ts'
import { inputsOf } from './inputs.ts'
import { digestOf } from './plan-digest.ts'
import { refuseCycle, refuseIfReadersBreak } from './readers.ts'
import { withPlannedUpstreams } from './rollout.ts'

export async function planFor(context: ActionContext): Promise<Plan> {
  const { attempt, stack, begun, intent } = context
  if (attempt.request.onlyOutputs && stack.entries.length > 0) {
    throw new StackhandError('invalid_document', `resources: ${RESOURCES_REQUIRED}`)
  }
  context.outcome.inputs = inputsOf(context)
  const pinned = { data: { ...(await replayedData(context)), ...begun?.data }, released: intent?.released ?? {} }
  const { replace = [] } = attempt.request
  // An older Redis has not noted what the request began, but the state has its revision.
  const pending = stack.revision?.request === attempt.id ? [] : replace
  const mustReplace = (name: string, entry: ResourceState): boolean =>
    pending.includes(name) && attempt.claimsOf(entry).some(({ key }) => begun?.replacing?.includes(key) ?? true)
  const make = (notes = attempt.notes): Promise<Plan> =>
    attempt.stopwatch.time('plan', () =>
      makePlan(
        { ...attempt, mustReplace, notes, adopts: attempt.request.adopt },
        stack,
        intent?.document ?? EMPTY_DOCUMENT,
        pinned,
        stack.revision?.data,
      ),
    )
  const { action, rollout } = attempt.request
  const plan = await (action === 'plan' ? withPlannedUpstreams(attempt, make) : make())
  refuseUnknownNames(replace, plan.steps)
  refuseIfProtected(plan)
  if (intent) refuseToDeleteReceived(plan, stack.record.received)
  if (intent && !attempt.suspension) attempt.notes.push(...attempt.overrides.map(describeOverride))
  reportPlan(context, plan)
  // A rollout's reader keeps its digest if all but its upstreams' outputs is as it was. This looks second, so that it
  // sees any edit that the real plan has seen.
  if (action !== 'plan' && rollout?.upstreams?.length && !begun)
    context.outcome.plan = digestOf(context, (await withPlannedUpstreams(attempt, () => make([]))).steps)
  return plan
}

/** A repair keeps what data sources said. Unless it only remediates, it takes the new outputs of other stacks. */
async function replayedData({ attempt, stack: { revision } }: ActionContext): Promise<Revision['data']> {
  if (!attempt.request.repair || !revision) return {}
  if (isRemediation(attempt.request)) return revision.data
  return dataWithout(revision, await changedUpstreams(attempt, revision))
}

/** Throws if they would fail a stack that reads them, or if the plan closes a cycle of such stacks. */
export async function plannedOutputs(
  context: ActionContext,
  { evaluation, program }: Plan,
  readers?: StackBrief[],
): Promise<WithSecrets> {
  const { attempt, stack } = context
  const outputs = evaluation.outputs(program.outputs)
  if (isRemediation(attempt.request)) return outputs
  // A cycle that is there already does no harm until a stack in it follows.
  const tolerated = isOn(settingsAfter(context).drift, 'follow') ? [] : (stack.record.reads ?? [])
  const added = [...attempt.authorizer.reads].filter((name) => !tolerated.includes(name))
  await refuseCycle(attempt, added)
  await refuseIfReadersBreak(context, outputs, readers)
  return outputs
}

/** Notes what the servers foresee will not become ready. It is only advice, so a server that cannot tell is no failure. */
export async function warnOfPlan({ attempt }: ActionContext, { steps }: Plan): Promise<void> {
  const warnings = steps.map(async ({ name, resource, op, desired, live, entry }) => {
    if (!op || !desired?.instance || !isResolved(desired)) return []
    const reader = { ...attempt.readContext(resource), ...comparisonFor(desired.options, entry) }
    const staying = op === 'update' ? live : undefined
    const warning = await resource.lifecycle.foresee?.(desired.instance.inputs, staying, reader).catch(() => undefined)
    return warning ? `${name}: ${warning}` : []
  })
  attempt.notes.push(...(await Promise.all(warnings)).flat())
}

/** A later pass shows no plan, since it only goes on with the first. */
export function reportPlan(context: ActionContext, { steps, changes }: Plan): void {
  context.outcome.plan = digestOf(context, steps)
  const sources = steps.flatMap(({ name, source }) => (source?.length ? { name, diff: source } : []))
  if (context.attempt.isWake) return
  context.attempt.report({ type: 'plan', changes, ...(sources.length > 0 && { sources }) })
}
