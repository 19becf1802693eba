import type { Access, Place } from '../../core/access/access.ts'
import type { Problems } from '../../core/input/problems.ts'
import type { Move } from '../../core/model/move.ts'
import type { ChangeRequest, RequestFields } from '../../core/model/request.ts'
import type { Grant } from '../../core/model/roles.ts'
import type { StackBrief, StackRecord } from '../../core/model/stack.ts'
import { StackhandError } from '../../core/util/errors.ts'

/** The fields of a move, with what is wrong with them whatever the stacks hold. */
export function moveIn({ stack, resource, resources, to, as }: RequestFields, problems: Problems): Move {
  if (resources !== undefined) problems.add(['resources'], 'does not go with a move; name one in "resource"')
  if (resource === undefined) problems.add(['resource'], 'is required: it is the name of the resource to move')
  if (to === undefined) problems.add(['to'], 'is required: it is the stack that takes the resource')
  else if (to === stack) problems.add(['to'], 'is the stack that has it; to rename a resource, edit the document')
  return { resource: resource ?? '', to: to ?? '', as }
}

/**
 * Throws unless the sender could import into the stack that a move goes to, and that stack can take a resource.
 * `stack` is nothing if it is new. Gives its place, and the grants that allow an apply there.
 */
export function admitDestination(
  access: Access,
  { target, breakGlass }: ChangeRequest,
  name: string,
  stack: StackRecord | StackBrief | undefined,
): { place: Place; grants: Grant[] } {
  const place = { stack: name, target, owner: stack?.owner }
  const grants = access.require('apply', place)
  access.require('resources', place)
  access.require('import', place)
  if (breakGlass) access.require('break-glass', place)
  if (stack && stack.target !== target) {
    const message = `"${name}" is on another target, and a move stays within "${target}"`
    throw new StackhandError('invalid_document', `${message}; release the resource and import it there`)
  }
  if (stack?.template) {
    const message = `the template "${stack.template.name}" decides which resources "${name}" has`
    throw new StackhandError('invalid_document', `${message}; release the resource, and upgrade "${name}" with adopt`)
  }
  return { place, grants }
}
