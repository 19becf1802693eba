import { attributeOf, statementsOf } from '../../../core/input/hcl.ts'
import { filterValues, mapValues, type Properties, parseExactly } from '../../../core/util/json.ts'
import { asHcl, VARIABLE_NAME } from './variables.ts'

/**
 * The expressions in a file for `-var-file`, by name. Nomad's API takes only one such file, in which no name may come
 * twice, so they have to be taken apart to be merged. Throws a TypeError that never quotes a value.
 */
export function readVarFile(text: string): Record<string, string> {
  if (text.trimStart().startsWith('{')) return mapValues(parseJson(text), asHcl)
  const found = new Map<string, string>()
  for (const statement of statementsOf(text)) {
    const [name, expression] = attributeOf(statement) ?? []
    const refusal = (fault: string): Error =>
      new TypeError(`line ${text.slice(0, statement.start).split('\n').length}: ${fault}`)
    if (name === undefined || expression === undefined) throw refusal('must be NAME = VALUE')
    if (found.has(name)) throw refusal(`sets "${name}" a second time`)
    if (!isClosed(statement.code)) throw refusal(`the value of "${name}" has a quote or bracket that is not closed`)
    found.set(name, expression)
  }
  return Object.fromEntries(found)
}

function parseJson(text: string): Properties {
  let values: Properties
  try {
    // In HCL's JSON, the key "//" is a comment.
    values = filterValues(parseExactly(text, BigInt) as Properties, (_, name) => name !== '//')
  } catch {
    throw new TypeError('starts with "{", but is not valid JSON')
  }
  if (Object.keys(values).every((name) => VARIABLE_NAME.test(name))) return values
  throw new TypeError('has a key that is not a variable name')
}

function isClosed(code: string): boolean {
  const count = (signs: RegExp): number => code.match(signs)?.length ?? 0
  return count(/"/g) % 2 === 0 && count(/[[{(]/g) === count(/[\]})]/g)
}
