import type { WithSecrets } from '../../core/crypto/secrets.ts'
import { RESOURCES_REQUIRED, type StackDocument } from '../../core/model/request.ts'
import { isRemediation } from '../../core/model/request-kinds.ts'
import type { Revision } from '../../core/model/stack.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { isOn } from '../../services/drift/silence.ts'
import { changedUpstreams, dataWithout } from '../drift/upstreams.ts'
import { refuseIfProtected } from '../plan/decide.ts'
import { makePlan, type Plan } from '../plan/planner.ts'
import { type ActionContext, settingsAfter } from './action-context.ts'
import { digestOf } from './plan-digest.ts'
import { refuseCycle, refuseIfReadersBreak } from './readers.ts'

const EMPTY_DOCUMENT: StackDocument = { variables: {}, resources: {}, outputs: {} }

export async function planFor(work: ActionContext): Promise<Plan> {
  const { run, stack, begun, intent } = work
  if (run.request.onlyOutputs && stack.entries.length > 0) {
    throw new StackhandError('invalid_document', `resources: ${RESOURCES_REQUIRED}`)
  }
  const pinned = { data: { ...(await replayedData(work)), ...begun?.data }, released: intent?.released ?? {} }
  const plan = await run.stopwatch.time('plan', () =>
    makePlan(run, stack.record, stack.entries, intent?.document ?? EMPTY_DOCUMENT, pinned, stack.revision?.data),
  )
  refuseIfProtected(plan)
  reportPlan(work, plan)
  return plan
}

/** A repair keeps what data sources said. Unless it only remediates, it takes the new outputs of other stacks. */
async function replayedData({ run, stack: { revision } }: ActionContext): Promise<Revision['data']> {
  const { repair } = run.request
  if (!repair || !revision) return {}
  return isRemediation(run.request) ? revision.data : dataWithout(revision, await changedUpstreams(run, revision))
}

/** Throws if they would fail a stack that reads them, or if the plan closes a cycle of such stacks. */
export async function plannedOutputs(work: ActionContext, { evaluation, program }: Plan): Promise<WithSecrets> {
  const { run, stack } = work
  const outputs = evaluation.outputs(program.outputs)
  if (isRemediation(run.request)) return outputs
  // A cycle that is there already does no harm until a stack in it follows.
  const tolerated = isOn(settingsAfter(work).drift, 'follow') ? [] : (stack.record.reads ?? [])
  await refuseCycle(
    run,
    [...run.authorizer.reads].filter((name) => !tolerated.includes(name)),
  )
  await refuseIfReadersBreak(work, outputs)
  return outputs
}

export function reportPlan(work: ActionContext, { steps, changes }: Plan): void {
  work.outcome.plan = digestOf(work, steps)
  const sources = steps.flatMap(({ name, source }) => (source?.length ? { name, diff: source } : []))
  work.run.report({ type: 'plan', changes, ...(sources.length > 0 && { sources }) })
}
