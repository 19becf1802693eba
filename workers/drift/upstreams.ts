import { hideSecrets } from '../../core/crypto/secrets.ts'
import { Problems } from '../../core/input/problems.ts'
import type { Change } from '../../core/model/record.ts'
import type { Revision } from '../../core/model/stack.ts'
import { filterValues, own, type Properties, sameJson, unique } from '../../core/util/json.ts'
import { child, formatPath, type Path, parsePattern } from '../../core/util/paths.ts'
import { parseInstance } from '../../stacks/document/language/instances.ts'
import { outputsUsed } from '../../stacks/document/language/outputs-used.ts'
import { compileProgram } from '../../stacks/document/language/program.ts'
import { stackReference } from '../../stacks/document/stack-reference.ts'
import type { Registry } from '../../stacks/provider/registry.ts'
import type { PlanContext } from '../plan/context.ts'

/** A revision's reference to another stack. */
export interface Upstream {
  stack: string
  /** The reference's name in the document, and its place among the revision's data. */
  name: string
  place: string
  /** The paths in the outputs that the document reads. */
  used: Path[]
}

export interface ChangedUpstream extends Upstream {
  /** The outputs that differ, with their new values. These may be secret. */
  outputs: Properties
  change: Change
}

export function upstreamsOf(registry: Registry, { document, data }: Revision): Upstream[] {
  // Most stacks read nothing, and are spared the compiling.
  if (Object.keys(data).length === 0) return []
  const program = compileProgram(registry, document, new Problems())
  const nodes = program.levels.flat().flatMap((node) => (node.kind === 'group' ? node.prototype : node))
  const references = new Map(
    nodes.flatMap((node) => (node.kind === 'invoke' && node.source === stackReference ? [[node.key, node.gets]] : [])),
  )
  return Object.entries(data).flatMap(([place, { values }]) => {
    const [section, key, ...deeper] = parsePattern(place) ?? []
    if (section !== 'resources' || typeof key !== 'string' || deeper.length > 0) return []
    const instance = references.has(key) ? undefined : parseInstance(key)
    const declared = instance?.loop ?? key
    const name = references.get(declared)
    if (name === undefined) return []
    const used = outputsUsed(program, declared, instance?.key)
    return { stack: String(values.id), name: name + key.slice(declared.length), place, used }
  })
}

/** The stacks in which an output that the revision uses is no longer what it read. */
export async function changedUpstreams(
  { registry, authorizer }: PlanContext,
  revision: Revision,
): Promise<ChangedUpstream[]> {
  const each = upstreamsOf(registry, revision).map(async (upstream) => {
    const reading = revision.data[upstream.place] ?? { values: {}, secrets: [] }
    const { outputs: now } = await authorizer.outputsOf(upstream.stack)
    const before = reading.values.outputs as Properties
    const differing = expandPaths(upstream.used, { ...before, ...now.values }).filter(
      (path) => !sameJson(valueAt(before, path), valueAt(now.values, path)),
    )
    const names = unique(differing.map(([name]) => String(name))).sort()
    if (names.length === 0) return []
    const [from, to] = [hideSecrets(reading).outputs, hideSecrets(now)]
    const diff = names.map((name) => ({
      path: formatPath(['outputs', name]),
      from: child(from, name),
      to: own(to, name),
    }))
    return {
      ...upstream,
      outputs: Object.fromEntries(names.map((name) => [name, own(now.values, name)])),
      change: { op: 'update' as const, type: stackReference.type, name: upstream.name, diff },
    }
  })
  return (await Promise.all(each)).flat()
}

/** The revision's data, with these stacks left to be read again. */
export function dataWithout({ data }: Revision, upstreams: Upstream[]): Revision['data'] {
  return filterValues(data, (_, place) => !upstreams.some((one) => one.place === place))
}

export function describeChanged(upstreams: ChangedUpstream[]): string {
  const each = upstreams.map(({ stack, outputs }) => `"${stack}" (${Object.keys(outputs).join(', ')})`)
  return `the outputs of ${unique(each).join(' and ')} have changed`
}

/** With the path that stands for all outputs replaced by each of them. */
export function expandPaths(used: Path[], outputs: Properties): Path[] {
  return used.flatMap((path) => (path.length > 0 ? [path] : Object.keys(outputs).map((name) => [name])))
}

function valueAt(outputs: Properties, path: Path): unknown {
  return path.reduce<unknown>(child, outputs)
}
