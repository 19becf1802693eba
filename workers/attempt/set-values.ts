import { scalarText } from '../../core/input/as-typed.ts'
import { decodeRequest } from '../../core/model/request-kinds.ts'
import type { Revision } from '../../core/model/stack.ts'
import { filterValues, mapValues, own, sameJson } from '../../core/util/json.ts'
import type { Intent } from '../../services/requests/intent.ts'
import { settableValue } from '../../stacks/document/kept-values.ts'
import { nameBefore } from '../../stacks/templates/bind.ts'
import { parseTemplate } from '../../stacks/templates/template.ts'
import type { AttemptContext } from './context.ts'

type SetBy = NonNullable<Revision['setBy']>

/**
 * Who has `set` which of the values that a request leads to. It notes those that a whole document or template would undo.
 * `base` is the revision that the request starts from, or goes back to.
 */
export function trackSetValues(context: AttemptContext, base: Revision | undefined, intent: Intent): Revision['setBy'] {
  const { id, request, principal, notes } = context
  const decoded = decodeRequest(request)
  const isWhole = decoded.kind === 'document' || (decoded.kind === 'template' && !decoded.template.pinned)
  const setBy: SetBy = {}
  for (const [earlier, setter] of Object.entries(base?.setBy ?? {})) {
    const name = nameNow(earlier, base, intent)
    const value = valueIn(intent, name)
    if (base && sameJson(valueIn(base, earlier), value)) setBy[name] = setter
    else if (isWhole) {
      const advice = value === undefined ? '' : `; to leave it alone, add "keep: [${name}]" to the request`
      notes.push(
        `this undoes the value of "${name}" that ${setter.by} set at ${setter.at} (${setter.request})${advice}`,
      )
    }
  }
  // A null puts a parameter back to its default.
  const set = decoded.kind === 'set' ? filterValues(decoded.set, (value) => value !== null) : {}
  const setter = { by: principal.name, at: new Date().toISOString(), request: id }
  const all = { ...mapValues(set, () => setter), ...setBy }
  return Object.keys(all).length > 0 ? all : undefined
}

/** `3` from a file and "3" from a command line are one value. */
function valueIn({ template, document }: Pick<Intent, 'template' | 'document'>, name: string): unknown {
  const value = template ? own(template.parameters, name) : settableValue(document, name)?.value
  return scalarText(value) ?? value
}

/** Another version of a template may have renamed a parameter. */
function nameNow(earlier: string, base: Revision | undefined, { template }: Intent): string {
  if (!template || template.version === base?.template?.version) return earlier
  const parameters = Object.entries(parseTemplate(template).parameters)
  return parameters.find(([name, parameter]) => nameBefore(name, parameter, base?.template) === earlier)?.[0] ?? earlier
}
