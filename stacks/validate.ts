import type { DocumentLimits } from '../core/config/limits.ts'
import { withoutExtensions } from '../core/config/resolve.ts'
import { scalarText } from '../core/input/as-typed.ts'
import { conform, kindOf } from '../core/input/conform.ts'
import type { Problems } from '../core/input/problems.ts'
import { isPlainObject } from '../core/json.ts'
import type { Path } from '../core/paths.ts'
import { type ChangeRequest, requestSchema, type StackDocument } from '../core/request.ts'
import { compileProgram } from './language/program.ts'
import { attempt, resolveInputs, resolveOptions, unknownValueOf } from './language/resolve.ts'
import { Scope } from './language/scope.ts'
import { packageOf } from './resource.ts'

export interface Validated {
  request: Omit<ChangeRequest, 'target'> & { target?: string }
  /** Each package that the document uses, with the first place where it does. */
  packages: Map<string, Path>
  imports: boolean
}

/** Finds all that is wrong with a request without asking a server. The result is sound if no problem was added. */
export function validateRequest(body: unknown, problems: Problems, limits?: DocumentLimits): Validated {
  if (!isPlainObject(body)) {
    problems.add([], `a request is a map with "stack" and "resources", but this is ${kindOf(body)}`)
    throw problems.toError()
  }
  const fields = conform(requestSchema, withoutExtensions(body), problems)
  const { stack, action, target, reason, callback, resources } = fields
  const validated: Validated = {
    request: { stack, action, target, reason, callback },
    packages: new Map(),
    imports: false,
  }

  if (action === 'release' && resources !== undefined) {
    const names = Array.isArray(resources) ? resources.map(scalarText) : []
    if (names.length > 0 && !names.includes(undefined)) validated.request.release = names as string[]
    else problems.add(['resources'], 'must list the names to release; leave it out to release the whole stack')
  }
  if (action !== 'apply' && action !== 'plan') return validated

  if (resources === undefined) {
    problems.add(
      ['resources'],
      'is required: it is the whole desired state. To delete everything, use action "destroy"',
    )
  } else if (!isPlainObject(resources)) {
    problems.add(['resources'], `must be a map from names to resources, not ${kindOf(resources)}`)
  }
  const section = (value: unknown): unknown => (isPlainObject(value) ? value : {})
  const document = {
    variables: section(fields.variables),
    resources: section(resources),
    outputs: section(fields.outputs),
  } as StackDocument
  validated.request.document = document
  rehearse(document, validated, problems, limits)
  return validated
}

/** Evaluates the document with everything that a server would say left unknown. */
function rehearse(document: StackDocument, validated: Validated, problems: Problems, limits?: DocumentLimits): void {
  const { levels, outputs } = compileProgram(document, problems)
  const scope = new Scope(scalarText(validated.request.stack) ?? '', undefined, limits)
  for (const node of levels.flat()) {
    if (node.kind === 'variable') {
      scope.set(node.key, attempt(scope, node.value, problems))
      continue
    }
    const [kind, inputs] = node.kind === 'invoke' ? [node.source, node.arguments] : [node.resource, node.properties]
    resolveInputs(kind, inputs, scope, problems)
    if (node.kind === 'resource' && (resolveOptions(node, scope, problems)?.import || node.resource.editsExisting)) {
      validated.imports = true
    }
    if (!validated.packages.has(packageOf(kind))) validated.packages.set(packageOf(kind), node.path)
    scope.set(node.key, unknownValueOf(kind))
  }
  const each = outputs.kind === 'map' ? outputs.entries.flat() : []
  if (outputs.kind === 'call' || outputs.kind === 'reference') problems.add(['outputs'], 'must be a map of names')
  for (const output of each) attempt(scope, output, problems)
}
