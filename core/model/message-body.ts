import { type ASTNode, Environment } from '@marcbachmann/cel-js'
import { shorten } from '../util/shorten.ts'
import { firstLine } from './policy.ts'

// The CEL of a notify route's `body`.

/** What a body sees. `docs/guides/messages.md` describes each part. */
export interface BodyVariables {
  eventType: string
  timestamp: string
  data: unknown
  title: string
  details: string
  link: string
  secrets: Record<string, string>
}

export const MUST_GIVE = 'has to give a map or a list, such as { "text": title }'

let environment: Environment | undefined

function cel(): Environment {
  environment ??= new Environment({ homogeneousAggregateLiterals: false, enableOptionalTypes: true })
    .registerVariable('eventType', 'string')
    .registerVariable('timestamp', 'string')
    .registerVariable('data', 'map')
    .registerVariable('title', 'string')
    .registerVariable('details', 'string')
    .registerVariable('link', 'string')
    .registerVariable('secrets', 'map')
    .registerFunction('shorten(string, int): string', (text: string, most: bigint) => shorten(text, Number(most)))
    .registerFunction('codeBlock(string): string', codeBlock)
  return environment
}

/** Discord ends a block at any three backticks, however long its fence is, so none may be left in it. */
function codeBlock(text: string): string {
  return `\`\`\`\n${text.replaceAll('```', "'''")}\n\`\`\``
}

/** CEL has a constant named `type`, which cannot be shadowed, so our variable goes by another name underneath. */
function withTypeRenamed(text: string): string {
  const ends = (part: unknown): number[] => {
    if (Array.isArray(part)) return part.flatMap(ends)
    const { op, args, end = 0 } = (part ?? {}) as Partial<ASTNode>
    return op === 'id' ? (args === 'type' ? [end] : []) : op === undefined ? [] : ends(args)
  }
  return ends(cel().parse(text).ast)
    .sort((a, b) => b - a)
    .reduce((rest, end) => `${rest.slice(0, end - 'type'.length)}eventType${rest.slice(end)}`, text)
}

/** What is wrong with a body, as far as can be told without an event. */
export function faultInBody(text: string): string | undefined {
  try {
    const { valid, type = '', error } = cel().check(withTypeRenamed(text))
    if (!valid) return firstLine(error)
    return /^(dyn|map|list)/.test(type) ? undefined : `gives a ${type}, and ${MUST_GIVE}`
  } catch (error) {
    return firstLine(error)
  }
}

export function evaluateBody(text: string, variables: BodyVariables): unknown {
  return cel().evaluate(withTypeRenamed(text), variables)
}
