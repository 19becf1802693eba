import type { Problems } from '../../../core/input/problems.ts'
import { validate } from '../../../core/input/validate.ts'
import type { StackDocument } from '../../../core/model/request.ts'
import { isPlainObject, type Properties } from '../../../core/util/json.ts'
import type { Path } from '../../../core/util/paths.ts'
import type { Registry } from '../../provider/registry.ts'
import type { Resource } from '../../provider/resource.ts'
import { stackReference } from '../stack-reference.ts'
import { parseInstance } from './instances.ts'
import { declarationSchema, resourceName } from './syntax.ts'

/** An entry of `resources`, with its expressions still as they were written. */
export interface Declaration {
  name: string
  /** Nothing for a reference to another stack. */
  resource: Resource | undefined
  forEach?: unknown
  when?: unknown
  properties?: unknown
  get?: unknown
  options: Properties
}

export function readDeclarations(
  registry: Registry,
  { resources, variables, config = {} }: StackDocument,
  problems: Problems,
): Map<string, Declaration> {
  const declarations = new Map<string, Declaration>()
  const names = new Set<string>()
  for (const [key, written] of Object.entries(resources)) {
    const path = ['resources', key]
    checkKey(key, path, problems)
    if (Object.hasOwn(variables, key) || Object.hasOwn(config, key))
      problems.add(path, `"${key}" is a variable too; the two share one set of names`)
    const declaration = validate(declarationSchema, written, problems, path)
    if (!isPlainObject(declaration) || typeof declaration.type !== 'string') continue
    const { type, name = key, forEach, when, properties, get, options } = declaration
    if (get !== undefined && properties !== undefined) {
      problems.add([...path, 'get'], 'only reads, so it goes without "properties"; to manage the object, use import')
    }
    // An empty field counts as left out everywhere else, which here would make a resource that nobody asked for.
    for (const [field, value] of Object.entries(written as Properties)) {
      if (value === null && /^(forEach|when)$/i.test(field)) problems.add([...path, field], 'is empty')
    }
    const resource = registry.resource(type)
    if (/^pulumi:providers:/i.test(type)) {
      problems.add([...path, 'type'], "provider resources are refused; settings come from the target's config")
    } else if (!resource && type !== stackReference.type)
      problems.add([...path, 'type'], registry.whyNot(type, 'resource'))
    else if (names.has(name)) problems.add([...path, 'name'], `another resource is named "${name}" too`)
    else
      declarations.set(key, {
        name,
        resource,
        forEach,
        when,
        properties,
        get,
        options: isPlainObject(options) ? options : {},
      })
    names.add(name)
  }
  refuseInstanceNames(declarations, Object.keys({ ...variables, ...config }), problems)
  return declarations
}

export function checkKey(key: string, path: Path, problems: Problems): void {
  if (key === 'pulumi') problems.add(path, '"pulumi" is built in; pick another name')
  else validate(resourceName, key, problems, path)
}

function refuseInstanceNames(declarations: Map<string, Declaration>, variables: string[], problems: Problems): void {
  const loops = new Set<string>()
  for (const [key, { name, forEach }] of declarations) if (forEach !== undefined) loops.add(key).add(name)
  if (loops.size === 0) return
  const refuse = (name: string, path: Path): void => {
    const loop = parseInstance(String(name))?.loop ?? ''
    if (loops.has(loop)) problems.add(path, `is a name for an instance of "${loop}"; pick another`)
  }
  for (const name of variables) refuse(name, ['variables', name])
  for (const [key, { name }] of declarations) for (const one of new Set([key, name])) refuse(one, ['resources', key])
}
