import { childShape, placesWith, type Shape, shapeOf } from '../../core/input/shape.ts'
import { type Properties, sameJson } from '../../core/util/json.ts'
import { child, formatPath, type Path, parsePattern } from '../../core/util/paths.ts'
import { compare, type Mismatch } from '../provider/compare.ts'
import { fromMarked, Unknown } from '../provider/values.ts'
import type { ObjectState, PlannedState, PluginApi } from './plugin-api.ts'
import type { PluginType } from './plugin-type.ts'
import { propose, toConfig } from './values.ts'

export interface PlannedChange {
  config: Properties
  planned: PlannedState
  /** The attributes whose change takes a new object. */
  replacing: unknown[]
}

/** Asks the provider what it would make of `prior`, or without that, what it would create. */
export async function planChange(
  { name, schema: { fields } }: PluginType,
  inputs: Properties,
  prior: ObjectState | undefined,
  api: PluginApi,
): Promise<PlannedChange> {
  const config = toConfig(fields, inputs)
  await api.validate(name, config)
  const planned = await api.plan(name, prior, propose(fields, prior?.attributes, config), config)
  const valueAt = (object: ObjectState, path: Path): unknown => path.reduce<unknown>(child, object.attributes)
  const differing = planned.requiresReplace.filter(
    (path) => prior && !sameJson(valueAt(prior, path), valueAt(planned, path)),
  )
  return { config, planned, replacing: differing.map(([attribute]) => attribute) }
}

/** A plan as it is shown. `secrets` are the places in the inputs that are secret, or were. */
export function mismatchesOf(
  type: PluginType,
  prior: ObjectState,
  { planned, config, replacing }: PlannedChange,
  secrets: string[],
): Mismatch[] {
  const shape = shapeOf(type.shapes.attributes)
  const marked = ({ attributes }: ObjectState): Properties => {
    const values = type.plain(attributes)
    const fixed = placesWith('secret', shape, values).map(formatPath)
    return fromMarked({ values, secrets: [...fixed, ...secrets.flatMap((path) => widened(shape, path))] })
  }
  const all = compare(shape, marked(prior), marked(planned))
  // That a computed attribute will be known later follows from the rest, unless it is all that the provider plans.
  const follows = ({ path: [name = ''] }: Mismatch): boolean =>
    config[name] === null && planned.attributes[name] instanceof Unknown
  const shown = all.every(follows) ? all : all.filter((mismatch) => !follows(mismatch))
  const blamed = shown.filter(({ path }) => replacing.includes(path[0]))
  const replaces = (mismatch: Mismatch): boolean =>
    blamed.length > 0 ? blamed.includes(mismatch) : replacing.length > 0
  return shown.map((mismatch) => ({ ...mismatch, replaces: replaces(mismatch) }))
}

/** A provider may put the items of a list in another order, so a secret in one of them hides them all. */
function widened(shape: Shape, secret: string): string[] {
  const path = (parsePattern(secret) ?? []) as Path
  if (path.reduce<Shape | undefined>(childShape, shape)?.secret) return []
  const firstItem = path.findIndex((step) => typeof step !== 'string')
  return [formatPath(firstItem > 0 ? path.slice(0, firstItem) : path)]
}
