import { replaceSecrets, type WithSecrets } from '../../core/crypto/secrets.ts'
import { Problems } from '../../core/input/problems.ts'
import { HIDDEN_VALUE } from '../../core/model/request.ts'
import type { Revision } from '../../core/model/stack.ts'
import { filterValues, type Json, mapValues, own, type Properties } from '../../core/util/json.ts'
import type { Registry } from '../provider/registry.ts'
import { findAll } from './language/expression.ts'
import { parseInstance } from './language/instances.ts'
import { expressionsOf } from './language/nodes.ts'
import { compileProgram } from './language/program.ts'
import { literalOf } from './literal.ts'
import { fieldOf, withoutFields } from './request-file.ts'

type Sections = { variables: Properties; resources: Properties }

/**
 * An export's sections without the resources that have been released or moved. One that is still read becomes a variable
 * with its last values. `shown` has its secrets hidden already, since a released resource may be all that marked one.
 */
export function withoutReleased(
  registry: Registry,
  { document, released }: Pick<Revision, 'document' | 'released'>,
  shown: Sections,
  reveal: boolean,
): Sections {
  if (Object.keys(released).length === 0) return { variables: shown.variables, resources: shown.resources }
  const { levels, outputs } = compileProgram(registry, document, new Problems())
  const nameOf = (key: string): string => String(fieldOf(document.resources[key], 'name') ?? key)
  const gone = Object.keys(document.resources).filter((key) => own(released, nameOf(key)))
  const staying = levels
    .flat()
    .filter(({ path: [section, key] }) => section !== 'resources' || !gone.includes(`${key}`))
  const references = [...staying.flatMap(expressionsOf), outputs].flatMap((one) => findAll('reference', one))

  const variables = { ...shown.variables }
  for (const key of gone) {
    const fields = references.flatMap(({ name, access }) => (name === key ? [access[0]] : []))
    const last = writtenOut(released[nameOf(key)] as WithSecrets, reveal)
    if (fields.length > 0)
      variables[key] = filterValues(last, (_, field) => fields.includes(field) || fields.includes(undefined))
  }
  const instances = Object.keys(released).flatMap((name) => parseInstance(name) ?? [])
  const resources = mapValues(
    filterValues(shown.resources, (_, key) => !gone.includes(key)),
    (declaration, key) => {
      const keys = instances.flatMap((instance) => (instance.loop === nameOf(key) ? instance.key : []))
      return withoutInstances(withoutDependenciesOn(gone, declaration as Properties), keys)
    },
  )
  return { variables, resources }
}

function writtenOut({ values, secrets }: WithSecrets, reveal: boolean): Properties {
  const literal = { values: literalOf(values as Json, false) as Properties, secrets }
  return replaceSecrets(literal, (secret) => (reveal ? { 'fn::secret': secret } : HIDDEN_VALUE))
}

function withoutDependenciesOn(gone: string[], declaration: Properties): Properties {
  const options = (fieldOf(declaration, 'options') ?? {}) as Properties
  const all = [fieldOf(options, 'dependsOn') ?? []].flat()
  const dependsOn = all.filter((one) => !gone.some((key) => one === key || one === `\${${key}}`))
  if (dependsOn.length === all.length) return declaration
  return {
    ...withoutFields(declaration, ['options']),
    options: { ...withoutFields(options, ['dependsOn']), dependsOn },
  }
}

function withoutInstances(declaration: Properties, keys: string[]): Properties {
  if (keys.length === 0) return declaration
  const others = keys.map((key) => ({ 'fn::not': { 'fn::equals': ['${each.key}', literalOf(key, false)] } }))
  const all = [...[fieldOf(declaration, 'when') ?? []].flat(), ...others]
  // The language has no "and".
  const when = all.length === 1 ? all[0] : { 'fn::equals': [all, all.map(() => true)] }
  return { ...withoutFields(declaration, ['when']), when }
}
