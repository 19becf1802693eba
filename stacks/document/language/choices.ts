import { isAsTyped } from '../../../core/input/as-typed.ts'
import { kindOf } from '../../../core/input/validate.ts'
import { isPlainObject } from '../../../core/util/json.ts'
import { hasSecret, hasUnknown, reveal, Secret, UNKNOWN, Unknown } from '../../provider/values.ts'
import { asList, asText, pair } from './builtins.ts'
import { conditionOf } from './instances.ts'

// Unlike the built-ins, these functions only pass values on. One that is secret or unknown does not make the others so.

export const CHOICES: Record<string, (argument: unknown) => unknown> = {
  'fn::select': (argument) =>
    opened(argument, (both) => {
      const [index, list] = pair(both, '[index, list]')
      return opened(list, (items) =>
        derive(index, (plain) => {
          const item = /^\d+$/.test(asText(plain)) ? asList(items)[Number(asText(plain))] : undefined
          if (item === undefined) throw new TypeError('needs an index within the list, counting from 0')
          return item
        }),
      )
    }),
  'fn::if': (argument) =>
    opened(argument, (parts) => {
      if (!Array.isArray(parts) || parts.length !== 3) throw new TypeError('takes [condition, if true, if false]')
      const [condition, ifTrue, ifFalse] = parts
      if (hasUnknown(condition) && hasSecret(parts)) return new Secret(UNKNOWN)
      return derive(condition, (plain) => (conditionOf(plain) ? ifTrue : ifFalse))
    }),
  'fn::merge': (argument) =>
    opened(argument, (maps) =>
      asList(maps).reduce(
        (merged, next) =>
          opened(merged, (earlier) => opened(next, (later) => ({ ...asMap(earlier), ...asMap(later) }))),
        {},
      ),
    ),
}

/** What is computed from a secret is a `Secret`; what is computed from an unknown is `UNKNOWN`. */
export function derive(input: unknown, compute: (plain: unknown) => unknown): unknown {
  const result = hasUnknown(input) ? UNKNOWN : compute(reveal(input))
  return hasSecret(input) ? new Secret(result) : result
}

/** Like `derive`, but only the value itself counts, and not its members. */
function opened(value: unknown, use: (plain: unknown) => unknown): unknown {
  if (value instanceof Secret) return new Secret(opened(value.value, use))
  return value instanceof Unknown ? UNKNOWN : use(value)
}

function asMap(value: unknown): object {
  if (isPlainObject(value) && !isAsTyped(value)) return value
  throw new TypeError(`needs maps, not ${kindOf(value)}`)
}
