import type { Parameter } from './parameter-schema.ts'

// Parameters as people read and type them, in a terminal, in Slack and in the console.

export function describeParameter(parameter: Parameter): [type: string, byDefault: string, description: string] {
  const byDefault = defaultText(parameter)
  return [describeType(parameter), byDefault === undefined ? '(required)' : byDefault || '""', parameter.description]
}

export function describeType({ type, min, max, choices, secret, of, fields }: Parameter): string {
  const range = (min ?? max) === undefined ? '' : ` ${min ?? ''}..${max ?? ''}`
  if (of) return `${type}${range} of ${describeType(of)}`
  if (!fields) return choices?.join('|') ?? `${secret ? 'secret ' : ''}${type}${range}`
  const each = Object.entries(fields).map(
    ([name, one]) => `${name}${one.default === undefined ? '' : '?'}: ${describeType(one)}`,
  )
  return `{${each.join(', ')}}`
}

export function defaultText({ default: value }: Parameter): string | undefined {
  return typeof value === 'object' ? JSON.stringify(value) : value?.toString()
}

/** How a list, map or object is typed into a form. Nothing for any other parameter. */
export function typingHint(parameter: Parameter): string | undefined {
  if (!parameter.of && !parameter.fields) return undefined
  const lines = parameter.type === 'list' ? 'one on each line' : 'NAME=VALUE on each line'
  return `${describeType(parameter)}; ${isFlat(parameter) ? `${lines}, or JSON` : 'as YAML or JSON'}`
}

/** Turns the lines of a form's field into JSON. Anything else stays as it is, for the server to read or refuse. */
export function fromForm(parameter: Parameter | undefined, text: string): string {
  if (!parameter || !isFlat(parameter) || /^\s*([[{]|- )/.test(text)) return text
  const mayHoldCommas = membersIn(parameter).some(({ type }) => type === 'text')
  const lines = text.split(mayHoldCommas ? /\n/ : /[\n,]/).flatMap((line) => line.trim() || [])
  if (lines.length === 0) return text
  if (parameter.type === 'list') return JSON.stringify(lines)
  const pairs = lines.map((line) => /^([^=:\s]+)\s*=\s*(.*)$/s.exec(line)?.slice(1) ?? [])
  if (pairs.some(({ length }) => length === 0)) return text
  // Not through an object, which would hide a key that comes twice.
  return `{${pairs.map(([key, value]) => `${JSON.stringify(key)}: ${JSON.stringify(value)}`).join(', ')}}`
}

/** A form starts out with the defaults. One that is left as it is was never given, and follows the template's upgrades. */
export function givenInForm(parameter: Parameter | undefined, text: string): string | undefined {
  return parameter && text === defaultText(parameter) ? undefined : fromForm(parameter, text)
}

function membersIn({ of, fields = {} }: Parameter): Parameter[] {
  return of ? [of] : Object.values(fields)
}

function isFlat(parameter: Parameter): boolean {
  const members = membersIn(parameter)
  return members.length > 0 && members.every((one) => membersIn(one).length === 0 && one.type !== 'certificateRequest')
}

/** The field of a form that a problem belongs to, and the problem in words that make sense there. */
export function onField({ path, message }: { path: string; message: string }): { path: string; message: string } {
  const [, field, member] = /^(parameters\.\w+)\b\.?(.*)$/s.exec(path) ?? []
  if (!field || !member) return { path, message }
  return {
    path: field,
    message: `${member.replace(/^\[(\d+)\]/, (_all, index) => `item ${Number(index) + 1}`)}: ${message}`,
  }
}
