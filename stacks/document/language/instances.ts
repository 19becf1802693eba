import { isAsTyped, scalarText } from '../../../core/input/as-typed.ts'
import { kindOf } from '../../../core/input/validate.ts'
import { isPlainObject } from '../../../core/util/json.ts'
import { hasSecret, hasUnknown, Secret, Unknown } from '../../provider/values.ts'

/** One turn of a loop. */
export interface Item {
  /** A map's key, or a list's text. Any other item of a list has its position. */
  key: unknown
  /** Where its value is in the collection. */
  step: string | number
  value: unknown
}

export const NOT_KNOWN_YET =
  'must be known when the plan is made, but depends on something that this change has yet to make; apply that first'
const NO_SECRET = 'cannot be secret, because plans show what it decides'

const INSTANCE = /^(.+?)\["((?:[^"\\]|\\.)*)"\]$/s

/** `allow["db"]` for the key `db` of the resource `allow`. */
export function instanceName(name: string, key: string): string {
  return `${name}["${key.replace(/["\\]/g, '\\$&')}"]`
}

/** The reverse of `instanceName`, for a name that has that form. */
export function parseInstance(name: string): { loop: string; key: string } | undefined {
  const [, loop, key = ''] = (name.endsWith(']') && INSTANCE.exec(name)) || []
  return loop === undefined ? undefined : { loop, key: key.replace(/\\(.)/g, '$1') }
}

/** What a loop runs over, a map in the order of its keys. Gives nothing while that is unknown, and throws a TypeError to refuse it. */
export function itemsOf(collection: unknown): Item[] | undefined {
  if (collection instanceof Secret) throw new TypeError(NO_SECRET)
  if (collection instanceof Unknown) return undefined
  if (Array.isArray(collection)) {
    return collection.map((value, step) => {
      if (value instanceof Secret) throw new TypeError(NO_SECRET)
      return { key: value instanceof Unknown ? value : (scalarText(value) ?? step), step, value }
    })
  }
  if (!isPlainObject(collection) || isAsTyped(collection))
    throw new TypeError(`needs a map or a list, not ${kindOf(collection)}`)
  return Object.keys(collection)
    .sort()
    .map((key) => ({ key, step: key, value: collection[key] }))
}

/** The same for a resource's `forEach`, where each item needs a key that stays when its neighbours go. */
export function keyedItemsOf(collection: unknown): Item[] | undefined {
  const items = itemsOf(collection)
  const seen = new Set<unknown>()
  for (const { key, value } of items ?? []) {
    if (hasUnknown(key)) return undefined
    if (typeof key !== 'string') {
      throw new TypeError(
        `needs a map, or a list of texts, but item ${key} is ${kindOf(value)}; use a map to give it a key`,
      )
    }
    if (seen.has(key)) throw new TypeError(`lists "${key}" twice`)
    seen.add(key)
  }
  return items
}

/** What a `when` says. Gives nothing while that is unknown, and throws a TypeError to refuse it. */
export function conditionOf(value: unknown): boolean | undefined {
  if (hasSecret(value)) throw new TypeError(NO_SECRET)
  if (value instanceof Unknown) return undefined
  const text = scalarText(value)?.toLowerCase()
  if (text !== 'true' && text !== 'false') throw new TypeError(`must be true or false, not ${kindOf(value)}`)
  return text === 'true'
}
