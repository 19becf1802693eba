import { escapeText } from '../../../core/input/embed-files.ts'
import { Problems } from '../../../core/input/problems.ts'
import { shortType } from '../../../core/model/pulumi.ts'
import type { StackDocument } from '../../../core/model/request.ts'
import { filterValues, isPlainObject, type Json } from '../../../core/util/json.ts'
import { readDeclarations } from '../../../stacks/document/language/declarations.ts'
import { parseInstance } from '../../../stacks/document/language/instances.ts'
import { isComputed } from '../../../stacks/document/literal.ts'
import type { Registry } from '../../../stacks/provider/registry.ts'
import { fromMarked, Secret } from '../../../stacks/provider/values.ts'
import type { ResourceState } from '../../state/entry.ts'

/** The options that only a document has, and that mean the same in any other. */
const PORTABLE = /^(ignoreChanges|replaceOnChanges|deleteBeforeReplace|additionalSecretOutputs|customTimeouts)$/i

/** A resource as another document can declare it: with the values that it has, in the place of any references. */
export function declarationOf(registry: Registry, entry: ResourceState, document: StackDocument | undefined): Json {
  const { type, name, inputs, protect, retainOnDelete } = entry
  const declarations = document ? [...readDeclarations(registry, document, new Problems()).values()] : []
  const declared = [name, parseInstance(name)?.loop].map((one) => declarations.find((other) => other.name === one))
  const options = {
    ...filterValues(
      declared.find(Boolean)?.options ?? {},
      (value, option) => PORTABLE.test(option) && !isComputed(value),
    ),
    protect,
    retainOnDelete,
  }
  return { type: shortType(type), properties: written(fromMarked(inputs)), options } as Json
}

function written(value: unknown): unknown {
  if (value instanceof Secret) return { 'fn::secret': written(value.value) }
  if (Array.isArray(value)) return value.map(written)
  if (!isPlainObject(value)) return typeof value === 'string' ? escapeText(value) : value
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [escapeText(key), written(item)]))
}
