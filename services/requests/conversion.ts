import type { ChangeRequest } from '../../core/model/request.ts'
import type { StackBrief } from '../../core/model/stack.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Store } from '../../store/store.ts'

/**
 * A template is a whole state, so over a stack that is something else it deletes all that the stack has. That takes a
 * request which shows that its sender knows the stack.
 */
export async function refuseConversion(
  store: Store,
  { template, ifRevision, isFromFile }: ChangeRequest,
  sender: string,
  stack: StackBrief,
): Promise<void> {
  const { name, revision, resourceCount, halfApplied } = stack
  const isBlank = revision === 0 && resourceCount === 0 && !halfApplied
  if (!template || isBlank || (revision > 0 && ifRevision === revision)) return
  const current = revision > 0 ? stack.template?.name : await templateBegun(store, stack)
  if (current === template.name || (isFromFile && (await wasAppliedBy(store, sender, stack)))) return

  const what = current === undefined ? 'has a document of its own' : `is made from the template "${current}"`
  const way =
    revision > 0
      ? `to replace all that it has, name its revision with ifRevision: ${revision} (--if-revision ${revision})`
      : 'its first apply has not succeeded, so destroy or release it first'
  throw new StackhandError(
    'name_taken',
    `the name "${name}" is taken by a stack that ${what}; pick another, or else ${way}`,
  )
}

/** A stack gets its template with its first revision. Until then, only the request that began it tells. */
async function templateBegun({ requests }: Store, { halfApplied }: StackBrief): Promise<string | undefined> {
  return halfApplied && (await requests.body(halfApplied))?.template?.name
}

async function wasAppliedBy({ revisions, requests }: Store, sender: string, stack: StackBrief): Promise<boolean> {
  if (stack.owner === sender) return true
  const kept = await revisions.briefs(stack, (await revisions.numbers(stack)).items)
  if (kept.some(({ author }) => author === sender)) return true
  // An apply that finds the stack as its file says makes no revision, as when an adopted stack's file is first merged.
  const filter = { stack: stack.name, action: 'apply', status: 'succeeded', requester: sender, limit: 1 } as const
  return (await requests.list({ ...filter, since: Date.parse(stack.createdAt) })).items.length > 0
}
