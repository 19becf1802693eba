export type Json = null | boolean | number | string | Json[] | { [key: string]: Json }
export type Properties = Record<string, unknown>

export function isPlainObject(value: unknown): value is Properties {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype
}

/** `object[key]`, without the members that every object inherits. */
export function own<Value>(object: Record<string, Value> | undefined, key: string): Value | undefined {
  return object && Object.hasOwn(object, key) ? object[key] : undefined
}

export function mapValues<From, To>(
  object: Record<string, From>,
  map: (value: From, key: string) => To,
): Record<string, To> {
  // Several times faster than `fromEntries`. In a copy, even `__proto__` is a key like any other.
  const mapped: Properties = { ...object }
  for (const key of Object.keys(object)) mapped[key] = map(object[key] as From, key)
  return mapped as Record<string, To>
}

export function filterValues<Value>(
  object: Record<string, Value>,
  keep: (value: Value, key: string) => unknown,
): Record<string, Value> {
  const kept: Record<string, Value> = {}
  for (const key of Object.keys(object)) if (keep(object[key] as Value, key)) put(kept, key, object[key])
  return kept
}

/** Several times faster than `Object.fromEntries`, and as safe: `__proto__` is a key like any other. */
export function put(object: Properties, key: string, value: unknown): void {
  if (key !== '__proto__') object[key] = value
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true })
}

/** A copy in which every text, at any depth, has gone through `map`. Keys stay as they are. */
export function mapTexts(value: unknown, map: (text: string) => unknown): unknown {
  if (typeof value === 'string') return map(value)
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, map))
  return isPlainObject(value) ? mapValues(value, (item) => mapTexts(item, map)) : value
}

/** Maps the items of a list, or the values of a map. Anything else stays as it is. */
export function mapChildren(value: unknown, map: (child: unknown, step: string | number) => unknown): unknown {
  if (Array.isArray(value)) return value.map(map)
  return isPlainObject(value) ? mapValues(value, map) : value
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value ?? null, (_key, item) =>
    isPlainObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  )
}

/** JSON in whose texts half a surrogate pair has become U+FFFD. A replacer is slow, and few values have one. */
export function wellFormedJson(value: object): string {
  const json = JSON.stringify(value)
  if (!json.includes('\\ud')) return json
  return JSON.stringify(value, (_key, item) => (typeof item === 'string' ? item.toWellFormed() : item))
}

/** What `JSON.stringify` writes as a number with exactly these digits. */
export function rawNumber(digits: string): unknown {
  return (JSON as JSON & { rawJSON(text: string): unknown }).rawJSON(digits)
}

/** Like `JSON.parse`, but a whole number that would lose digits becomes what `keep` makes of them. */
export function parseExactly(text: string, keep: (digits: string, field: string) => unknown): unknown {
  // A reviver is slow, and few texts have so long a number.
  if (!/\d{16}/.test(text)) return JSON.parse(text)
  return JSON.parse(text, (key, value, { source = '' }: { source?: string } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? keep(source, key) : value,
  )
}

export function sameJson(a: unknown, b: unknown): boolean {
  return isPlainlySame(a, b) || canonicalJson(a) === canonicalJson(b)
}

/** Says yes of most equal values, in a fraction of the time that it takes to sort their keys and write them out. */
function isPlainlySame(a: unknown, b: unknown): boolean {
  if (a === b) return true
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.findIndex((item, at) => !isPlainlySame(item, b[at])) < 0
  return (
    isPlainObject(a) &&
    isPlainObject(b) &&
    Object.keys(a).every((key) => isPlainlySame(a[key], own(b, key))) &&
    Object.keys(b).every((key) => b[key] === undefined || Object.hasOwn(a, key))
  )
}

export function unique<Item>(items: Iterable<Item>): Item[] {
  return [...new Set(items)]
}

/** A character as JSON and HCL spell it out, such as `\u001b`. */
export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
}
