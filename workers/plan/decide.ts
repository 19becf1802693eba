import { type ChangeRequest, intendedAction } from '../../core/model/request.ts'
import { isRemediation } from '../../core/model/request-kinds.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Plan } from './planner.ts'

export function refuseIfProtected({ steps }: Plan): void {
  for (const { name, op, entry } of steps) {
    if (!entry?.protect || entry.condemned || (op !== 'delete' && op !== 'replace')) continue
    const advice = 'first apply it unchanged with protect: false, or release it'
    throw new StackhandError('protected', `"${name}" is protected, so it cannot be ${op}d; ${advice}`, {
      resource: name,
    })
  }
}

/** A file that was written before a move lacks the resource, which is no wish to delete it. */
export function refuseToDeleteReceived({ steps }: Plan, received: string[] = []): void {
  const name = steps.find(
    ({ name, op, entry }) => op === 'delete' && !entry?.condemned && received.includes(name),
  )?.name
  if (name === undefined) return
  const message = `"${name}" was moved into this stack, and this document would delete it; declare it first, or release it`
  throw new StackhandError('protected', message, { resource: name })
}

export function isDestructive({ steps, ownership }: Plan, request: ChangeRequest): boolean {
  // Whoever turned automatic repairs on has agreed to undo what is done by hand.
  const consent = isRemediation(request)
  return steps.some(({ op, name, resource, entry, desired, overwrites, erases, kept }) => {
    const unprotects = entry?.protect && !desired?.options.protect
    const deletesPart = erases.some((claim) => ownership.wantedBy(resource, claim).every((wanter) => wanter === name))
    const losesEdit = op === 'update' && overwrites !== undefined
    // A destroy takes the stack and its revisions, whatever it leaves in place.
    const deletes = op === 'delete' && (!kept?.isWhole || intendedAction(request) === 'destroy')
    return deletes || op === 'replace' || unprotects || (!consent && (losesEdit || deletesPart))
  })
}
