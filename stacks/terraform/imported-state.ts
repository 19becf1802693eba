import { z } from 'zod'
import { filterValues, isPlainObject, own, type Properties } from '../../core/util/json.ts'
import type { PluginType } from './plugin-type.ts'
import { isConfigurable } from './schema.ts'
import { toConfig } from './values.ts'

/** The property that gives an import what only Terraform's state knows of an object. It is read by nothing else. */
export const IMPORTED_STATE = 'importedState'

export const importedStateSchema = z
  .string()
  .refine((text) => parse(text), 'must be a JSON object of attributes')
  .optional()
  .meta({ secret: true, internal: true })
  .describe("For an import: attributes from Terraform's state that the provider cannot read back, as JSON")

/**
 * The attributes that an import starts from, before the provider reads the object. For an object on a server, they are
 * only those that a document could set, and none that says which object it is.
 */
export function importedAttributes(type: PluginType, inputs: Properties): Properties | undefined {
  const given = parse(inputs[IMPORTED_STATE])
  if (!given) return undefined
  const { fields } = type.schema
  if (type.identity.kind === 'local') return toConfig(fields, given)
  const isAllowed = (name: string): boolean =>
    name !== 'id' && !type.naming.includes(name) && !own(type.rules.refusedAttributes, name)
  const taken = filterValues(
    fields,
    (field, name) => Object.hasOwn(given, name) && isConfigurable(field) && isAllowed(name),
  )
  return toConfig(taken, given)
}

function parse(text: unknown): Properties | undefined {
  try {
    const value: unknown = JSON.parse(String(text))
    return isPlainObject(value) ? value : undefined
  } catch {
    return undefined
  }
}
