import { childShape, type Shape, shapeOf } from '../../core/input/shape.ts'
import { isPlainObject, mapValues, type Properties } from '../../core/json.ts'
import { parsePattern } from '../../core/paths.ts'
import type { Marked } from '../../core/secrets.ts'
import type { Claim } from '../../stacks/claim.ts'
import { align, keepLive } from '../../stacks/compare.ts'
import { fieldsOf, namesObject } from '../../stacks/language/resolve.ts'
import { fromMarked, hasUnknown, NOT_KNOWN, toMarked, UNKNOWN, Unknown } from '../../stacks/language/values.ts'
import type { Instance, Live, Resource } from '../../stacks/resource.ts'
import type { Run } from '../changes/run.ts'
import type { Entry } from '../state/entry.ts'
import type { Declared } from './evaluation.ts'

/** What a resource is to become. */
export interface Desired extends Declared {
  /** Where that is, if it is known yet. Its inputs have stand-ins for whatever else is not. */
  instance: Instance | undefined
  claims: Claim[]
}

/** Completes declared inputs with earlier and default values and with `ignoreChanges`, and finds where they lead. */
export async function desire(run: Run, declared: Declared, entry?: Entry, live?: Live): Promise<Desired> {
  const { node, options } = declared
  const { resource } = node
  const [shape, context] = [shapeOf(resource.inputs), run.readContext(resource)]
  const given = { ...fromMarked(declared.inputs) }
  for (const field of fieldsOf(shape).filter((name) => shape.properties?.[name]?.sticky)) {
    given[field] ??= entry?.inputs.values[field]
  }
  if (resource.autoname) given[resource.autoname] ??= options.import?.split('/').at(-1) ?? autoname(run, node.name)
  for (const [field, value] of Object.entries((await resource.defaults?.(toMarked(given).values, context)) ?? {})) {
    given[field] ??= value
  }

  const now = entry && live && liveInputs(resource, entry.inputs, live)
  const patterns = now ? options.ignoreChanges.map((text) => parsePattern(text) ?? []) : []
  const wanted = patterns.reduce<unknown>((result, pattern) => keepLive(shape, result, now, pattern), given)
  const inputs = toMarked(
    Object.fromEntries(Object.entries(wanted as Properties).filter(([, item]) => item !== undefined)),
  )

  const known = withStandIns(resource, inputs.values)
  // Where the server picks the ID, the object is the one that the stack has, or the one to import.
  const picked = entry ? live && entry.id : options.import
  const place = resource.locate ? known && (await resource.locate(known, context)) : picked && { id: picked }
  const instance = place && known ? { outputs: {}, ...place, inputs: known } : undefined
  return { node, options, inputs, instance, claims: instance ? resource.claims(instance) : [] }
}

/** What is on the server, with `Secret` wherever the inputs that it was read for have one. */
export function liveInputs(resource: Resource, readFor: Marked, live: Live): Properties {
  const values = align(shapeOf(resource.inputs), live.inputs, readFor.values) as Properties
  return fromMarked({ values, secrets: readFor.secrets })
}

/** Outputs, marked secret where they always are, where the user asks, and where they may repeat a secret input. */
export function markOutputs(resource: Resource, values: Properties, inputs: Marked, asked: string[]): Marked {
  const shape = shapeOf(resource.outputs)
  const isSecret = (field: string): boolean =>
    shape.properties?.[field]?.secret === true ||
    [...asked, ...inputs.secrets].includes(field) ||
    (inputs.secrets.length > 0 && resource.echoes?.includes(field) === true)
  return { values, secrets: Object.keys(values).filter(isSecret) }
}

export function unknownOutputs(resource: Resource): Properties {
  return Object.fromEntries(fieldsOf(shapeOf(resource.outputs)).map((field) => [field, UNKNOWN]))
}

/** The same in a plan and in the apply that follows, unlike Pulumi's random suffix. */
function autoname({ request, store }: Run, name: string): string {
  const suffix = store.db.keyring.digest(JSON.stringify(['autoname', request.stack, name])).slice(0, 7)
  return `${name.replace(/[^a-zA-Z0-9-]+/g, '-').slice(0, 100)}-${suffix}`
}

/** Inputs that are fit to find an object by, or nothing if that depends on an unknown. */
function withStandIns(resource: Resource, inputs: Properties): Properties | undefined {
  if (!hasUnknown(inputs)) return inputs
  let lost = resource.source?.some((field) => hasUnknown(inputs[field])) ?? false
  const replace = (shape: Shape | undefined, value: unknown): unknown => {
    if (Array.isArray(value))
      return value.map((item) => replace(shape?.items, item)).filter((item) => item !== undefined)
    if (isPlainObject(value)) return mapValues(value, (item, key) => replace(childShape(shape, key), item))
    if (!(value instanceof Unknown)) return value
    lost ||= namesObject(shape)
    return shape?.type === 'string' ? NOT_KNOWN : shape?.default
  }
  const known = replace(shapeOf(resource.inputs), inputs) as Properties
  return lost ? undefined : known
}
