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
import { compileProgram, type Program, type ResourceNode } from './language/program.ts'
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
  for (const node of program.levels.flat()) {
    if (node.kind === 'variable') {
      scope.set(node.key, Object.hasOwn(given, node.key) ? given[node.key] : tryEvaluate(scope, node.value, problems))
      continue
    }
    const [kind, written] = node.kind === 'invoke' ? [node.source, node.arguments] : [node.resource, node.properties]
    const { values: inputs } = resolveInputs(kind, written, scope, problems)
    scope.set(node.key, { ...unknownValueOf(kind), ...(echoInputs && inputs) })
    if (kind === stackReference) continue
    if (node.kind === 'resource') {
      const options = resolveOptions(node, inputs, scope, problems)
      if (options?.import || node.resource.policy.editsExisting) result.imports = true
      result.resources.push({ node, inputs })
    }
    result.permissions.push(...registry.requiredPermissions(kind, inputs))
    if (!result.packages.has(packageOf(kind))) result.packages.set(packageOf(kind), node.path)
  }
  const { outputs } = program
  if (outputs.kind === 'call' || outputs.kind === 'reference') problems.add(['outputs'], 'must be a map of names')
  for (const output of outputs.kind === 'map' ? outputs.entries.flat() : []) tryEvaluate(scope, output, problems)
  return result
}
