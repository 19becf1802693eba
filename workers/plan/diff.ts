import { HIDDEN, type WithSecrets } from '../../core/crypto/secrets.ts'
import { childShape, placesWith, shapeOf } from '../../core/input/shape.ts'
import type { Difference } from '../../core/model/record.ts'
import { type Properties, sameJson } from '../../core/util/json.ts'
import { formatPath, overlaps, type Path, parsePattern, replaceAt } from '../../core/util/paths.ts'
import type { Options } from '../../stacks/document/language/resolve.ts'
import { compare, type Mismatch } from '../../stacks/provider/compare.ts'
import type { Comparison, Instance, Live, OwnDifference, Resource } from '../../stacks/provider/resource.ts'
import { fromMarked, hasUnknown } from '../../stacks/provider/values.ts'
import { instanceOf, type ResourceState } from '../state/entry.ts'
import type { PlanContext } from './context.ts'
import type { Desired } from './desired.ts'
import { liveInputs } from './marking.ts'

export interface Verdict {
  diff: Difference[]
  replace: boolean
  /** Only `replaceOnChanges` makes it a replacement. */
  forced: boolean
  /** The places that differ and cannot be changed in place. */
  fixed: string[]
  /** How the text differs, for a resource whose `diff` is the server's. */
  source: Difference[]
  /** The outputs after an update, where a plugin has planned them. */
  outputs?: Properties
}

/** The one diff: how a live object differs from what is desired. Without `entry`, it was read for `desired`. */
export async function diffResource(
  context: PlanContext,
  desired: Desired,
  live: Live,
  entry?: ResourceState,
  justWritten = false,
): Promise<Verdict> {
  const { node, options, inputs, instance } = desired
  const { resource } = node
  const readFor = entry ?? desired
  const moved = entry !== undefined && instance !== undefined && !samePlace(instance, instanceOf(entry))
  // What the server does not give back is only known while the stack's own last write stands.
  const known = entry && !entry.unfinished ? live : withoutWriteOnly(resource, live)
  const secrets = [...readFor.inputs.secrets, ...inputs.secrets, ...(entry?.veiled ?? [])]
  const planned = await resource.diff.plan?.(inputs.values, live, secrets, context.readContext(resource))
  let found =
    planned?.mismatches ??
    compare(shapeOf(resource.inputs), liveInputs(resource, readFor, known, inputs.values), fromMarked(inputs))
  const inSource = ({ path }: Mismatch): boolean => resource.fields.source?.includes(String(path[0])) ?? false
  let touched = found.map(({ path }) => path)
  let source: Difference[] = []

  if (resource.diff.compare && instance && !moved) {
    // Two texts may mean the same, and one text may no longer be what runs, so only the server can compare these.
    const reader = { ...context.readContext(resource), ...comparisonFor(options, entry), justWritten }
    const own = await resource.diff.compare(instance.inputs, live, reader)
    const hide = resource.fields.source !== undefined && secrets.length > 0
    const mayBeReverted = entry?.hadSecrets === true && !sameJson(live.outputs, entry.outputs.values)
    const rest = found.filter((mismatch) => !inSource(mismatch))
    const extra = own.map((difference) => asMismatch(difference, { from: hide || mayBeReverted, to: hide }, context))
    touched = [...(own.length > 0 ? found : rest), ...extra].map(({ path }) => path)
    if (own.length > 0 && !hide && !entry?.hadSecrets)
      source = found.filter(inSource).map((one) => toDifference(one, context))
    found = [...extra, ...rest]
  }
  const fixed = found.filter(({ replaces }) => replaces).map(({ path }) => formatPath(path))
  const natural = moved || fixed.length > 0
  const forced = !natural && touched.some((path) => options.replaceOnChanges.some((pattern) => overlaps(pattern, path)))
  return {
    diff: found.map((mismatch) => toDifference(mismatch, context)),
    replace: natural || forced,
    forced,
    fixed,
    source,
    outputs: planned?.outputs,
  }
}

/** The diff of a resource that comes or goes whole. */
export function wholeDiff(
  context: PlanContext,
  resource: Resource,
  from: WithSecrets | undefined,
  to: WithSecrets | undefined,
): Difference[] {
  const found = compare(shapeOf(resource.inputs), from && fromMarked(from), to && fromMarked(to))
  return found.map((mismatch) => toDifference(mismatch, context))
}

/** Whether a diff undoes something that has happened to the object since the stack last wrote it, and what. */
export async function overwrittenBy(
  diff: Difference[],
  context: PlanContext,
  desired: Desired,
  live: Live,
  entry: ResourceState,
): Promise<'edit' | 'failure' | undefined> {
  const asStored = { ...desired, inputs: entry.inputs, instance: instanceOf(entry), claims: context.claimsOf(entry) }
  // Each is held against all the others, and a job may have thousands.
  const parsed = new Map<string, Path>()
  const stepsOf = ({ path }: Difference): Path => {
    if (!parsed.has(path)) parsed.set(path, (parsePattern(path) ?? []) as Path)
    return parsed.get(path) ?? []
  }
  const undoes = (one: Difference, edit: Difference): boolean =>
    overlaps(stepsOf(one), stepsOf(edit)) ||
    // An item of a list may have moved.
    (stepsOf(one).at(-1) === stepsOf(edit).at(-1) && sameJson(one.from, edit.from))
  const lost = (await diffResource(context, asStored, live, entry)).diff.filter(
    (edit) =>
      !desired.options.ignoreChanges.some((pattern) => overlaps(pattern, stepsOf(edit))) &&
      diff.some((one) => undoes(one, edit)),
  )
  if (lost.length === 0) return undefined
  // Such as a job's status, which is no input, and so nobody's edit.
  const isInput = (edit: Difference): boolean =>
    childShape(shapeOf(desired.node.resource.inputs), stepsOf(edit)[0] ?? '') !== undefined
  return !entry.unfinished && lost.some(isInput) ? 'edit' : 'failure'
}

export function comparisonFor(
  { ignoreChanges }: Pick<Options, 'ignoreChanges'>,
  entry: ResourceState | undefined,
): Comparison {
  return {
    ignores: (input) => ignoreChanges.some((pattern) => pattern.length === 1 && overlaps(pattern, [input])),
    unfinished: entry?.unfinished ?? false,
  }
}

export function isResolved({ inputs }: Desired): boolean {
  return !hasUnknown(inputs.values)
}

function withoutWriteOnly(resource: Resource, live: Live): Live {
  const places = placesWith('writeOnly', shapeOf(resource.inputs), live.inputs)
  const inputs = places.reduce<unknown>((rest, place) => replaceAt(rest, place, () => undefined), live.inputs)
  return { ...live, inputs: inputs as Properties }
}

function samePlace(wanted: Instance, now: Instance): boolean {
  const sameOutput = ([field, value]: [string, unknown]): boolean => sameJson(value, now.outputs[field])
  return wanted.id === now.id && Object.entries(wanted.outputs).every(sameOutput)
}

/** A program can do anything with a secret, so with one in it none of its values is shown. */
function asMismatch(
  { path, from, to, replaces = false }: OwnDifference,
  hide: { from: boolean; to: boolean },
  context: PlanContext,
): Mismatch {
  const steps = ((parsePattern(path) ?? [path]) as Path).map((step) => {
    return typeof step === 'string' ? context.redactor.clean(step) : step
  })
  const shown = (value: unknown, hidden: boolean): unknown =>
    hidden && steps.length > 1 && value !== undefined ? HIDDEN : value
  return { path: steps, from: shown(from, hide.from), to: shown(to, hide.to), replaces }
}

/** The redactor catches a secret that has come back by a way that we cannot follow, such as a data source. */
function toDifference({ path, object, from, to }: Mismatch, { redactor }: PlanContext): Difference {
  const clean = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(clean)
    return typeof value === 'string' && value !== HIDDEN ? redactor.clean(value) : value
  }
  return {
    path: formatPath(path),
    object: object ? redactor.clean(object) : undefined,
    from: clean(from),
    to: clean(to),
  }
}
