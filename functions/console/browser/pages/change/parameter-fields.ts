import { HIDDEN } from '../../../../../core/crypto/secrets.ts'
import { sameJson } from '../../../../../core/util/json.ts'
import { formatPath } from '../../../../../core/util/paths.ts'
import type { Me } from '../../../../../services/access/tokens.ts'
import type { Parameter } from '../../../../../stacks/templates/parameter-schema.ts'
import { defaultText, fromForm, typingHint } from '../../../../../stacks/templates/parameter-text.ts'
import { capital } from '../../lib/words.ts'
import type { FormField } from '../../parts/form.tsx'

export const pathOf = (name: string): string => formatPath(['parameters', name])

/** `value` is what the stack has. Without one, the field starts out with the default. */
export function parameterField(name: string, parameter: Parameter, { groups, grants }: Me, value?: unknown): FormField {
  const { type, description, choices, secret, min, max } = parameter
  const [usual, typing] = [defaultText(parameter), typingHint(parameter)]
  const range = [min !== undefined && `from ${min}`, max !== undefined && `${min === undefined ? 'up ' : ''}to ${max}`]
    .filter(Boolean)
    .join(' ')
  const mayNameAnyTeam = grants.some(({ permissions }) => permissions.includes('resources'))
  const teams = type === 'team' && groups.length > 0 && !mayNameAnyTeam ? groups : undefined
  const offered = choices ?? teams ?? (type === 'boolean' ? ['true', 'false'] : undefined)
  const isHidden = secret || value === HIDDEN
  const text = isHidden ? '' : textOf(value ?? parameter.default, parameter)
  const initial = type === 'boolean' ? text.toLowerCase() : text
  const remark = isHidden
    ? (value ?? usual) !== undefined && `leave it empty to keep ${value === undefined ? 'the default' : 'it as it is'}`
    : usual && !offered && !typing && `the default is ${usual}`
  return {
    path: pathOf(name),
    label: name,
    hint: capital([description, typing ?? range, remark].filter(Boolean).join(', ')),
    kind: type === 'certificateRequest' || typing ? 'lines' : type === 'integer' ? 'integer' : 'text',
    isSecret: isHidden,
    isOptional: value === undefined && usual !== undefined,
    // A stack may have a team that is not this person's.
    ...(offered && !isHidden
      ? pickFrom(value === undefined ? offered : [...new Set([initial, ...offered])], initial)
      : { initial }),
  }
}

/** For one of a document's variables or config, of which only the value is known. */
export function variableField(name: string, value: unknown): FormField {
  const field = { path: pathOf(name), label: name }
  // A pasted key of several lines has to be refused, and a field of one line would join them.
  if (value === HIDDEN) return { ...field, kind: 'lines', isSecret: true, hint: 'Leave it empty to keep it as it is' }
  const initial = textOf(value)
  if (typeof value === 'object') return { ...field, initial, kind: 'lines', hint: 'As YAML or JSON' }
  return { ...field, initial, kind: initial.includes('\n') ? 'lines' : 'text' }
}

/** What to send for a variable's text. A number or a boolean stays one, if the text is just that. */
export function variableFrom(text: string, before: unknown): string | number | boolean {
  const typed = typeof before === 'boolean' ? text === 'true' : Number(text)
  return typeof typed === typeof before && String(typed) === text && Number.isFinite(Number(typed)) ? typed : text
}

/** Nothing is picked for someone unless it is the default, or the only choice. */
export function pickFrom(offered: string[], usual: string): Pick<FormField, 'choices' | 'initial'> {
  if (offered.length === 1) return { choices: offered, initial: offered[0] ?? '' }
  return offered.includes(usual)
    ? { choices: offered, initial: usual }
    : { choices: [['', 'Choose…'], ...offered], initial: '' }
}

/** A value as it would be typed. A list or a map has a line for each member, if it reads back the same from those. */
export function textOf(value: unknown, parameter?: Parameter): string {
  if (typeof value !== 'object' || value === null) return String(value ?? '')
  const members = Object.entries(value)
  const lines = members.map(([key, member]) => (Array.isArray(value) ? member : `${key}=${member}`)).join('\n')
  const asTexts = JSON.parse(JSON.stringify(value), (_, one) => (typeof one === 'object' ? one : String(one)))
  const read = givenFor(parameter, lines)
  return read !== lines && sameJson(JSON.parse(read), asTexts) ? lines : JSON.stringify(value, null, 2)
}

/** What to send for a field's text. An emptied field stands for an empty value, and never for the default. */
export function givenFor(parameter: Parameter | undefined, text: string): string {
  if (text.trim() !== '' || !parameter || !typingHint(parameter)) return fromForm(parameter, text)
  return parameter.type === 'list' ? '[]' : '{}'
}
