import { childShape, fieldsOf, type Shape } from '../../../core/input/shape.ts'
import { suggest } from '../../../core/input/suggest.ts'
import { isPlainObject } from '../../../core/util/json.ts'
import { ANY, child, formatPath, type Pattern } from '../../../core/util/paths.ts'
import { Unknown } from '../../provider/values.ts'

export const PATH_OPTIONS = ['ignoreChanges', 'replaceOnChanges', 'additionalSecretOutputs'] as const
export type PathOption = (typeof PATH_OPTIONS)[number]

/** Why a path in an option can match nothing in a value of this shape, if that is so. */
export function faultInPath(option: PathOption, shape: Shape, pattern: Pattern, at: Pattern = []): string | undefined {
  const [step, ...rest] = pattern
  if (step === undefined || shape.type === undefined) return undefined
  const here = formatPath(at)
  const below = (inner: Shape = {}): string | undefined => faultInPath(option, inner, rest, [...at, step])
  if (shape.sections) return faultInSection(option, shape.sections, pattern, here)
  if (shape.type === 'array') {
    if (typeof step === 'string')
      return `${here} is a list; write ${here}[*] for all of its items, or [0] for the first`
    if (step !== ANY && shape.compare === 'set') return `the items of ${here} have no order; name it as a whole`
    return below(shape.items)
  }
  if (shape.type !== 'object') {
    return `${here} is a single value, with nothing inside it; write a key that holds a dot as ["a.b"]`
  }
  if (typeof step === 'number') return `${here || 'the resource'} is not a list; write a key as ["${step}"]`
  if (!shape.properties) return below(childShape(shape, ''))
  const names = fieldsOf(shape)
  if (step !== ANY) {
    return names.includes(step) ? below(shape.properties[step]) : `unknown property "${step}"${suggest(step, names)}`
  }
  const fits = names.some((name) => !below(shape.properties?.[name]))
  return fits ? undefined : `no property of ${here || 'the resource'} has ${formatPath(rest)}`
}

/** A job file is parsed by the server, so the most that can be checked here is its top level. */
function faultInSection(
  option: PathOption,
  names: string[],
  [step, ...rest]: Pattern,
  here: string,
): string | undefined {
  if (option !== 'replaceOnChanges') {
    const counts = option === 'ignoreChanges' ? '; to keep the counts of its groups, set preserveCounts' : ''
    return `${option} takes ${here} only as a whole${counts}`
  }
  if (rest.length > 0) return `${option} takes ${here} as a whole, or one top-level field, such as ${here}.${names[0]}`
  if (step === ANY || names.includes(String(step))) return undefined
  return `${here} has no field "${String(step)}"${suggest(String(step), names)}`
}

/** `ignoreChanges` keeps a live value inside what is declared, so the block or item that holds it has to be. */
export function faultInDeclared(inputs: unknown, pattern: Pattern): string | undefined {
  const parent = pattern.slice(0, -1)
  if (isDeclared(inputs, parent)) return undefined
  return `${formatPath(parent)} is not among the properties, so nothing in it can be kept; declare it, or name it as a whole`
}

function isDeclared(value: unknown, [step, ...rest]: Pattern): boolean {
  if (value === undefined) return false
  if (step === undefined || value instanceof Unknown) return true
  if (step !== ANY) return isDeclared(child(value, step), rest)
  const items = Array.isArray(value) || isPlainObject(value) ? Object.values(value) : []
  return items.length === 0 || items.some((item) => isDeclared(item, rest))
}
