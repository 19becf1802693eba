import { hasCode } from '../util/errors.ts'
import { parseText } from './parse.ts'

/**
 * A list or map that may have come as text, as from a command line or a form. Such text is read as YAML or JSON.
 * Throws a TypeError, which never quotes it, if it is neither.
 */
export function structured(given: unknown): unknown {
  if (typeof given !== 'string') return given
  try {
    return parseText(given).value
  } catch (error) {
    if (!hasCode(error, 'invalid_document')) throw error
    throw new TypeError(`cannot be read: ${error.problems?.[0]?.message ?? error.message}`)
  }
}

export const LIST_RULE = 'must be a list, such as [a, b]'
export const MAP_RULE = 'must be a map, such as {a: 1, b: 2}'
