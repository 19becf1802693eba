import { Problems } from '../../../core/input/problems.ts'
import { placesWith, shapeOf } from '../../../core/input/shape.ts'
import { validate } from '../../../core/input/validate.ts'
import { hasCode, StackhandError } from '../../../core/util/errors.ts'
import { filterValues, isPlainObject, mapValues, own, type Properties, unique } from '../../../core/util/json.ts'
import type { Resource } from '../../../stacks/provider/resource.ts'
import { IMPORTED_STATE } from '../../../stacks/terraform/imported-state.ts'
import { fillPattern } from '../../../stacks/terraform/pattern.ts'
import { mismatchesOf, planChange } from '../../../stacks/terraform/plan.ts'
import type { ObjectState, PluginApi } from '../../../stacks/terraform/plugin-api.ts'
import type { PluginType } from '../../../stacks/terraform/plugin-type.ts'
import { readLive } from '../../../stacks/terraform/read.ts'
import type { Fields } from '../../../stacks/terraform/schema.ts'
import { secretsIn, someOf } from '../secrets.ts'
import { type Conversion, isBlank } from './conversion.ts'
import { type StateInstance, textsIn } from './state.ts'

export interface PluginAccess {
  resource: Resource
  type: PluginType
  api: PluginApi
}

/** Has the provider itself say which properties give the object as it is, and whether an import finds it so. */
export async function convertWithPlugin(instance: StateInstance, plugin: PluginAccess): Promise<Conversion> {
  const { resource, type, api } = plugin
  const { identity, name, schema } = type
  if (instance.version > schema.version)
    throw new StackhandError('unsupported', "a later version of its provider has written it than the config's")
  const attributes = await api.upgrade(name, instance.version, instance.attributes)
  const inputs = await inputsFor(plugin, { attributes, private: '' })
  const problems = new Problems()
  validate(resource.inputs, inputs, problems)
  problems.throwIfAny()

  const plain = type.plain(attributes)
  function converted(importId: string, state: Properties): Conversion {
    const hasSecretState =
      placesWith('secret', shapeOf(type.shapes.attributes), state).length + secretsIn(state).length > 0 ||
      textsIn(state).some((text) => instance.sensitive.includes(text))
    const properties = isBlank(state) ? inputs : { ...inputs, [IMPORTED_STATE]: JSON.stringify(state) }
    return { resource, importId, properties, hasSecretState }
  }
  if (identity.kind === 'local') return converted(instance.address, plain)

  const id = identity.kind === 'named' ? fillPattern(identity.id, inputs) : String(plain.id ?? '')
  async function differencesOf({ properties }: Conversion): Promise<string[]> {
    const live = await readLive(type, { id, inputs: properties, outputs: {} }, api)
    if (!live) throw new StackhandError('not_found', 'its object is not on the target')
    return differing(plugin, inputs, live.raw)
  }
  const unread = await differencesOf(converted(id, {}))
  if (unread.length === 0) return converted(id, {})
  // What the provider does read back takes the place of these again, so an edit by hand still shows.
  const conversion = converted(
    id,
    filterValues(plain, (_, attribute) => unread.includes(attribute)),
  )
  const edited = await differencesOf(conversion)
  const note = `its object differs from the state in ${someOf(edited)}; settle that before you adopt it`
  return edited.length > 0 ? { ...conversion, note } : conversion
}

/**
 * A state has every attribute, also those that were never set and that conflict with the ones that were. So this starts
 * from those that are not blank, or else from those of them that the provider never fills in, and adds what a plan misses.
 */
async function inputsFor(plugin: PluginAccess, prior: ObjectState): Promise<Properties> {
  const { schema, rules, naming } = plugin.type
  const all = filterValues(plugin.type.inputsOf(prior.attributes), (_, name) => !own(rules.refusedAttributes, name))
  const filled = withoutBlanks(schema.fields, all)
  async function completed(start: Properties): Promise<Properties> {
    const missed = await differing(plugin, start, prior)
    const inputs = { ...start, ...filterValues(all, (_, name) => missed.includes(name)) }
    const left = missed.length > 0 ? await differing(plugin, inputs, prior) : []
    if (left.length === 0) return inputs
    throw new StackhandError('invalid_document', `its provider would change ${someOf(left)}, whatever is written`)
  }
  return completed(filled).catch((error) => {
    if (!hasCode(error, 'invalid_document')) throw error
    return completed(filterValues(filled, (_, name) => !schema.fields[name]?.computed || naming.includes(name)))
  })
}

function withoutBlanks(fields: Fields, block: Properties): Properties {
  const pruned = mapValues(block, (value, name) => {
    const { fields: inner, nesting } = fields[name] ?? {}
    if (!inner || nesting === 'map') return value
    const prune = (item: unknown): unknown => (isPlainObject(item) ? withoutBlanks(inner, item) : item)
    return Array.isArray(value) ? value.map(prune) : prune(value)
  })
  return filterValues(pruned, (value, name) => fields[name]?.required || !isBlank(value))
}

/** The attributes that the provider would change. */
async function differing({ type, api }: PluginAccess, inputs: Properties, prior: ObjectState): Promise<string[]> {
  const change = await planChange(type, inputs, prior, api)
  return unique(mismatchesOf(type, prior, change, []).map(({ path }) => String(path[0])))
}
