import { childShape, shapeOf } from '../../core/input/shape.ts'
import { sameJson, unique } from '../../core/util/json.ts'
import { parsePattern } from '../../core/util/paths.ts'
import { compare, type Mismatch } from '../../stacks/provider/compare.ts'
import { candidatesOf } from '../../stacks/provider/resource.ts'
import { fromMarked } from '../../stacks/provider/values.ts'
import { addressOf, instanceOf, type ResourceState, withParts } from '../state/entry.ts'
import type { PlanContext } from './context.ts'
import { liveInputs, markOutputs } from './marking.ts'
import { Ownership } from './ownership.ts'

/** Written before each create and update, so that nothing which a dying run made is forgotten. */
export interface Note {
  /** What the state will say if the write succeeds. Where the server picks the ID, it is empty until then. */
  entry: ResourceState
  /** The name that the resource had, if this run renames it. */
  formerly?: string
  update: boolean
  /** The candidates that were there before. The name is the stored one. */
  lookalikes?: string[]
  /** The part of it that this update leaves for another resource to take, which that one may never do. */
  handedOver?: ResourceState
  done?: boolean
}

/** `places` has what takes the place of each entry, so that their order stays. */
type Recovery = PlanContext & { places: Map<ResourceState, ResourceState[]> }

/** The state, with whatever the noted writes have really made. */
export async function applyJournal(
  context: PlanContext,
  entries: ResourceState[],
  notes: Note[],
): Promise<ResourceState[]> {
  if (notes.length === 0) return entries
  const places = new Map(entries.map((entry) => [entry, [entry]]))
  const current = new Map(entries.filter((entry) => !entry.condemned).map((entry) => [addressOf(entry), entry]))
  const renamed = new Map<string, string>()
  for (const note of notes) {
    const { type, name } = note.entry
    const old = current.get(addressOf(note.entry)) ?? current.get(addressOf({ type, name: note.formerly ?? name }))
    const successors = note.done
      ? afterDone(context, note, old)
      : await afterInterrupted({ ...context, places }, note, old)
    places.set(old ?? note.entry, successors)
    if (old) current.delete(addressOf(old))
    if (old && note.done) renamed.set(addressOf(old), addressOf(note.entry))
  }
  const result = [...places.values()].flat().map((entry) => {
    return { ...entry, dependencies: entry.dependencies.map((address) => renamed.get(address) ?? address) }
  })
  const handedOver = notes.flatMap((note) => (note.done && note.handedOver) || [])
  if (handedOver.length === 0) return result
  const ownership = new Ownership(context, { id: '', name: '' }, result)
  const untaken = handedOver.map((entry) =>
    withParts(context.registry.resourceOf(entry), entry, (claim) => !ownership.holds(entry, claim)),
  )
  return [...result, ...untaken.filter((entry) => context.claimsOf(entry).length > 0).map(condemned)]
}

function afterDone(
  context: PlanContext,
  { entry: made, update }: Note,
  old: ResourceState | undefined,
): ResourceState[] {
  return !old || update || sameObjects(context, old, made) ? [made] : [made, condemned(old)]
}

/** Whether the write took effect is unknown, so the old inputs stay. Anything new goes unless it is asked for again. */
async function afterInterrupted(context: Recovery, note: Note, old?: ResourceState): Promise<ResourceState[]> {
  const made = await findMade(context, note)
  if (!old) return made ? [made] : []
  const secretFields = note.entry.inputs.secrets.map((path) => String(parsePattern(path)?.[0]))
  const veiled = unique([...(old.veiled ?? []), ...secretFields])
  const touched = { ...old, unfinished: true, veiled: veiled.length > 0 ? veiled : undefined }
  // A run that died after publishing has adopted the new object already, as a condemned one.
  const adopted = [...context.places.keys()].filter(
    (entry) => entry.condemned && addressOf(entry) === addressOf(note.entry),
  )
  const held = new Set([old, ...adopted].flatMap(context.claimsOf).map(({ key }) => key))
  const fresh = made && withParts(context.registry.resourceOf(made), made, (claim) => !held.has(claim.key))
  return fresh && context.claimsOf(fresh).some(({ key }) => !held.has(key)) ? [touched, condemned(fresh)] : [touched]
}

async function findMade(context: Recovery, note: Note): Promise<ResourceState | undefined> {
  const resource = context.registry.resourceOf(note.entry)
  const id = note.entry.id || (await findNewId(context, note))
  if (!id && resource.identity.kind === 'assigned' && resource.identity.isUntraceable?.(note.entry.inputs.values)) {
    const finding = `a create was cut off, and may have left an orphan: a ${resource.type} that no stack owns`
    context.notes.push(`${note.entry.name}: ${finding}. Look for it on the server, and import or delete it`)
  }
  const live = id && (await resource.read(instanceOf({ ...note.entry, id }), context.readContext(resource)))
  if (!id || !live || live.objects.length === 0) return undefined
  const { inputs } = note.entry
  const outputs = markOutputs(context.redactor, resource, live.outputs, inputs, note.entry.outputs.secrets)
  // A part that is missing or differs was not written by us, so it is not ours to adopt.
  const differing = compare(shapeOf(resource.inputs), liveInputs(resource, note.entry, live), fromMarked(inputs))
  const isLater = ({ path }: Mismatch): boolean =>
    path.reduce(childShape, shapeOf(resource.inputs))?.afterwards === true
  const unwritten = new Set(differing.filter((one) => !isLater(one)).map(({ path }) => path[1]))
  const made = withParts(
    resource,
    { ...note.entry, id, outputs, unfinished: true },
    (_claim, index) => !unwritten.has(index),
  )
  return context.claimsOf(made).length > 0 ? made : undefined
}

/** Where the server picks the ID: a candidate that was not there before, and that no stack holds. */
async function findNewId(context: Recovery, { entry, lookalikes = [] }: Note): Promise<string | undefined> {
  const resource = context.registry.resourceOf(entry)
  const known = new Set([...lookalikes, ...[...context.places.values()].flat().map(({ id }) => id)])
  for (const id of (await candidatesOf(resource, entry.inputs.values, context.readContext(resource))) ?? []) {
    const keys = context.keysOf(resource, context.claimsOf({ ...entry, id }))
    if (!known.has(id) && !(await context.store.claims.findClash({ id: '', name: '' }, keys))) return id
  }
  return undefined
}

function condemned(entry: ResourceState): ResourceState {
  return { ...entry, condemned: true }
}

function sameObjects(context: PlanContext, a: ResourceState, b: ResourceState): boolean {
  const keys = (entry: ResourceState): string[] => context.claimsOf(entry).map(({ key }) => key)
  return sameJson(keys(a).sort(), keys(b).sort())
}
