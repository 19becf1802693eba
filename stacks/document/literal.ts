import { isAsTyped } from '../../core/input/as-typed.ts'
import { escapeText } from '../../core/input/embed-files.ts'
import { isPlainObject, type Json, mapTexts } from '../../core/util/json.ts'

export const MAX_TEXT_LENGTH = 16_384
const ONE_WORD = /^[A-Za-z0-9][\w-]{0,62}$/

export const WORD_RULE = "must be one word of up to 63 letters, digits, '-' or '_'"

export const isWord = (text: string): boolean => ONE_WORD.test(text)

export const WORD_PATH_RULE = "must be up to 160 characters: words of letters, digits, '-' or '_', joined by '.' or '/'"

/** Such as `log.level` or `conf/db.yml`. It cannot climb out of a folder, or be the reserved key `__proto__`. */
export const isWordPath = (text: string): boolean => /^(?!__)(?=.{1,160}$)\w[\w-]*([./]\w[\w-]*)*$/.test(text)

/**
 * Why text would not stay text, if it might not. Nomad fills in `${…}` and `{{…}}` when a task starts, two values may
 * come to stand side by side, and a job variable that starts with a bracket may be read as HCL.
 */
export function whyNotInert(text: string): string | undefined {
  if (text.length > MAX_TEXT_LENGTH) return `is longer than ${MAX_TEXT_LENGTH} characters`
  if (/\p{Cc}/u.test(text)) return 'cannot hold a line break or other control character'
  if (/[$%{]\{/.test(text)) return 'cannot hold "${", "%{" or "{{"'
  return /^\s*[[{]|[$%{]$/.test(text) ? 'cannot start with "[" or "{", or end with "$", "%" or "{"' : undefined
}

/** A value as a document has to spell it for it to mean itself. */
export function literalOf(value: Json, secret: boolean): Json {
  const literal = mapTexts(value, escapeText) as Json
  return secret ? { 'fn::secret': literal } : literal
}

export function isCall(value: unknown): boolean {
  return isPlainObject(value) && !isAsTyped(value) && Object.keys(value).some((key) => /^fn::/i.test(key))
}

/** Whether what a document says holds a reference or a function, at any depth. */
export function isComputed(value: unknown): boolean {
  if (typeof value === 'string') return value.replaceAll('$$', '').includes('${')
  return isCall(value) || (value instanceof Object && Object.entries(value).flat().some(isComputed))
}
