import { join } from 'node:path'
import { stringify } from 'yaml'
import { mapValues } from '../../core/util/json.ts'
import { PACKAGE_ROOT } from '../../infra/toolchain/ensure.js'

/** One of the templates that stackhand ships, as an entry of a config. */
export const shipped = (name, fixed = {}) => ({
  source: { file: join(PACKAGE_ROOT, 'stacks/templates', `${name}.yaml`) },
  fixed,
})

/** A template that writes each of its parameters to a key under the stack's name. */
export function keysTemplate(parameters, rest = {}) {
  const subkeys = mapValues(parameters, ({ of }, name) =>
    of ? { 'fn::toJSON': `\${parameters.${name}}` } : `\${parameters.${name}}`,
  )
  const resources = { keys: { type: 'consul:KeyPrefix', properties: { pathPrefix: '${stackhand.stack}/', subkeys } } }
  return stringify({ parameters, resources, ...rest })
}
