import type { TemplateUse } from '../../core/model/request.ts'
import { nameBefore } from './bind.ts'
import { openParameters, parseTemplate } from './template.ts'

/** Says which of a stack's values another version of its template has no place for. It quotes no secret. */
export function droppedValues(before: TemplateUse | undefined, after: TemplateUse | undefined): string[] {
  if (!before || before.name !== after?.name) return []
  if (before.version === after.version) return []
  const open = Object.entries(openParameters(parseTemplate(after)))
  const carried = open.map(([name, parameter]) => nameBefore(name, parameter, before))
  return Object.entries(before.parameters).flatMap(([name, value]) => {
    if (carried.includes(name)) return []
    const shown = before.secrets.includes(name) ? '' : ` ${JSON.stringify(value)}`
    const why = Object.hasOwn(after.fixed, name)
      ? "stackhand's config now fixes that parameter"
      : `version ${after.version} of the template has no such parameter`
    return `the value${shown} of "${name}" is dropped: ${why}`
  })
}
