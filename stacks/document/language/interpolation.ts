import { ANY, type Path, type Pattern, parsePattern } from '../../../core/util/paths.ts'
import { ExpressionError } from '../../provider/values.ts'

export interface Reference {
  name: string
  /** `ANY` stands for `[each.key]`. */
  access: Pattern
}

/** Names that mean something in Nomad's own `${…}`. */
const NOMAD_NAME = /^(attr|meta|node|var|local|env|device|driver|NOMAD_.*)$/

/** An HCL `for`, in a list, a map or a template, which brings names of its own. */
const LOOP = /[[{]~?\s{0,80}for\s+([\w-]{1,100})(?:\s*,\s*([\w-]{1,100}))?\s+in\s/g

const CLOSED = /\$\{((?:[^}"\n]|"(?:[^"\\\n]|\\.){0,500}"){0,500})\}/y
const FIRST_NAME = /\$\{\s*(?:\["([^"]*)"\]|([^\s.[\](){}"]*))/y

/**
 * Splits text into literal parts and `${…}` references.
 * With `declared`, the text is HCL, and a `${…}` that starts with any other name is left in it.
 */
export function splitText(text: string, at: Path, declared?: (name: string) => boolean): (string | Reference)[] {
  const parts: (string | Reference)[] = []
  const loopNames = new Set(declared && [...text.matchAll(LOOP)].flatMap((match) => match.slice(1)))
  let literal = ''
  let position = 0
  for (let dollar = text.indexOf('$'); dollar >= 0; dollar = text.indexOf('$', position)) {
    literal += text.slice(position, dollar)
    const next = text[dollar + 1]
    if (next !== '{' || (declared && !isOurs(text, dollar, at, declared, loopNames))) {
      literal += '$'
      position = dollar + (next === '$' ? 2 : 1)
      continue
    }
    CLOSED.lastIndex = dollar
    const inside = CLOSED.exec(text)?.[1]
    const [name, ...access] = parseReference(inside?.trim() ?? '')
    if (typeof name !== 'string') {
      throw new ExpressionError(at, 'a "${" must start a reference such as ${name.property}; write "$${" for the text')
    }
    parts.push(literal, { name, access })
    literal = ''
    position = CLOSED.lastIndex
  }
  return [...parts, literal + text.slice(position)].filter((part) => part !== '')
}

function parseReference(text: string): Pattern {
  const withKeyAs = (step: string): Pattern =>
    parsePattern(text.replace(/("(?:[^"\\]|\\.)*")|\[each\.key\]/g, (_all, quoted) => quoted ?? step)) ?? []
  const steps = withKeyAs('[0]')
  // A `*` that the user wrote is no reference.
  if (steps.includes(ANY)) return []
  return text.includes('[each.key]') ? withKeyAs('[*]') : steps
}

function isOurs(
  text: string,
  dollar: number,
  at: Path,
  declared: (name: string) => boolean,
  loopNames: Set<string>,
): boolean {
  FIRST_NAME.lastIndex = dollar
  const match = FIRST_NAME.exec(text)
  const name = match?.[1] ?? match?.[2] ?? ''
  if (!declared(name)) return false
  if (!NOMAD_NAME.test(name) && !loopNames.has(name)) return true
  throw new ExpressionError(
    at,
    `"${name}" is declared in this document and Nomad uses it too; rename yours, or write $\${${name}…} for Nomad's`,
  )
}
