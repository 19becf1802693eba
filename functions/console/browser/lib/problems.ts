import type { Problem } from '../../../../core/util/errors.ts'
import { onField } from '../../../../stacks/templates/parameter-text.ts'
import type { ApiError } from './api.ts'
import { capital } from './words.ts'

// The API is the one judge of values. This puts what it says beside each field, in words for the person who typed them.

/** By the place in a request, which is also how the API names a problem. */
export type Values = Record<string, string>

export interface Errors {
  byField: Map<string, string>
  general?: { message: string }
}

const REWORDINGS: [RegExp, string][] = [
  [/; null clears.*/, ''],
  [/^Too big: expected string to have <=(\d+).*/, 'use at most $1 characters'],
  [/^Too big: expected \w+ to be <=(\d+)/, 'must be at most $1'],
  [/^Too small: expected \w+ to be >=(\d+)/, 'must be at least $1'],
  [/^(must be a whole number), not .*/, '$1'],
  [/^must be a map, not text.*/, 'write NAME=VALUE on each line, and each name once'],
  [/^is in the past.*/, 'that time has passed'],
  [/later than notBefore/, 'later than the start'],
  [/allows a ttl of/, 'allows a lifetime of'],
  [/^(is|has) /, 'this $1 '],
]

/** Slips that make a value miss its pattern, each with what mends it. */
const SLIPS: [mend: (text: string) => string, advice: string][] = [
  [(text) => text.trimEnd(), 'Remove the space at the end'],
  [(text) => text.trimStart(), 'Remove the space at the start'],
  [(text) => text.replace(/\s/g, ''), 'Remove the spaces'],
  [(text) => text.toLowerCase(), 'Use lower-case letters'],
]

/** `values` has an entry for each field, as it was sent. */
export function errorsOf(error: ApiError | undefined, values: Values): Errors {
  // Whether they go into `set` or `parameters`, they are the same fields.
  const problems = (error?.problems ?? []).map(({ path, message }) => {
    const problem = onField({ path: path.replace(/^set\b/, 'parameters').replace(/^(\w+)\[\d+\]$/, '$1'), message })
    // A member's name must not begin the sentence, where it would get a capital.
    return problem.message === message ? problem : { ...problem, message: `in ${problem.message}` }
  })
  const isOnField = ({ path }: Problem): boolean => Object.hasOwn(values, path)
  const byField = new Map<string, string>()
  for (const [path, own] of Map.groupBy(problems.filter(isOnField), (problem) => problem.path)) {
    byField.set(path, [...new Set(own.map(({ message }) => inPlainWords(message, values[path] ?? '')))].join('. '))
  }
  const others = problems.filter((problem) => !isOnField(problem)).map(({ path, message }) => `${path}: ${message}`)
  return { byField, general: others.length > 0 ? { message: others.join('; ') } : byField.size > 0 ? undefined : error }
}

function inPlainWords(message: string, value: string): string {
  if (value === '') return 'This is required'
  const [, member = '', pattern] = /^(.*?: )?must match (.*)$/s.exec(message) ?? []
  if (!pattern) return capital(REWORDINGS.reduce((text, [old, better]) => text.replace(old, better), message))
  const slip = !member && SLIPS.find(([mend]) => new RegExp(`^(?:${pattern})$`, 'u').test(mend(value)))
  return slip ? slip[1] : capital(`${member}this is not in a form that the template accepts (its rule is ${pattern})`)
}
