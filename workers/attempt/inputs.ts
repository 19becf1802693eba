import type { RequestRecord } from '../../core/model/record.ts'
import type { Revision } from '../../core/model/stack.ts'
import { own, type Properties, sameJson } from '../../core/util/json.ts'
import { templateView } from '../../services/stacks/views.ts'
import { shownValues } from '../../stacks/document/shown-values.ts'
import type { ActionContext } from './action-context.ts'

/** The template and its values, or else the variables that are set. These say more to a person than the plan does. */
export function inputsOf({ attempt, stack, intent }: ActionContext): RequestRecord['inputs'] {
  const { set = {}, repair, action } = attempt.request
  if (!intent || repair || action === 'check') return undefined
  const { template } = intent
  if (!template && Object.keys(set).length === 0) return undefined

  const shownIn = (state: Pick<Revision, 'template' | 'document'>): Properties =>
    templateView(state.template)?.parameters ?? shownValues(attempt.registry, state.document)
  const last = stack.revision?.template?.name === template?.name ? stack.revision : undefined
  const before = last && shownIn(last)
  const values = Object.entries(shownIn(intent)).flatMap(([field, value]) => {
    // A secret reads the same before and after, so the real values have to tell.
    const isChanged = template
      ? last && !sameJson(own(last.template?.parameters, field), template.parameters[field])
      : Object.hasOwn(set, field)
    if (!template && !isChanged) return []
    return { name: field, value, ...(isChanged && { changed: true as const, before: own(before, field) }) }
  })
  const earlier = last?.template?.version
  const upgrade = earlier !== template?.version && { versionBefore: earlier }
  return { template: template && { name: template.name, version: template.version, ...upgrade }, values }
}
