import type { Revision } from '../../core/model/stack.ts'
import { filterValues, mapTexts, mapValues, type Properties } from '../../core/util/json.ts'
import { settleScalars } from '../provider/values.ts'
import { isComputed } from './literal.ts'

/**
 * What a hook's mapping sees as `current`: a stack's parameters, or its document's config and variables. A mapping could copy a
 * secret into a reason or a plain value, so those are left out, with whatever is computed.
 */
export function currentValues(revision: Pick<Revision, 'template' | 'document'> | undefined): Properties {
  if (!revision) return {}
  const { template, document } = revision
  if (template) return filterValues(template.parameters, (_, name) => !template.secrets.includes(name))
  const plain = filterValues(document.variables, (value) => !isComputed(value))
  const config = mapValues(
    filterValues(document.config ?? {}, ({ secret }) => !secret),
    ({ value }) => value,
  )
  const variables = mapTexts(plain, (text) => text.replaceAll('$$', '$')) as Properties
  return settleScalars({ ...config, ...variables }) as Properties
}
