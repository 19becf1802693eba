import { HIDDEN, hideSecrets, type WithSecrets } from '../../core/crypto/secrets.ts'
import { childShape, fieldsOf, shapeOf } from '../../core/input/shape.ts'
import { hasCode } from '../../core/util/errors.ts'
import { filterValues, type Properties, sameJson } from '../../core/util/json.ts'
import { namesObject } from '../../stacks/document/language/resolve.ts'
import type { Claim } from '../../stacks/provider/claim.ts'
import { keepLive } from '../../stacks/provider/compare.ts'
import type { Instance, Live, Resource } from '../../stacks/provider/resource.ts'
import { withStandIns } from '../../stacks/provider/stand-ins.ts'
import { fromMarked, hasUnknown, toMarked, UNKNOWN } from '../../stacks/provider/values.ts'
import type { ResourceState } from '../state/entry.ts'
import type { PlanContext } from './context.ts'
import type { Declared } from './evaluation.ts'
import { liveInputs } from './marking.ts'

/** What a resource is to become. */
export interface Desired extends Declared {
  /** Where that is, if it is known yet. Its inputs have stand-ins for whatever else is not. */
  instance: Instance | undefined
  claims: Claim[]
}

/** Completes declared inputs with earlier and default values and with `ignoreChanges`, and finds where they lead. */
export function resolveDesired(
  context: PlanContext,
  declared: Declared,
  entry?: ResourceState,
  live?: Live,
): Promise<Desired> {
  const now = entry && live && liveInputs(declared.node.resource, entry, live)
  // Where the server picks the ID, the object is the one that the stack has, or the one to import.
  return complete(context, declared, entry, now, entry ? live && entry.id : declared.options.import)
}

/** The same for a resource that has no live object, with what is at its place already, as for an import. */
export async function resolveNew(
  context: PlanContext,
  declared: Declared,
  entry?: ResourceState,
): Promise<{ desired: Desired; found?: Live }> {
  const { resource } = declared.node
  const desired = await resolveDesired(context, declared, entry)
  const found = desired.instance && (await resource.read(desired.instance, context.readContext(resource)))
  if (!found?.objects.length) return { desired, found }
  const named = entry ? declared : keepingName(declared, found)
  const ignores = declared.options.ignoreChanges.length > 0
  if (named === declared && !ignores) return { desired, found }
  const now = ignores ? liveInputs(resource, desired, found) : undefined
  return { desired: await complete(context, named, entry, now, declared.options.import ?? desired.instance?.id), found }
}

/** An object that is taken over keeps its name, unless the document gives one. */
function keepingName(declared: Declared, found: Live): Declared {
  const { node, inputs } = declared
  const { autoname } = node.resource.identity
  if (!autoname || inputs.values[autoname] !== undefined) return declared
  return { ...declared, inputs: { ...inputs, values: { ...inputs.values, [autoname]: found.inputs[autoname] } } }
}

async function complete(
  context: PlanContext,
  declared: Declared,
  entry?: ResourceState,
  now?: Properties,
  picked?: string,
): Promise<Desired> {
  const { node, options } = declared
  const { resource } = node
  const [shape, reader] = [shapeOf(resource.inputs), context.readContext(resource)]
  let given = { ...fromMarked(declared.inputs) }
  for (const field of fieldsOf(shape).filter((name) => shape.properties?.[name]?.sticky)) {
    given[field] ??= entry?.inputs.values[field]
  }
  const { madeUpName: madeUp } = declared
  if (resource.identity.autoname) given[resource.identity.autoname] ??= options.import?.split('/').at(-1) ?? madeUp
  given =
    resource.identity.withNames?.(given, { madeUp, importId: options.import, before: entry?.inputs.values }) ?? given
  given = resource.fields.withDefaults?.(given, entry?.inputs.values) ?? given
  const defaults = await resource.fields.defaults?.(toMarked(given).values, reader)
  for (const [field, value] of Object.entries(defaults ?? {})) given[field] ??= value

  const patterns = now ? options.ignoreChanges : []
  const wanted = patterns.reduce<unknown>((result, pattern) => keepLive(shape, result, now, pattern), given)
  const inputs = toMarked(filterValues(wanted as Properties, (item) => item !== undefined))

  context.authorizer.requireUse(resource, inputs.values)
  const known = locatable(resource, inputs.values)
  const place =
    resource.identity.kind === 'named'
      ? known && (await resource.identity.locate(known, reader).catch((error) => hideQuoted(error, inputs)))
      : picked &&
        ((!entry && known && (await resource.identity.resolveImport?.(picked, known, reader))) || { id: picked })
  const instance = place && known ? { outputs: {}, ...place, inputs: known } : undefined
  if (instance && entry && now) keepInternalOutputs(context, instance, entry)
  if (resource.fields.source && instance) context.authorizer.requireUse(resource, instance.outputs)
  return { ...declared, inputs, instance, claims: instance ? resource.claims(instance) : [] }
}

/** A plugin needs what it has stored of an object to read it, for as long as that is the object that is wanted. */
function keepInternalOutputs(context: PlanContext, instance: Instance, entry: ResourceState): void {
  const { outputs, claims } = context.registry.resourceOf(entry)
  const internal = Object.entries(entry.outputs.values).filter(
    ([field]) => childShape(shapeOf(outputs), field)?.internal,
  )
  if (internal.length === 0 || instance.id !== entry.id || !sameJson(claims(instance), context.claimsOf(entry))) return
  instance.outputs = { ...instance.outputs, ...Object.fromEntries(internal) }
}

export function unknownOutputs(resource: Resource): Properties {
  return Object.fromEntries(fieldsOf(shapeOf(resource.outputs)).map((field) => [field, UNKNOWN]))
}

/** A program can turn a secret into anything before the server quotes it, so only quotes of plain inputs are kept. */
function hideQuoted(error: unknown, inputs: WithSecrets): never {
  if (hasCode(error, 'invalid_document') && inputs.secrets.length > 0) {
    const plain = JSON.stringify(hideSecrets(inputs))
    error.message = error.message.replace(/"((?:[^"\\]|\\.)*)"/g, (quote, text) =>
      plain.includes(text) ? quote : HIDDEN,
    )
  }
  throw error
}

/** Inputs that are fit to find an object by, or nothing if that depends on an unknown. */
function locatable(resource: Resource, inputs: Properties): Properties | undefined {
  if (!hasUnknown(inputs)) return inputs
  let lost = resource.fields.source?.some((field) => hasUnknown(inputs[field])) ?? false
  const known = withStandIns(shapeOf(resource.inputs), inputs, (shape) => {
    lost ||= namesObject(shape)
  })
  return lost ? undefined : (known as Properties)
}
