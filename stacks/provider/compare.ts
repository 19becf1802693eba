import { HIDDEN } from '../../core/crypto/secrets.ts'
import { childShape, type Shape } from '../../core/input/shape.ts'
import { parseBytes } from '../../core/util/byte-size.ts'
import { bytesOf, isBinary } from '../../core/util/bytes.ts'
import { parseDuration } from '../../core/util/duration.ts'
import { canonicalJson, isPlainObject, mapChildren, mapValues, own, sameJson, unique } from '../../core/util/json.ts'
import { ANY, child, type Path, type Pattern } from '../../core/util/paths.ts'
import { objectAt } from './item-name.ts'
import { hasSecret, hasUnknown, NOT_KNOWN, reveal, Secret, Unknown } from './values.ts'

/** One place where two sets of inputs differ. Its values are fit to show. */
export interface Mismatch {
  path: Path
  /** Names what `path` has only the position of. */
  object?: string
  from?: unknown
  to?: unknown
  replaces: boolean
}

/** Compares inputs, which may hold `Secret` and `UNKNOWN`, by the rules in their shape. */
export function compare(shape: Shape | undefined, from: unknown, to: unknown, path: Path = []): Mismatch[] {
  if (from === to && typeof to !== 'object') return []
  const replaces = shape?.replaces === true || (shape?.replacesWhenEmptied === true && isEmpty(reveal(to)))
  const whole = (): Mismatch[] => [mismatch(path, from, to, replaces)]
  if (!isContainer(to) && hasUnknown(to)) return whole()
  if (from instanceof Secret || to instanceof Secret) {
    const inner = compare(shape, reveal(from), reveal(to), path)
    return inner.length === 0 ? [] : whole().map((found) => ({ ...found, replaces: inner.some((one) => one.replaces) }))
  }
  if (!isContainer(from ?? to) || (shape?.type === 'array' && shape.items?.type !== 'object')) {
    return !hasUnknown(to) && sameValue(shape, reveal(from), reveal(to)) ? [] : whole()
  }
  const aligned = alignItems(shape, from, to)
  const steps = unique([to, aligned].flatMap(stepsOf))
  return steps.flatMap((step) => {
    const [before, after, field] = [child(aligned, step), child(to, step), childShape(shape, step)]
    // An entry of a map exists even if it is empty; a field that is empty, or only fills in a default, is no change.
    const isField = typeof step === 'string' && own(shape?.properties, step) !== undefined
    const quiet = (value: unknown): boolean =>
      isEmpty(value instanceof Secret ? value.value : value) ||
      ((from === undefined || to === undefined) && sameJson(value, field?.default))
    const counts = (!isField || field?.countsWhenEmpty === true) && (before === undefined) !== (after === undefined)
    if (isField && !counts && quiet(before) && quiet(after)) return []
    const inner = compare(field, before, after, [...path, step])
    if (counts && inner.length === 0) inner.push(mismatch([...path, step], before, after, field?.replaces === true))
    // What cannot change in an item is no reason to replace the others when that item comes or goes.
    const comesOrGoes = shape?.itemKey !== undefined && (before === undefined || after === undefined)
    return inner.map((found) => ({
      ...found,
      object: objectAt([shape, field], [aligned, to], step, found.object),
      replaces: replaces || (found.replaces && !comesOrGoes),
    }))
  })
}

/** Puts the items of every keyed list in `value` where their counterparts are in `like`, and the rest after them. */
export function align(shape: Shape | undefined, value: unknown, like: unknown): unknown {
  const aligned = alignItems(shape, value, like)
  return mapChildren(aligned, (item, step) => align(childShape(shape, step), item, child(like, step)))
}

export function keyOfItem(fields: string[], item: unknown): string {
  const plain = reveal(item)
  const parts = fields.map((field) => field.split('.').reduce(child, plain))
  return parts.some(isContainer) ? canonicalJson(parts) : JSON.stringify(parts)
}

function alignItems(shape: Shape | undefined, value: unknown, like: unknown): unknown {
  const fields = shape?.itemKey
  if (!fields || !Array.isArray(value) || !Array.isArray(like)) return value
  const keyOf = (item: unknown): string => keyOfItem(fields, item)
  const rest = new Map(value.filter((item) => item !== undefined).map((item) => [keyOf(item), item]))
  const placed = like.map((item) => {
    const key = keyOf(item)
    const counterpart = rest.get(key)
    rest.delete(key)
    return counterpart
  })
  return [...placed, ...rest.values()]
}

/** `desired`, but with what `live` has wherever `pattern` matches: the meaning of `ignoreChanges`. */
export function keepLive(shape: Shape | undefined, desired: unknown, live: unknown, pattern: Pattern): unknown {
  const [step, ...rest] = pattern
  if (step === undefined)
    return hasSecret(desired) && live !== undefined ? new Secret(withoutHoles(live)) : withoutHoles(live)
  if (desired instanceof Secret) return new Secret(keepLive(shape, desired.value, reveal(live), pattern))
  if (!isContainer(desired) || live === undefined) return desired
  const plain = alignItems(shape, live instanceof Secret ? live.value : live, desired)
  const steps = step === ANY ? unique([desired, plain].flatMap(stepsOf)) : [step]
  const result = new Map<string | number, unknown>(stepsOf(desired).map((key) => [key, child(desired, key)]))
  for (const key of steps) {
    const found = child(plain, key)
    const kept = live instanceof Secret && found !== undefined ? new Secret(found) : found
    result.set(key, keepLive(childShape(shape, key), child(desired, key), kept, rest))
  }
  const present = [...result].filter(([, item]) => item !== undefined)
  return Array.isArray(desired) ? present.map(([, item]) => item) : Object.fromEntries(present)
}

function withoutHoles(value: unknown): unknown {
  if (value instanceof Secret) return new Secret(withoutHoles(value.value))
  if (Array.isArray(value)) return value.filter((item) => item !== undefined).map(withoutHoles)
  return isPlainObject(value) ? mapValues(value, withoutHoles) : value
}

function sameValue(shape: Shape | undefined, from: unknown, to: unknown): boolean {
  if (from === undefined || to === undefined) return from === to
  if (shape?.compare === 'duration') return parseDuration(String(from)) === parseDuration(String(to))
  if (shape?.compare === 'trimmed') return String(from).trim() === String(to).trim()
  if (shape?.compare === 'bytes') return parseBytes(String(from)) === parseBytes(String(to))
  if (shape?.compare === 'hcl') return sameJson(hclTokens(String(from)), hclTokens(String(to)))
  if (shape?.compare === 'set') return sameJson(unique([from].flat()).sort(), unique([to].flat()).sort())
  return sameJson(from, to)
}

// A string, a heredoc with all that follows it, a comment, a word, or any other sign.
const HCL_TOKEN = /"(?:[^"\\]|\\.)*"?|<<[\s\S]*|(?:#|\/\/).*|\/\*[\s\S]*?(?:\*\/|$)|[\p{L}\p{N}_.-]+|\S/gu

/** HCL without the whitespace that means nothing. */
function hclTokens(text: string): string[] {
  return (text.match(HCL_TOKEN) ?? []).map((token) => token.trimEnd())
}

function mismatch(path: Path, from: unknown, to: unknown, replaces: boolean): Mismatch {
  const hidden = hasSecret(from) || hasSecret(to)
  return { path, from: shown(from, hidden), to: shown(to, hidden), replaces }
}

function shown(value: unknown, hidden: boolean): unknown {
  if (value === undefined) return undefined
  if (reveal(value) instanceof Unknown) return NOT_KNOWN
  if (hidden) return HIDDEN
  return isBinary(value)
    ? `(${bytesOf(String(value)).length} bytes that are not text)`
    : JSON.parse(JSON.stringify(value))
}

function stepsOf(value: unknown): (string | number)[] {
  if (Array.isArray(value)) return [...value.keys()]
  return isPlainObject(value) ? Object.keys(value) : []
}

function isContainer(value: unknown): boolean {
  return Array.isArray(value) || isPlainObject(value)
}

function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || value === '' || (isContainer(value) && stepsOf(value).length === 0)
}
