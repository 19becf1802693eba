import { hasCode, StackhandError } from '../../core/util/errors.ts'
import { canonicalJson, type Properties, unique } from '../../core/util/json.ts'
import type { Claim } from '../provider/claim.ts'
import type { Instance, Live } from '../provider/resource.ts'
import type { ObjectState, PluginApi } from './plugin-api.ts'
import { type PluginType, STATE, type StoredState } from './plugin-type.ts'
import type { Assigned } from './rules.ts'
import { toConfig } from './values.ts'

export type PluginLive = Live<Properties, Properties, ObjectState>

/** Reads the object that the state has. Without one there, it looks for the ID as an import would. */
export async function readLive(type: PluginType, instance: Instance, api: PluginApi): Promise<PluginLive | undefined> {
  const { id, inputs, outputs } = instance
  const stored: StoredState | undefined = outputs[STATE] ? JSON.parse(String(outputs[STATE])) : undefined
  const object = await refresh(
    type,
    stored ? await upgraded(type, stored, api) : await imported(type, instance, api),
    api,
  )
  if (!object) return undefined
  const { identity } = type
  const importId = stored ? stored.importId : id
  const live = type.inputsOf(object.attributes)
  const found = {
    claim: type.claimFor(id, inputs),
    // Nothing tells an object from a later one of its name, so one that has changed counts as another.
    mark: identity.kind === 'named' ? api.digest(canonicalJson(live)) : id,
    importIds: unique([importId ?? id, id]),
  }
  const unread = identity.kind === 'named' && identity.unread
  return {
    inputs: live,
    outputs: { ...type.outputsOf(object.attributes, inputs), ...type.stored(object) },
    objects: identity.kind === 'local' && importId === undefined ? [] : [found],
    remark: unread ? `its provider does not read ${unread} back, so a change to that by hand is not seen` : undefined,
    raw: object,
  }
}

/** An import ID need not be the ID that the provider gives the object, and claims go by the latter. */
export async function resolveImport(type: PluginType, importId: string, inputs: Properties, api: PluginApi) {
  const object = await refresh(type, await imported(type, { id: importId, inputs }, api), api)
  return object
    ? { id: String(object.attributes.id ?? importId), outputs: type.stored(object, importId) }
    : { id: importId }
}

export async function findByName(
  type: PluginType,
  { source, argument, missing }: NonNullable<Assigned['byName']>,
  inputs: Properties,
  api: PluginApi,
): Promise<{ id: string; claim: Claim } | undefined> {
  if (!inputs.name) return undefined
  const fields = type.provider.dataSources[source]?.fields ?? {}
  try {
    const { id } = await api.readData(
      source,
      toConfig(fields, { ...pick(inputs, type.place), [argument]: inputs.name }),
    )
    return { id: String(id), claim: type.claimFor(String(id), inputs) }
  } catch (error) {
    if (!hasCode(error, 'target_rejected') || !missing.test(error.message)) throw error
    await api.confirmAnswering()
    return undefined
  }
}

async function refresh(type: PluginType, known: ObjectState | undefined, api: PluginApi) {
  const object = known && (await api.read(type.name, known))
  const telling = type.identity.kind === 'named' && type.identity.emptyWhenGone
  if (object && (!telling || object.attributes[telling])) return object
  await api.confirmAnswering()
  return undefined
}

async function upgraded(type: PluginType, stored: StoredState, api: PluginApi): Promise<ObjectState> {
  const { version, attributes } = stored
  if (version > type.schema.version) {
    const message = `a later version of its provider has written its state (schema ${version}, not ${type.schema.version})`
    throw new StackhandError('state_unreadable', `${message}; go back to that version`)
  }
  const current = version === type.schema.version ? attributes : await api.upgrade(type.name, version, attributes)
  return { attributes: current, private: stored.private }
}

async function imported(type: PluginType, { id, inputs }: Pick<Instance, 'id' | 'inputs'>, api: PluginApi) {
  const { name, identity, schema } = type
  if (id === '') return undefined
  if (identity.kind === 'local' && identity.hasSecretId) {
    throw new StackhandError(
      'invalid_document',
      `a ${name} cannot be imported, since its ID is its secret, and IDs are shown`,
    )
  }
  const object = await api.import(name, id)
  if (object !== 'unsupported') {
    return object && { ...object, attributes: { ...object.attributes, ...pick(inputs, type.place) } }
  }
  if (identity.kind !== 'named') throw new StackhandError('unsupported', `its provider cannot import a ${name}`)
  return { attributes: toConfig(schema.fields, { ...pick(inputs, type.naming), id }), private: '' }
}

function pick(values: Properties, names: string[]): Properties {
  return Object.fromEntries(Object.entries(values).filter(([name]) => names.includes(name)))
}
