import { describeNeed } from '../../../core/access/approvals.ts'
import { hideSecrets } from '../../../core/crypto/secrets.ts'
import { isOperation } from '../../../core/model/operation.ts'
import { intendedAction } from '../../../core/model/request.ts'
import { keepObservations } from '../../apply/observations.ts'
import type { ActionContext, Ending } from '../action-context.ts'
import { needsOf, policyCheckOf } from '../approval.ts'
import { noteOutputChanges } from '../output-changes.ts'
import { refuseOtherPlan } from '../plan-digest.ts'
import { tryOperation } from '../plan-operation.ts'
import { planFor, plannedOutputs, warnOfPlan } from '../planning.ts'
import { refuseIfRead } from '../readers.ts'
import { move } from './move.ts'
import { release } from './release.ts'
import { changeSettings } from './settings.ts'

export async function plan(context: ActionContext): Promise<Ending> {
  const { attempt, stack, outcome, intent } = context
  const action = intendedAction(attempt.request)
  if (isOperation(action)) return tryOperation(context)
  if (action === 'release') return release(context)
  if (action === 'move') return move(context)
  if (action === 'destroy') await refuseIfRead(context)
  else if (!intent) return changeSettings(context)
  await stack.recover()
  const planned = await planFor(context)
  refuseOtherPlan(context)
  await keepObservations(attempt, planned)
  await warnOfPlan(context, planned)
  outcome.changes = planned.changes
  const outputs = await plannedOutputs(context, planned)
  outcome.outputs = hideSecrets(outputs)
  outcome.revision = stack.record.revision || null
  const isChange = noteOutputChanges(context, planned, outputs) || planned.changes.length + outcome.settings.length > 0
  const needs = isChange ? await needsOf(context, policyCheckOf(context, planned)) : []
  attempt.forecast = { outputs, needs }
  // A rollout shows what all its stacks need, once.
  if (attempt.request.rollout) return 'succeeded'
  attempt.notes.push(
    ...needs.map((need) => `${action === 'apply' ? 'an' : 'a'} ${action} would need ${describeNeed(need)}`),
  )
  return 'succeeded'
}
