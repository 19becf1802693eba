import { createHash } from 'node:crypto'
import { AS_TYPED, isAsTyped, scalarText, typedValue } from '../../../core/input/as-typed.ts'
import { kindOf } from '../../../core/input/validate.ts'
import { bytesOf, isBinary, NOT_TEXT } from '../../../core/util/bytes.ts'
import { canonicalJson, isPlainObject, mapChildren, rawNumber } from '../../../core/util/json.ts'
import { conditionOf } from './instances.ts'

/** Gets an argument that is fully known and has no `Secret` in it. Throws a TypeError to refuse it. */
type Builtin = (argument: unknown, charge: (characters: number) => void) => unknown

/** A JavaScript number keeps this many digits of any number. */
const SURE_DIGITS = 15

export const COST_OF_A_VALUE = 16

export const BUILTINS: Record<string, Builtin> = {
  'fn::join'(argument, charge) {
    const [separator, items] = pair(argument, '[separator, list]')
    const [glue, pieces] = [asText(separator ?? ''), asList(items).map(asText)]
    charge(glue.length * pieces.length)
    return pieces.join(glue)
  },
  'fn::split'(argument) {
    const [separator, whole] = pair(argument, '[separator, text]').map(asText)
    return separator === '' ? [...(whole ?? '')] : whole?.split(separator ?? '')
  },
  'fn::toJSON': (argument) => canonicalJson(exactly(argument)),
  'fn::toBase64': (argument) => bytesOf(asText(argument)).toString('base64'),
  'fn::fromBase64'(argument) {
    const encoded = asText(argument).replace(/\s/g, '')
    if (!/^[A-Za-z0-9+/]*={0,2}$/.test(encoded) || encoded.length % 4 === 1) throw new TypeError('needs base64 text')
    try {
      return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(Buffer.from(encoded, 'base64'))
    } catch {
      throw new TypeError('gives bytes that are not UTF-8 text')
    }
  },
  'fn::sha1': (argument) =>
    createHash('sha1')
      .update(bytesOf(asText(argument)))
      .digest('hex'),
  'fn::length'(argument) {
    if (Array.isArray(argument)) return argument.length
    return isPlainObject(argument) && !isAsTyped(argument) ? Object.keys(argument).length : [...asText(argument)].length
  },
  'fn::singleOrNone'(argument) {
    const items = asList(argument)
    if (items.length > 1) throw new TypeError('needs a list of at most one item')
    return items[0] ?? null
  },
  'fn::equals'(argument) {
    const [one, other] = pair(argument, '[value, value]').map((value) => canonicalJson(allText(value)))
    return one === other
  },
  'fn::not': (argument) => !conditionOf(argument),
  'fn::range'(argument, charge) {
    if (!/^\d+$/.test(asText(argument))) throw new TypeError('needs a whole number that is not negative')
    const length = Number(asText(argument))
    charge(length * COST_OF_A_VALUE)
    return Array.from({ length }, (_, index) => index)
  },
  'fn::concat': (argument) => asList(argument).flatMap(asList),
}

/** A value from a command line is text, and still equals the number or boolean that it spells. */
function allText(value: unknown): unknown {
  return scalarText(value) ?? mapChildren(value, allText)
}

/** A value as JSON has to have it: numbers with all their digits, and nothing that is not text. */
function exactly(value: unknown): unknown {
  if (isBinary(value)) throw new TypeError(`is given a value that ${NOT_TEXT}`)
  if (isAsTyped(value)) {
    const text = value[AS_TYPED]
    const isLong = /^-?(0|[1-9]\d*)(\.\d+)?$/.test(text) && text.length > SURE_DIGITS
    return isLong ? rawNumber(text) : typedValue(value)
  }
  return mapChildren(value, exactly)
}

export function pair(argument: unknown, form: string): unknown[] {
  if (Array.isArray(argument) && argument.length === 2) return argument
  throw new TypeError(`takes ${form}`)
}

export function asList(value: unknown): unknown[] {
  if (Array.isArray(value)) return value
  throw new TypeError(`needs a list, not ${kindOf(value)}`)
}

export function asText(value: unknown): string {
  const text = scalarText(value)
  if (text !== undefined) return text
  throw new TypeError(`needs text, not ${kindOf(value)}${value === null ? '' : '; fn::toJSON makes text of it'}`)
}
