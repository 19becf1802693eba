import { StackhandError } from '../../core/util/errors.ts'
import { canonicalJson, filterValues, type Properties, unique } from '../../core/util/json.ts'
import { isRefusal } from '../provider/api.ts'
import type { Claim } from '../provider/claim.ts'
import type { Instance, Live } from '../provider/resource.ts'
import { IMPORTED_STATE, importedAttributes } from './imported-state.ts'
import type { ObjectState, PluginApi } from './plugin-api.ts'
import { type PluginType, STATE, type StoredState } from './plugin-type.ts'
import type { Assigned } from './rules.ts'
import { toConfig } from './values.ts'

export type PluginLive = Live<Properties, Properties, ObjectState>

/** Reads the object that the state has. Without one there, it looks for the ID as an import would. */
export async function readLive(type: PluginType, instance: Instance, api: PluginApi): Promise<PluginLive | undefined> {
  const { id, inputs, outputs } = instance
  const stored: StoredState | undefined = outputs[STATE] ? JSON.parse(String(outputs[STATE])) : undefined
  const known = stored ? await upgraded(type, stored, api) : await imported(type, instance, api)
  const refreshed = (await refresh(type, known, api)) ?? (await readBare(type, instance, api))
  if (!refreshed) return undefined
  const object = await withRaw(
    type,
    await withUnread(type, corrected(type, refreshed, inputs), inputs, api),
    instance,
    api,
  )
  const { identity } = type
  const importId = stored ? stored.importId : id
  const live = type.inputsOf(object.attributes)
  const found = {
    claim: type.claimFor(id, inputs),
    // Nothing tells an object from a later one of its name, so one that has changed counts as another.
    mark: identity.kind === 'named' ? api.digest(canonicalJson(live)) : id,
    importIds: unique([importId ?? id, id]),
  }
  return {
    inputs: live,
    outputs: { ...type.outputsOf(object.attributes, inputs), ...type.stored(object) },
    objects: (identity.kind === 'local' || identity.isShared?.(inputs)) && importId === undefined ? [] : [found],
    raw: object,
  }
}

/** An import ID need not be the ID that the provider gives the object, and claims go by the latter. */
export async function resolveImport(type: PluginType, importId: string, inputs: Properties, api: PluginApi) {
  const object = await refresh(type, await imported(type, { id: importId, inputs }, api), api)
  if (!object) return { id: importId }
  // IDs are shown, and that of a local object may be its value.
  const id = type.identity.kind === 'local' ? importId : type.idOf(object.attributes) || importId
  return { id, outputs: type.stored(object, importId) }
}

export async function findByName(
  type: PluginType,
  { source, argument, missing }: NonNullable<Assigned['byName']>,
  inputs: Properties,
  api: PluginApi,
): Promise<{ id: string; claim: Claim } | undefined> {
  if (!inputs.name) return undefined
  const found = await readData(type, source, { ...pick(inputs, type.place), [argument]: inputs.name }, api).catch(
    unless(missing),
  )
  if (found) return { id: String(found.id), claim: type.claimFor(String(found.id), inputs) }
  await api.confirmAnswering()
  return undefined
}

async function refresh({ name, identity }: PluginType, known: ObjectState | undefined, api: PluginApi) {
  const { isGone, missing } = identity.kind === 'named' ? identity : {}
  const object = known && (await api.read(name, known).catch(unless(missing)))
  if (object && !isGone?.(object.attributes)) return object
  await api.confirmAnswering()
  return undefined
}

function corrected({ identity }: PluginType, object: ObjectState, inputs: Properties): ObjectState {
  const corrections = identity.kind === 'assigned' ? identity.corrected?.(object.attributes, inputs) : undefined
  return { ...object, attributes: { ...object.attributes, ...corrections } }
}

/** Only where the document gives the attribute, since it may have a write-only twin that has to stay out of the state. */
async function withUnread(
  type: PluginType,
  object: ObjectState,
  inputs: Properties,
  api: PluginApi,
): Promise<ObjectState> {
  const unread = type.identity.kind === 'named' && type.identity.readByDataSource
  if (!unread || inputs[unread] === undefined) return object
  const data = await readData(type, type.name, pick(object.attributes, type.naming), api)
  return { ...object, attributes: { ...object.attributes, [unread]: data[unread] } }
}

/** Only where the document gives the attribute, since a provider may have another that the server keeps in its place. */
async function withRaw(
  type: PluginType,
  object: ObjectState,
  { id, inputs }: Instance,
  api: PluginApi,
): Promise<ObjectState> {
  const { identity, rules } = type
  const names = identity.kind === 'named' ? identity.readRaw?.filter((name) => inputs[name] !== undefined) : undefined
  if (!names?.length || !rules.rawSource) return object
  const raw = await readRaw(type, { ...pick(inputs, type.place), path: id }, api)
  const read = names.map((name) => [name, raw[name] ?? emptyLike(inputs[name])])
  return { ...object, attributes: { ...object.attributes, ...Object.fromEntries(read) } }
}

/** The server's own answer for a `path`. */
export async function readRaw(type: PluginType, where: Properties, api: PluginApi): Promise<Properties> {
  const { data_json: json } = await readData(type, type.rules.rawSource ?? '', where, api)
  return JSON.parse(String(json))
}

function emptyLike(value: unknown): unknown {
  if (typeof value === 'string') return ''
  return Array.isArray(value) ? [] : {}
}

/** A create that is cut off before the config leaves such a mount, and an update then completes it. */
async function readBare(type: PluginType, { id, inputs }: Instance, api: PluginApi): Promise<ObjectState | undefined> {
  const bare = type.identity.kind === 'named' ? type.identity.bare : undefined
  if (!bare) return undefined
  const fields = type.provider.resources[bare.resource]?.fields ?? {}
  const known = toConfig(fields, { ...pick(inputs, type.place), id })
  const mount = await api.read(bare.resource, { attributes: known, private: '' })
  if (!mount || !bare.types.includes(String(mount.attributes.type))) return undefined
  return { attributes: toConfig(type.schema.fields, mount.attributes), private: '' }
}

function readData({ provider }: PluginType, source: string, given: Properties, api: PluginApi): Promise<Properties> {
  return api.readData(source, toConfig(provider.dataSources[source]?.fields ?? {}, given))
}

function unless(missing: RegExp | undefined): (error: unknown) => undefined {
  return (error) => {
    if (!missing || !isRefusal(error, missing) || error.code !== 'target_rejected') throw error
  }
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
  const given = importedAttributes(type, inputs)
  if (identity.kind === 'local' && given) return { attributes: given, private: '' }
  if (identity.kind === 'local' && identity.hasSecretId) {
    throw new StackhandError(
      'invalid_document',
      `a ${name} cannot be imported, since its ID is its secret, and IDs are shown; give its attributes as ${IMPORTED_STATE}`,
    )
  }
  if (identity.kind === 'assigned' && identity.whyNoImport)
    throw new StackhandError('unsupported', `a ${name} cannot be imported: ${identity.whyNoImport}`)
  const object = await api.import(name, id)
  if (object !== 'unsupported') {
    return object && { ...object, attributes: { ...object.attributes, ...given, ...pick(inputs, type.place) } }
  }
  if (identity.kind !== 'named') throw new StackhandError('unsupported', `its provider cannot import a ${name}`)
  // A `get` has only the ID, and the provider may read by the property that it stands for.
  const [, whole] = /^\{(\w+)\}$/.exec(identity.id) ?? []
  const naming = { ...(whole && { [whole]: id }), ...pick(inputs, type.naming), id }
  return { attributes: { ...toConfig(schema.fields, naming), ...given }, private: '' }
}

function pick(values: Properties, names: string[]): Properties {
  return filterValues(values, (_, name) => names.includes(name))
}
