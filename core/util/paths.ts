import { isPlainObject, mapChildren, own } from './json.ts'

export type Path = (string | number)[]

/** In a pattern, stands for every index or key. */
export const ANY = Symbol('any')
export type Pattern = (string | number | typeof ANY)[]

const BARE_KEY = /^[\p{L}_$][\p{L}\p{N}_$:-]*$/u
const STEP = /(?:^|\.)([^.[\]]+)|\[(\d+)\]|\[(\*)\]|\["((?:[^"\\]|\\.)*)"\]/y

/** Writes a path as Pulumi does: `keys[0].value`, `meta["a.b"]`. */
export function formatPath(path: Pattern): string {
  return path
    .map((step, position) => {
      if (step === ANY) return '[*]'
      if (typeof step === 'number') return `[${step}]`
      if (!BARE_KEY.test(step)) return `["${step.replace(/["\\]/g, '\\$&')}"]`
      return position === 0 ? step : `.${step}`
    })
    .join('')
}

export function parsePattern(text: string): Pattern | undefined {
  const pattern: Pattern = []
  STEP.lastIndex = 0
  while (STEP.lastIndex < text.length) {
    const match = STEP.exec(text)
    if (!match) return undefined
    const [, name, index, , quoted] = match
    if (index !== undefined) pattern.push(Number(index))
    else if (quoted !== undefined) pattern.push(quoted.replace(/\\(.)/g, '$1'))
    else pattern.push(name === undefined || name === '*' ? ANY : name)
  }
  return pattern.length > 0 ? pattern : undefined
}

/** Whether one of the two lies at or under the other. */
export function overlaps(pattern: Pattern, path: Path): boolean {
  return pattern.every((step, position) => position >= path.length || step === ANY || step === path[position])
}

export function child(value: unknown, step: string | number): unknown {
  if (Array.isArray(value)) return typeof step === 'number' ? value[step] : undefined
  return isPlainObject(value) ? own(value, String(step)) : undefined
}

/** A copy of `value` in which everything that `pattern` matches has gone through `replace`. */
export function replaceAt(value: unknown, pattern: Pattern, replace: (found: unknown) => unknown): unknown {
  if (value === undefined) return undefined
  const [step, ...rest] = pattern
  if (step === undefined) return replace(value)
  const visit = (item: unknown, key: string | number): unknown =>
    step === ANY || step === key ? replaceAt(item, rest, replace) : item
  return mapChildren(value, visit)
}
