import { hideSecrets, type WithSecrets } from '../../core/crypto/secrets.ts'
import { sameJson } from '../../core/util/json.ts'
import type { Plan } from '../plan/planner.ts'
import type { ActionContext } from './action-context.ts'

/**
 * Notes the outputs that a new document changes without touching any resource, and says whether there are any. Other
 * stacks may follow them unasked, so such a request is reviewed like any other change.
 */
export function noteOutputChanges(context: ActionContext, plan: Plan, planned: WithSecrets): boolean {
  const { attempt, stack, intent, begun } = context
  if (plan.changes.length > 0 || begun || attempt.suspension) return false
  if (!intent || !stack.revision || sameJson(stack.revision.document, intent.document)) return false
  const { outputs } = stack.record
  const changed = Object.keys(outputs.values).filter((name) => !sameJson(outputs.values[name], planned.values[name]))
  const [before, after] = [hideSecrets(outputs), hideSecrets(planned)]
  for (const name of changed) {
    const [from, to] = [before, after].map((values) => JSON.stringify(values[name]) ?? 'nothing')
    attempt.notes.push(`the output "${name}" changes from ${from} to ${to}`)
  }
  return changed.length > 0
}
