import { linksOf } from '../plan/links.ts'
import type { Step } from '../plan/step.ts'

/**
 * The resources to read once more when all steps are done. Each write was read back at once, but deleting or replacing
 * an object can undo an earlier write, and can change what depends on that object or names it.
 */
export function mayBeDisturbed(steps: Step[], taken: Set<Step>, seenSinceDelete: Set<Step>): Step[] {
  const deletes = [...taken].some(({ op, erases }) => op === 'delete' || op === 'replace' || erases.length > 0)
  const changedTypes = new Set<string>([...taken].flatMap(({ resource, live }) => (live ? resource.type : [])))
  const renewed = new Set<string>()
  return steps.filter((step) => {
    if (!step.desired) return false
    const { key, after } = step.desired.node
    const follows = after.some((other) => renewed.has(other))
    if (follows || (step.op === 'replace' && taken.has(step))) renewed.add(key)
    const isLinked = linksOf(step).some(({ types }) => types.some((type) => changedTypes.has(type)))
    return isLinked || (!seenSinceDelete.has(step) && (follows || (deletes && taken.has(step))))
  })
}
