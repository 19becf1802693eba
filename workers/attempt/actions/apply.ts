import { hideSecrets } from '../../../core/crypto/secrets.ts'
import { sameJson } from '../../../core/util/json.ts'
import { templateView } from '../../../services/stacks/views.ts'
import { upstreamsOf } from '../../drift/upstreams.ts'
import { sameReadings } from '../../plan/readings.ts'
import { type ActionContext, type Ending, nextRevision, settingsAfter } from '../action-context.ts'
import { planAndApply, savingOnFailure } from '../plan-and-apply.ts'
import { changeSettings } from './settings.ts'

export async function apply(context: ActionContext): Promise<Ending> {
  const { attempt, stack, outcome, intent } = context
  if (!intent) return changeSettings(context)
  const plan = await planAndApply(context)
  if (!plan) return 'awaiting_approval'
  const outputs = await savingOnFailure(context, async () => plan.evaluation.outputs(plan.program.outputs))
  const { document, template, released, authority, setBy } = intent
  const { data } = plan.evaluation
  const last = stack.revision
  const keepsUpstreams =
    last &&
    upstreamsOf(attempt.registry, last).every(({ place }) => sameJson(last.data[place]?.values, data[place]?.values))
  const keepsData = last && sameReadings(last.data, data)
  const same = attempt.request.repair
    ? keepsUpstreams
    : keepsData &&
      outcome.changes.length === 0 &&
      sameJson([last.document, last.released, last.template], [document, released, template])
  // What a repair had to read again is what later checks go by.
  const amended = last && attempt.request.repair && !sameJson(last.data, data) ? { ...last, data } : undefined
  const change = {
    outputs,
    halfApplied: undefined,
    received: attempt.request.document || attempt.request.template ? undefined : stack.record.received,
    settings: settingsAfter(context),
    template: templateView(template),
    reads: [...attempt.authorizer.reads].sort(),
  }
  const { settings, outputs: before, halfApplied } = stack.record
  const isSame = sameJson([settings, before], [change.settings, outputs]) && !context.lifetime.change && !halfApplied
  const content = { document, template, data, released, authority, setBy }
  if (same && !amended && stack.isStored && stack.isPublished() && isSame) stack.restate(change)
  else {
    await stack.publish(change, same ? amended : nextRevision(context, content))
    await stack.reconcile()
  }
  outcome.outputs = hideSecrets(outputs)
  outcome.revision = stack.record.revision
  return 'succeeded'
}
