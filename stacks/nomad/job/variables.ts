import { hclString } from '../../../core/input/hcl.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import { isPlainObject, mapValues, type Properties, parseExactly } from '../../../core/util/json.ts'

export const VARIABLE_NAME = /^[\p{L}_][\p{L}\p{N}_-]*$/u

/**
 * The variables as Nomad's API takes them. Text stays text, unless its name is in `typed`, which makes it a list or map.
 * They override the expressions in `fromFiles`.
 */
export function variablesFile(
  variables: Properties,
  typed: Set<string>,
  fromFiles: Record<string, string> = {},
): string {
  const given = mapValues(variables, (value, name) =>
    typeof value === 'string' && typed.has(name) ? expression(name, value) : asHcl(value),
  )
  return Object.entries({ ...fromFiles, ...given })
    .map(([name, value]) => `${name} = ${value}\n`)
    .join('')
}

/** The names that appear nowhere in the job file, which is all that can be said for sure without parsing it. */
export function unusedVariables(jobspec: string, names: string[]): string[] {
  const words = new Set(names.length > 0 ? jobspec.split(/[^\p{L}\p{N}_-]+/u) : [])
  return names.filter((name) => !words.has(name))
}

export function declaredVariables(jobspec: string): string[] {
  return [...jobspec.matchAll(/^[ \t]*variable[ \t]+"?([\w-]+)/gm)].map(([, name]) => name ?? '')
}

/** As with `nomad -var`, a variable that is declared as a list, map or object takes an expression, not text. */
export function typedVariables(jobspec: string): Set<string> {
  const blocks = jobspec.split(/^[ \t]*(?=(?:variable|job|locals|variables)\b[^=\n]*\{)/m)
  const names = blocks.flatMap((block) => {
    const name = /^variable\s+"?([\w-]+)"?\s*\{/.exec(block)?.[1]
    const type = /(?:^|\{)\s*type\s*=\s*(\w+)/m.exec(block)?.[1]
    const structured = type ? /^(list|set|map|object|tuple)$/.test(type) : /(?:^|\{)\s*default\s*=\s*[[{]/m.test(block)
    return name && structured ? [name] : []
  })
  return new Set(names)
}

/** JSON is rewritten, so that its strings stay text. Anything else must be one bracketed HCL value. */
function expression(name: string, value: string): string {
  try {
    return jsonAsHcl(value)
  } catch {
    if (isOneValue(value)) return value.trim()
    throw new StackhandError('invalid_document', `hcl2.vars.${name} must be one list or map, in JSON or HCL`)
  }
}

/** The HCL that means exactly what a JSON text does. */
export function jsonAsHcl(json: string): string {
  return asHcl(parseExactly(json, BigInt))
}

export function asHcl(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(asHcl).join(', ')}]`
  if (!isPlainObject(value)) return typeof value === 'string' ? hclString(value) : String(value)
  const fields = Object.entries(value).map(([key, field]) => `${hclString(key)} = ${asHcl(field)}`)
  return `{ ${fields.join(', ')} }`
}

function isOneValue(value: string): boolean {
  const bare = value.trim().replace(/"(?:[^"\\\n$%]|\\.|[$%](?!\{))*"/g, '0')
  if (!/^[[{]/.test(bare) || /["#]|\/[/*]|<</.test(bare)) return false
  let depth = 0
  return [...bare].every((character, index, all) => {
    depth += Number('[{('.includes(character)) - Number(']})'.includes(character))
    return index === all.length - 1 ? depth === 0 : depth > 0
  })
}
