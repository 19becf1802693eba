import { placeOf } from '../../core/access/access.ts'
import type { Change } from '../../core/model/record.ts'
import { EMPTY_DOCUMENT } from '../../core/model/request.ts'
import type { StackRecord } from '../../core/model/stack.ts'
import { compareDocuments } from '../../stacks/document/compare-documents.ts'
import type { Caller } from '../access/caller.ts'
import { visibleStack } from '../access/visibility.ts'

interface DestroyPreview extends Pick<StackRecord, 'id' | 'revision' | 'target'> {
  /** A resource that the current document does not name has no `change`. */
  removals: { name: string; change?: Change }[]
}

/** What a destroy would remove, going by the stored document and without calling the target. */
export async function previewDestroy(
  { config, registry, store, access }: Caller,
  name: string,
): Promise<DestroyPreview> {
  const stack = await visibleStack(store, access, name)
  access.require('destroy', placeOf(stack))
  const { document = EMPTY_DOCUMENT } = (await store.stacks.revision(stack)) ?? {}
  const { changes } = compareDocuments(registry, name, document, EMPTY_DOCUMENT, config.limits)
  const removals = stack.resources.map(({ name }) => ({ name, change: changes.find((one) => one.name === name) }))
  return { id: stack.id, revision: stack.revision, target: stack.target, removals }
}
