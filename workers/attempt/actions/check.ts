import { hideSecrets } from '../../../core/crypto/secrets.ts'
import { keepObservations } from '../../apply/observations.ts'
import { compareWithRevision } from '../../drift/check.ts'
import type { ActionContext, Ending } from '../action-context.ts'
import { reportPlan } from '../planning.ts'

export async function check(context: ActionContext): Promise<Ending> {
  const { attempt, stack, outcome } = context
  const { plan, finding } = await compareWithRevision(attempt, stack, context.asker.config)
  reportPlan(context, { ...plan, changes: finding.changes })
  await keepObservations(attempt, plan)
  attempt.upstreamDrift = finding.upstream
  if (finding.upstream) attempt.notes.push(finding.upstream.cause)
  outcome.changes = finding.changes
  outcome.outputs = hideSecrets(stack.record.outputs)
  outcome.revision = stack.record.revision
  return 'succeeded'
}
