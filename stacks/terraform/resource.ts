import { z } from 'zod'
import { fieldsOf, shapeOf } from '../../core/input/shape.ts'
import { asStackhandError, hasCode, StackhandError } from '../../core/util/errors.ts'
import { canonicalJson, type Properties } from '../../core/util/json.ts'
import { memoize } from '../../core/util/memoize.ts'
import { withRetries } from '../../core/util/retry.ts'
import {
  type Instance,
  linksTo,
  type ReadContext,
  type Resource,
  type Write,
  type WriteContext,
} from '../provider/resource.ts'
import { IMPORTED_STATE, importedStateSchema } from './imported-state.ts'
import { fillPattern } from './pattern.ts'
import { mismatchesOf, planChange } from './plan.ts'
import { type ObjectState, type PluginApi, pluginOf } from './plugin-api.ts'
import { type PluginType, STATE } from './plugin-type.ts'
import { findByName, readLive, readRaw, resolveImport } from './read.ts'

const LAG_PAUSES_MS = [200, 1000]
const MAY_OVERWRITE = 'may overwrite an object that exists already, since nothing says which one this type creates'

const inputsOf = memoize(({ shapes }: PluginType) => shapes.inputs.extend({ [IMPORTED_STATE]: importedStateSchema }))

const outputsOf = memoize(({ shapes }: PluginType) =>
  shapes.outputs.extend({ [STATE]: z.string().meta({ secret: true, internal: true }) }),
)

/** A plugin's type, behind the same contract as a built-in one. */
export function pluginResource(type: PluginType): Resource {
  const { name, identity, schema } = type
  const { parent, mayOutlast, takesAlong } = identity
  const isUnclassified = identity.kind === 'unclassified'
  return {
    type: name,
    description: schema.description ?? '',
    get inputs() {
      return inputsOf(type)
    },
    get outputs() {
      return outputsOf(type)
    },
    identity: identityOf(type),
    claims: ({ id, inputs }) =>
      identity.kind === 'local' || identity.isShared?.(inputs) ? [] : [type.claimFor(id, inputs)],
    async read(instance, context) {
      const live = await readLive(type, instance, pluginOf(context))
      if (!live || identity.kind !== 'assigned' || !identity.credential) return live
      return { ...live, isCredential: context.isCredential?.(live.raw.attributes[identity.credential]) }
    },
    write: (asked, context) => write(type, asked as Write<Properties, Properties, ObjectState>, context),

    async remove({ instance, live }, context) {
      // The provider has renamed it in place, so this is now the object of the resource that replaces it.
      if (identity.kind === 'named' && hasOtherName(identity.id, instance.inputs, live.inputs)) return
      await pluginOf(context).send({ type: name, prior: live.raw as ObjectState, timeout: context.timeout })
    },

    fields: {
      get echoes() {
        return fieldsOf(shapeOf(type.shapes.outputs))
      },
    },
    diff: {
      async plan(inputs, { raw }, secrets, context) {
        const change = await planChange(type, inputs, raw as ObjectState, pluginOf(context))
        const mismatches = mismatchesOf(type, raw as ObjectState, change, secrets)
        return { mismatches, outputs: type.outputsOf(change.planned.attributes, inputs) }
      },
    },
    lifecycle: {
      mayOutlast,
      protect: takesAlong ? true : undefined,
      deletesFirst: isUnclassified,
      contents: ({ id, inputs }) => type.contentsOf(id, inputs),
      links: parent && ((inputs) => linksTo(parent.types, inputs[parent.attribute], true)),
    },
    policy: {
      editsExisting: isUnclassified,
      createWarning: isUnclassified ? MAY_OVERWRITE : undefined,
      deleteWarning: takesAlong && `deleting it deletes ${takesAlong}, whoever has made them`,
      async review(inputs, live, context) {
        refuseContradiction(type, inputs)
        const fault = await type.rules.faultOnServer?.(inputs, (path) => readRaw(type, { path }, pluginOf(context)))
        if (fault) throw new StackhandError('invalid_document', fault)
        // Whatever the provider has against a create is found before anything is written.
        if (!live) await planChange(type, inputs, undefined, pluginOf(context))
        return []
      },
    },
  }
}

function identityOf(type: PluginType): Resource['identity'] {
  const { identity } = type
  if (identity.kind === 'named')
    return { kind: 'named', locate: async (inputs) => ({ id: fillPattern(identity.id, inputs) }) }
  const byName = identity.kind === 'assigned' ? identity.byName : undefined
  return {
    kind: 'assigned',
    importId: ({ id }) =>
      identity.kind === 'local' || (identity.kind === 'assigned' && identity.whyNoImport) ? undefined : id,
    nameField: byName && 'name',
    findByName: byName && ((inputs, context) => findByName(type, byName, inputs, pluginOf(context))),
    isUntraceable: (inputs) => identity.kind !== 'local' && !(byName && inputs.name),
    resolveImport: (importId, inputs, context: ReadContext) =>
      context.once(canonicalJson(['import', type.claimFor(importId, inputs).key, importId]), () =>
        resolveImport(type, importId, inputs, pluginOf(context)),
      ),
  }
}

async function write(
  type: PluginType,
  { desired, found, previous, earlier }: Write<Properties, Properties, ObjectState>,
  context: WriteContext,
): ReturnType<Resource['write']> {
  const api = pluginOf(context)
  const { id, inputs } = desired
  // Some of its values were not known in the plan.
  refuseContradiction(type, inputs)
  // To us another name is another object. A provider that can rename one does so, since that keeps what is in it.
  const isRenamed = type.identity.kind === 'named' && earlier !== undefined && earlier.id !== id
  let prior = (previous?.live ?? found ?? (isRenamed ? await readLive(type, earlier, api) : undefined))?.raw
  let change = await planChange(type, inputs, prior, api)
  if (change.replacing.length > 0) {
    if (previous)
      throw new StackhandError('plan_changed', 'it now has to be replaced; send the request again for a new plan')
    prior = undefined
    change = await planChange(type, inputs, prior, api)
  }
  const { planned, config } = change
  const { object, failure } = await api.send({ type: type.name, prior, planned, config, timeout: context.timeout })
  if (!object) throw new StackhandError('verification_failed', 'its provider reported no error, but no object either')
  const outputs = { ...type.outputsOf(object.attributes, inputs), ...type.stored(object) }
  // IDs are shown, and that of a local object may be its value.
  const picked = type.identity.kind !== 'local' && type.idOf(object.attributes)
  if (!id) return { id: String(picked || crypto.randomUUID()), outputs, failure }
  if (failure || prior) return { outputs, failure }
  return {
    outputs,
    failure: await confirmFindable(type, { id, inputs, outputs: {} }, api).then(() => undefined, asStackhandError),
  }
}

function refuseContradiction({ identity }: PluginType, inputs: Properties): void {
  const contradiction = identity.contradiction?.(inputs)
  if (contradiction) throw new StackhandError('invalid_document', contradiction)
}

/** A pattern that is wrong finds nothing, and so would let every create through. */
function confirmFindable(type: PluginType, instance: Instance, api: PluginApi): Promise<void> {
  async function look(): Promise<void> {
    if (await readLive(type, instance, api)) return
    const message = `it was created, but its provider finds nothing by the import ID "${instance.id}"`
    throw new StackhandError('verification_failed', `${message}; check the identity of ${type.name} in the config`)
  }
  return withRetries(LAG_PAUSES_MS, look, (error, pause) => hasCode(error, 'verification_failed') && pause)
}

function hasOtherName(pattern: string, stored: Properties, live: Properties): boolean {
  return fillPattern(pattern, { ...stored, ...live }).toLowerCase() !== fillPattern(pattern, stored).toLowerCase()
}
