import { EMPTY_DOCUMENT, type StackDocument } from '../../../core/model/request.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import { filterValues, unique } from '../../../core/util/json.ts'
import { analyzeDocument } from '../../../stacks/document/analyze.ts'
import { strictly } from '../../plan/evaluation.ts'
import type { ResourceState } from '../../state/entry.ts'
import { type ActionContext, nextRevision } from '../action-context.ts'
import { declarationOf } from './declaration.ts'
import type { Destination } from './destination.ts'
import type { Review } from './review.ts'

/** Checks and repairs go by a stack's document, so that has to declare the resource from now on. */
export function documentWith(
  { attempt, stack }: ActionContext,
  to: Destination,
  entry: ResourceState,
  as: string,
): StackDocument {
  const { record, revision, entries } = to.stack
  if (to.stack.exists && !revision && entries.length > 0)
    throw new StackhandError('in_use', `"${record.name}" has no successful apply yet; finish that first`)
  const document = revision?.document ?? EMPTY_DOCUMENT
  // A resource that has left it is still in its document, and may come back.
  const isFree = !Object.hasOwn(document.resources, as) || Object.hasOwn(revision?.released ?? {}, as)
  if (!isFree || entries.some(({ name }) => name === as))
    throw new StackhandError('already_exists', `"${record.name}" has a resource "${as}"; give another name with "as"`)
  const declaration = declarationOf(attempt.registry, entry, stack.revision?.document)
  const wanted = { ...document, resources: { ...document.resources, [as]: declaration } }
  strictly((problems) => analyzeDocument(attempt.registry, wanted, record.name, problems, { limits: attempt.limits }))
  return wanted
}

export async function receive(
  context: ActionContext,
  to: Destination,
  arriving: ResourceState,
  document: StackDocument,
  { expiresAt, mostStacks }: Review,
): Promise<void> {
  const { request, principal } = context.attempt
  const { record, revision: last } = to.stack
  if (!to.stack.isStored) await to.stack.save({ expiresAt }, undefined, mostStacks)
  const overrides = context.stack.record.overrides?.filter(({ resource }) => resource === request.move?.resource) ?? []
  const content = {
    ...last,
    document,
    data: last?.data ?? {},
    released: filterValues(last?.released ?? {}, (_, name) => name !== arriving.name),
    authority: last ? (last.authority ?? last.author) : principal,
  }
  to.stack.entries = [...to.stack.entries, arriving]
  await to.stack.publish(
    {
      overrides: [...(record.overrides ?? []), ...overrides],
      received: unique([...(record.received ?? []), arriving.name]),
    },
    nextRevision({ ...context, ...to }, content),
  )
}
