import type { Uses } from '../../core/access/access.ts'
import type { DocumentLimits } from '../../core/input/limits.ts'
import type { Problems } from '../../core/input/problems.ts'
import type { StackDocument } from '../../core/model/request.ts'
import type { Permission } from '../../core/model/roles.ts'
import type { Properties } from '../../core/util/json.ts'
import type { Path } from '../../core/util/paths.ts'
import type { Registry } from '../provider/registry.ts'
import { packageOf } from '../provider/resource.ts'
import { UNKNOWN } from '../provider/values.ts'
import { Expansion } from './language/expansion.ts'
import { parseInstance } from './language/instances.ts'
import { compileProgram, type Node, type Program, type ResourceNode } from './language/program.ts'
import { resolveInputs, resolveOptions, tryEvaluate, unknownValueOf } from './language/resolve.ts'
import { Scope } from './language/scope.ts'
import { stackReference } from './stack-reference.ts'

export interface Analysis {
  program: Program
  /** Each package that the document uses, with the first place where it does. */
  packages: Map<string, Path>
  imports: boolean
  /** What its resources and data sources take, as far as that is known without a server. */
  permissions: [Permission, Uses][]
  secrets: string[]
  resources: { node: ResourceNode; inputs: Properties }[]
}

interface AnalysisOptions {
  limits?: DocumentLimits
  /** Stands in for these variables. */
  given?: Properties
  /** A reference to a resource's input gives it as it is declared, which `ignoreChanges` could make untrue. */
  echoInputs?: boolean
}

/** Evaluates a document with everything that a server would say left unknown. */
export function analyzeDocument(
  registry: Registry,
  document: StackDocument,
  stack: string,
  problems: Problems,
  { limits, given = {}, echoInputs = false }: AnalysisOptions = {},
): Analysis {
  const program = compileProgram(registry, document, problems)
  const result: Analysis = { program, packages: new Map(), imports: false, permissions: [], secrets: [], resources: [] }
  const namedSecret = (name: string): unknown => {
    result.secrets.push(name)
    return UNKNOWN
  }
  const scope = new Scope(stack, { limits, namedSecret })
  const expansion = new Expansion(program, scope, ({ path, message }) => problems.add(path, message))
  // The instances of a loop mostly share their mistakes, so only the first that has any is reported.
  const faulty = new Set<string>()
  for (const level of expansion.unfold()) {
    for (const node of level) {
      const [owner, before] = [String(node.path[1]), problems.count]
      const loop =
        node.path[0] === 'resources' && !Object.hasOwn(document.resources, owner) && parseInstance(owner)?.loop
      if (loop && faulty.has(loop)) scope.set(node.key, UNKNOWN)
      else analyze(node)
      if (!loop || problems.count === before) continue
      faulty.add(loop)
      problems.annotate(before, `in ${owner}`)
    }
  }
  const { outputs } = expansion
  if (outputs.kind !== 'map' && outputs.kind !== 'literal') problems.add(['outputs'], 'must be a map of names')
  for (const output of outputs.kind === 'map' ? outputs.entries.flat() : []) tryEvaluate(scope, output, problems)
  return result

  function analyze(node: Node): void {
    if (node.kind === 'variable') {
      scope.set(node.key, Object.hasOwn(given, node.key) ? given[node.key] : tryEvaluate(scope, node.value, problems))
      return
    }
    const [kind, written] = node.kind === 'invoke' ? [node.source, node.arguments] : [node.resource, node.properties]
    const { values: inputs } = resolveInputs(kind, written, scope, problems)
    if (kind.isStandIn) scope.set(node.key, UNKNOWN)
    else scope.set(node.key, echoInputs ? { ...unknownValueOf(kind), ...inputs } : unknownValueOf(kind))
    if (kind === stackReference) return
    if (node.kind === 'resource') {
      const hasNone = node.options.kind === 'map' && node.options.entries.length === 0
      const options = hasNone ? undefined : resolveOptions(node, inputs, scope, problems)
      if (options?.import || node.resource.policy.editsExisting) result.imports = true
      result.resources.push({ node, inputs })
    }
    result.permissions.push(...registry.requiredPermissions(kind, inputs))
    if (!result.packages.has(packageOf(kind))) result.packages.set(packageOf(kind), node.path)
  }
}
