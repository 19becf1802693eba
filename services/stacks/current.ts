import { placeOf } from '../../core/access/access.ts'
import type { Properties } from '../../core/util/json.ts'
import { currentValues } from '../../stacks/document/current-values.ts'
import type { Caller } from '../access/caller.ts'

/** A stack's values. A caller sees nothing of a stack on which its roles allow nothing. */
export async function currentOf(caller: Caller, name?: string): Promise<{ values: Properties; revision: number }> {
  const { store, access } = caller
  const stack = name === undefined ? undefined : await store.stacks.brief(name)
  const isVisible = stack !== undefined && access.grants(undefined, placeOf(stack)).length > 0
  const values = currentValues(isVisible ? await store.stacks.revision(stack) : undefined)
  return { values, revision: stack?.revision ?? 0 }
}

export async function stackExists({ store }: Caller, name: string): Promise<boolean> {
  return (await store.stacks.brief(name)) !== undefined
}

export async function isReadableStack({ store, access }: Caller, name: string): Promise<boolean> {
  const stack = await store.stacks.brief(name)
  return stack !== undefined && access.can('read', placeOf(stack))
}

/** Whether a stack has left a revision, or is about to. The queue is read first, as a change leaves it last. */
export async function isChanging({ store }: Caller, stack: string, revision: number): Promise<boolean> {
  if ((await store.requests.pendingTarget(stack)) !== undefined) return true
  return ((await store.stacks.brief(stack))?.revision ?? 0) !== revision
}
