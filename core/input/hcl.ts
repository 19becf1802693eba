import { unicodeEscape } from '../util/json.ts'

// Nomad parses HCL. This is only enough to tell its code from its strings and comments.

const IN_CODE = /(?<comment>(?:#|\/\/)[^\n]*|\/\*[\s\S]*?(?:\*\/|$))|<<-?(?<tag>[\p{L}_][\p{L}\p{N}_-]*)\r?\n|["{}]/gu
const IN_QUOTES = /\\.|\$\$\{|%%\{|(?<code>[$%]\{)|(?<end>["\n])/g
const IN_HEREDOC = /\$\$\{|%%\{|(?<code>[$%]\{)|(?<=\n)[ \t]*(?<word>[\p{L}\p{N}_-]+)[ \t]*(?=\r?\n|$)/gu

/** HCL of the same length, in which comments are spaces and the literal parts of strings are "_". */
export function codeOf(hcl: string): string {
  // Each is a quote, a brace, or the tag of a heredoc.
  const open: string[] = []
  let code = ''
  while (code.length < hcl.length) {
    const inside = open.at(-1) ?? '{'
    const pattern = inside === '{' ? IN_CODE : inside === '"' ? IN_QUOTES : IN_HEREDOC
    pattern.lastIndex = code.length
    const match = pattern.exec(hcl)
    const [skipped, token = ''] = [hcl.slice(code.length, match?.index), match?.[0]]
    const { comment, tag, code: interpolation, end, word } = match?.groups ?? {}
    if (inside === '{') {
      code += skipped + (comment ? ' '.repeat(token.length) : tag ? '_'.repeat(token.length) : token)
      if (token === '}') open.pop()
      else if (token && !comment) open.push(tag ?? token)
    } else {
      code += '_'.repeat(skipped.length) + (interpolation ?? end ?? '_'.repeat(token.length))
      if (interpolation) open.push('{')
      else if (end || word === inside) open.pop()
    }
  }
  return code
}

/** An attribute or block, from its first word to its end. */
export interface Statement {
  text: string
  /** The same as `codeOf` gives it. */
  code: string
  start: number
}

/** The statements of a file, or of the inside of a block. */
export function statementsOf(hcl: string): Statement[] {
  const code = codeOf(hcl)
  const statements: Statement[] = []
  let [depth, from] = [0, 0]
  for (const { 0: sign, index } of code.matchAll(/[[\]{}()\n]|$/g)) {
    if (sign && sign !== '\n') depth += '[{('.includes(sign) ? 1 : -1
    else if (depth === 0 || !sign) {
      const line = code.slice(from, index)
      const [start, trimmed] = [index - line.trimStart().length, line.trim()]
      if (trimmed) statements.push({ text: hcl.slice(start, start + trimmed.length), code: trimmed, start })
      from = index
    }
  }
  return statements
}

/** The name and the expression of a statement that is an attribute. */
export function attributeOf({ text, code }: Statement): [name: string, expression: string] | undefined {
  const [before, name] = /^([\p{L}_][\p{L}\p{N}_-]*)\s*=(?![=\s]*$)\s*/u.exec(code) ?? []
  return before && name ? [name, text.slice(before.length)] : undefined
}

const SHORT_ESCAPES: Record<string, string> = { '\n': '\\n', '"': '\\"', '\\': '\\\\' }

/** An HCL string that means exactly `text`. It has no "$", so it means the same in a document. */
export function hclString(text: string): string {
  return `"${text.toWellFormed().replace(/["\\$%\p{Cc}]/gu, (sign) => SHORT_ESCAPES[sign] ?? unicodeEscape(sign))}"`
}

/** The text of an expression that is one string, with no interpolation. */
export function literalText(expression: string): string | undefined {
  try {
    return /^"_*"$/.test(codeOf(expression)) ? JSON.parse(expression).replace(/([$%])\1\{/g, '$1{') : undefined
  } catch {
    return undefined
  }
}
