import { hideSecrets } from '../../../core/crypto/secrets.ts'
import { sameJson } from '../../../core/util/json.ts'
import { templateView } from '../../../services/stacks/views.ts'
import { upstreamsOf } from '../../drift/upstreams.ts'
import { sameReadings } from '../../plan/readings.ts'
import { type ActionContext, type Ending, nextRevision, settingsAfter } from '../action-context.ts'
import { planAndApply, savingOnFailure } from '../plan-and-apply.ts'
import { changeSettings } from './settings.ts'

export async function apply(work: ActionContext): Promise<Ending> {
  const { run, stack, outcome, intent } = work
  if (!intent) return changeSettings(work)
  const plan = await planAndApply(work)
  if (!plan) return 'awaiting_approval'
  const outputs = await savingOnFailure(work, async () => plan.evaluation.outputs(plan.program.outputs))
  const { document, template, released, authority } = intent
  const { data } = plan.evaluation
  const last = stack.revision
  const keepsUpstreams =
    last &&
    upstreamsOf(run.registry, last).every(({ place }) => sameJson(last.data[place]?.values, data[place]?.values))
  const keepsData = last && sameReadings(last.data, data)
  const same = run.request.repair
    ? keepsUpstreams
    : keepsData &&
      outcome.changes.length === 0 &&
      sameJson([last.document, last.released, last.template], [document, released, template])
  // What a repair had to read again is what later checks go by.
  const amended = last && run.request.repair && !sameJson(last.data, data) ? { ...last, data } : undefined
  const change = {
    outputs,
    halfApplied: undefined,
    settings: settingsAfter(work),
    template: templateView(template),
    reads: [...run.authorizer.reads].sort(),
  }
  const { settings, outputs: before, halfApplied } = stack.record
  const isSame = sameJson([settings, before], [change.settings, outputs]) && !work.lifetime.change && !halfApplied
  if (same && !amended && stack.isStored && stack.isPublished() && isSame) await stack.save(change)
  else
    await stack.publish(change, same ? amended : nextRevision(work, { document, template, data, released, authority }))
  await stack.reconcile()
  outcome.outputs = hideSecrets(outputs)
  outcome.revision = stack.record.revision
  return 'succeeded'
}
