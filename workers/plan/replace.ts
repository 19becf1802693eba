import { suggest } from '../../core/input/suggest.ts'
import { StackhandError } from '../../core/util/errors.ts'
import type { Step } from './step.ts'

export const REQUESTED = { path: '(replace)', to: 'as the request asks' }

/** Makes a step the replacement that a request asks for. `sharesPlace` if the new object would take the old one's. */
export function asRequested(step: Step, sharesPlace: boolean): Step {
  const why = sharesPlace
    ? 'the old and the new object would have the same name, so they cannot exist together'
    : step.desired?.options.deleteBeforeReplace && 'it has deleteBeforeReplace, so the old object would go first'
  if (why) throw new StackhandError('invalid_document', `replace: "${step.name}" cannot be replaced: ${why}`)
  return { ...step, op: 'replace', deleteFirst: false, isRequested: true }
}

export function refuseUnknownNames(names: string[], steps: Step[]): void {
  const known = steps.flatMap(({ name, desired }) => (desired ? name : []))
  const unknown = names.find((name) => !known.includes(name))
  if (unknown === undefined) return
  const message = `replace: the document has no resource "${unknown}"${suggest(unknown, known)}`
  throw new StackhandError('invalid_document', message)
}
