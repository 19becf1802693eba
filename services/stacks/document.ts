import { placeOf } from '../../core/access/access.ts'
import { HIDDEN_VALUE, type TemplateUse } from '../../core/model/request.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { filterValues, mapValues, type Properties } from '../../core/util/json.ts'
import { withSecretsHidden } from '../../stacks/document/hidden-values.ts'
import { withoutReleased } from '../../stacks/document/without-released.ts'
import { isNamedSecret } from '../../stacks/templates/parameters.ts'
import { audit, type Caller } from '../access/caller.ts'
import { visibleBrief } from '../access/visibility.ts'

/** A stack's current revision, as the request that would leave it as it is. */
export async function getDocument(caller: Caller, name: string, { reveal = false }): Promise<Properties> {
  const { registry, store, access } = caller
  const stack = await visibleBrief(store, access, name)
  if (reveal) access.require('reveal', placeOf(stack))
  const revision = await store.stacks.revision(stack)
  if (!revision)
    throw new StackhandError('not_found', `stack "${name}" has no document, since no apply of it has succeeded`)
  const { target, settings } = stack
  if (reveal) await audit(caller, 'document.revealed', { stack: name, target })
  const { template, document } = revision
  const head = { stack: name, target, drift: settings.drift }
  if (template) return { ...head, template: template.name, parameters: parametersOf(template, reveal) }
  const shown = reveal ? document : withSecretsHidden(registry, document)
  const sections = {
    config: shown.config,
    ...withoutReleased(registry, revision, shown, reveal),
    outputs: shown.outputs,
  }
  return { ...head, ...filterValues(sections, (value, key) => key === 'resources' || Object.keys(value ?? {}).length) }
}

/** Defaults are left out, so that they go on following the template. */
function parametersOf({ given, parameters, secrets }: TemplateUse, reveal: boolean): Properties {
  return mapValues(given ?? parameters, (value, name) =>
    reveal || !secrets.includes(name) || isNamedSecret(value) ? value : HIDDEN_VALUE,
  )
}
