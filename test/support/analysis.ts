import { USUAL_DOCUMENT } from '../../core/input/limits.ts'
import { parseText } from '../../core/input/parse.ts'
import { describeProblem, Problems } from '../../core/input/problems.ts'
import { validateRequest } from '../../services/requests/validate.ts'
import { BUILT_IN } from '../../stacks/built-in.ts'

/** The problems that `work` throws, each as a line. */
export function problemsOf(work) {
  try {
    work()
    return []
  } catch (error) {
    if (!error.code) throw error
    return error.problems?.map(describeProblem) ?? [error.message]
  }
}

/** Reads a request's YAML as intake does, and throws its problems. The stack's name is added at the end. */
export function intake(text, limits = {}) {
  const { value, lineOf } = parseText(`${text}\nstack: s`)
  const problems = new Problems(lineOf)
  const validated = validateRequest(BUILT_IN, value, problems, { ...USUAL_DOCUMENT, ...limits })
  problems.throwIfAny()
  return validated
}

/** The inputs of each resource, by its name. */
export const inputsIn = ({ resources }) => Object.fromEntries(resources.map(({ node, inputs }) => [node.name, inputs]))
