import { placeOf } from '../../core/access/access.ts'
import type { Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import { type ChangeRequest, type RequestFields, sourceOf } from '../../core/model/request.ts'
import type { Properties } from '../../core/util/json.ts'
import type { Caller } from '../access/caller.ts'
import { visibleBrief } from '../access/visibility.ts'

/** What a promotion carries is fixed when it is sent, so that a later change to staging does not slip through with it. */
export async function promoted(
  { from, values }: NonNullable<RequestFields['promote']>,
  parameters: Properties,
  { store, access, config }: Pick<Caller, 'store' | 'access' | 'config'>,
  problems: Problems,
): Promise<ChangeRequest['template']> {
  const stack = await visibleBrief(store, access, from)
  const template = (await store.stacks.revision(stack))?.template
  if (!template || !Object.hasOwn(config.templates, template.name)) {
    const why = template ? `its template "${template.name}" is no longer offered` : 'it was not made from a template'
    problems.add(['promote', 'from'], `"${from}" cannot be promoted: ${why}`)
    return undefined
  }
  const known = Object.keys(template.parameters)
  for (const [index, name] of values.entries()) {
    if (!known.includes(name))
      problems.add(['promote', 'values', index], `"${from}" has no parameter "${name}"${suggest(name, known)}`)
    // Whoever can move a secret to a stack of their own can read it there.
    if (template.secrets.includes(name)) access.require('reveal', placeOf(stack))
  }
  const carried = Object.entries(template.parameters).filter(([name]) => values.includes(name))
  return {
    name: template.name,
    pinned: sourceOf(template),
    parameters: { ...Object.fromEntries(carried), ...parameters },
  }
}
