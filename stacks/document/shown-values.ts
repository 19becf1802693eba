import { HIDDEN } from '../../core/crypto/secrets.ts'
import { scalarText } from '../../core/input/as-typed.ts'
import type { StackDocument } from '../../core/model/request.ts'
import { filterValues, mapValues, own, type Properties, sameJson } from '../../core/util/json.ts'
import { child } from '../../core/util/paths.ts'
import type { Registry } from '../provider/registry.ts'
import { currentValues } from './current-values.ts'
import { withSecretsHidden } from './hidden-values.ts'
import { secretIn } from './request-file.ts'

/** The config and variables that `set` can change. One that is secret, or is used as a secret, reads as hidden. */
export function shownValues(registry: Registry, document: StackDocument): Properties {
  const [plain, hidden] = [currentValues({ document }), withSecretsHidden(registry, document)]
  const variables = filterValues(
    document.variables,
    (value, name) => scalarText(Object.hasOwn(plain, name) ? value : secretIn(value)) !== undefined,
  )
  return mapValues<unknown, unknown>({ ...document.config, ...variables }, (_, name) => {
    const [shown, written] = Object.hasOwn(variables, name)
      ? [child(hidden.variables, name), variables[name]]
      : [child(child(hidden.config, name), 'value'), own(document.config, name)?.value]
    return Object.hasOwn(plain, name) && sameJson(shown, written) ? plain[name] : HIDDEN
  })
}
