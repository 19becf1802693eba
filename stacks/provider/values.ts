import { HIDDEN, replaceSecrets, type WithSecrets } from '../../core/crypto/secrets.ts'
import { isAsTyped, typedValue } from '../../core/input/as-typed.ts'
import { isPlainObject, mapChildren, mapValues, own, type Properties } from '../../core/util/json.ts'
import { formatPath, type Path } from '../../core/util/paths.ts'

export const NOT_KNOWN = '(known after apply)'

export class Secret {
  readonly value: unknown

  constructor(value: unknown) {
    this.value = value instanceof Secret ? value.value : value
  }

  /** A backstop: one that reaches a log or a record by mistake still shows nothing. */
  toJSON(): string {
    return HIDDEN
  }
}

/** A value that depends on a step that has not run yet. */
export class Unknown {
  toJSON(): string {
    return NOT_KNOWN
  }
}

export const UNKNOWN = new Unknown()

/** Something wrong with the expression at `path`. */
export class ExpressionError extends Error {
  readonly path: Path

  constructor(path: Path, message: string) {
    super(message)
    this.path = path
  }
}

function contains(value: unknown, kind: typeof Secret | typeof Unknown): boolean {
  if (typeof value !== 'object') return false
  if (value instanceof kind) return true
  if (value instanceof Secret) return contains(value.value, kind)
  return (Array.isArray(value) || isPlainObject(value)) && Object.values(value).some((item) => contains(item, kind))
}

export const hasSecret = (value: unknown): boolean => contains(value, Secret)
export const hasUnknown = (value: unknown): boolean => contains(value, Unknown)

/** The value without its `Secret` wrappers. `found` is told where the outermost ones were. */
export function reveal(value: unknown, found?: (path: Path) => void, path: Path = []): unknown {
  if (value instanceof Secret) {
    found?.(path)
    return reveal(value.value)
  }
  return mapChildren(value, (item, step) =>
    typeof item === 'object' ? reveal(item, found, found && [...path, step]) : item,
  )
}

export function toMarked(wrapped: Properties): WithSecrets {
  const secrets: string[] = []
  return { values: reveal(wrapped, (path) => secrets.push(formatPath(path))) as Properties, secrets }
}

export function fromMarked(marked: WithSecrets): Properties {
  return replaceSecrets(marked, (secret) => new Secret(secret))
}

/** An output with an input's name says what empty text stands for, or adds to a map or list. */
export function withOutputs(given: unknown, made: unknown): unknown {
  if (isPlainObject(given) && isPlainObject(made)) {
    return mapValues({ ...given, ...made }, (_value, key) => withOutputs(own(given, key), own(made, key)))
  }
  if (Array.isArray(given) && Array.isArray(made)) return given.map((item, index) => withOutputs(item, made[index]))
  const plain = reveal(given)
  return plain && typeof plain === 'string' ? given : (made ?? given)
}

/** Turns scalars that were kept as typed into the numbers and booleans that they are. */
export function settleScalars(value: unknown): unknown {
  if (value instanceof Secret) return new Secret(settleScalars(value.value))
  if (isAsTyped(value)) return typedValue(value)
  return mapChildren(value, settleScalars)
}
