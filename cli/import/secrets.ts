import { StackhandError } from '../../core/util/errors.ts'
import { isPlainObject } from '../../core/util/json.ts'
import { formatPath, type Path } from '../../core/util/paths.ts'
import { someNames } from '../../core/util/shorten.ts'

// Neither Nomad nor Consul marks a secret, so all that there is to go by is names and shapes.
const WORD =
  '(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd)|secret|token|credential|' +
  '(?:private|api|access|secret|signing|encryption|license|master)[_.-]?key)s?'
/** What is only a reference to a secret, a switch, or a file's place. */
const HARMLESS = String.raw`\$\{|\{\{|var\.|local\.|(?:true|false|null)\b|/?(?:run/)?secrets/`

const SECRET_NAME = new RegExp(`${WORD}(?:/|$)`, 'i')
const IS_HARMLESS = new RegExp(String.raw`^\s*(?:${HARMLESS}|$)`)
const SECRET_TEXTS = [
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY/,
  /:\/\/[^\s:/@]{0,200}:(?!\$\{|\{\{)[^\s/@]{1,200}@/,
  /\b(?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk_live_|hvs\.|AKIA|eyJ)[\w-]{16}/,
  new RegExp(String.raw`${WORD}\\?["']?[ \t]*[=:][ \t]*\\?["']?(?!${HARMLESS})[^\s"'{[\\]`, 'i'),
  new RegExp(String.raw`-${WORD}"?,?\s+"?(?!${HARMLESS})[^\s"=\]{-]`, 'i'),
  new RegExp(String.raw`variable\s+"[\w-]{0,100}${WORD}"\s*\{[^}]{0,1000}default\s*=\s*"[^"]`, 'i'),
]

export function looksSecret(name: string, text: string): boolean {
  return (SECRET_NAME.test(name) && !IS_HARMLESS.test(text)) || SECRET_TEXTS.some((shape) => shape.test(text))
}

/** The texts in a value that look secret, with their places. */
export function secretsIn(value: unknown, path: Path = []): { place: string; text: string }[] {
  // As one line, since a command's option and its value are two items.
  if (Array.isArray(value) && value.every((item) => typeof item === 'string')) return secretsIn(value.join(' '), path)
  if (Array.isArray(value)) return value.flatMap((item, index) => secretsIn(item, [...path, index]))
  if (isPlainObject(value)) return Object.entries(value).flatMap(([name, item]) => secretsIn(item, [...path, name]))
  const isSecret = typeof value === 'string' && looksSecret(String(path.at(-1) ?? ''), value)
  return isSecret ? [{ place: formatPath(path), text: value }] : []
}

export function secretRefusal(places: string[], choices = '--secrets private or plain'): StackhandError {
  return new StackhandError('forbidden', `there may be a secret in ${someOf(places)}; ${choices} writes it`)
}

export function someOf(names: string[]): string {
  return someNames(names, 3)
}
