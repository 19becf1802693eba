import type { InputBlock, ModalView, PlainTextOption } from '@slack/web-api'
import { describeProblem } from '../../../core/input/problems.ts'
import { badRequest, StackhandError } from '../../../core/util/errors.ts'
import { filterValues, own, type Properties } from '../../../core/util/json.ts'
import { ServiceError } from '../../../core/util/service-error.ts'
import { shorten } from '../../../core/util/shorten.ts'
import type { TemplateView } from '../../../services/stacks/templates.ts'
import { isStructured, type Parameter } from '../../../stacks/templates/parameter-schema.ts'
import {
  defaultText,
  describeType,
  givenInForm,
  onField,
  typingHint,
} from '../../../stacks/templates/parameter-text.ts'
import { parseTemplate } from '../../../stacks/templates/template.ts'
import { plain, section } from '../blocks.ts'
import { callSlack } from '../client.ts'
import { type Answer, ask, type Interaction } from './interaction.ts'

/** A form as Slack sends it back. A block's ID is the path of its field in a request. */
export interface FilledForm {
  id: string
  callback_id?: string
  private_metadata: string
  state: {
    values: Record<string, Record<string, { value?: string | null; selected_option?: { value: string } | null }>>
  }
}

/** Slack's trigger, and the time to answer the command, both last 3 s. */
const OPEN_WITHIN_MS = 2000
const MOST_BLOCKS = 100
const PARAMETER = 'parameters.'

export async function openForm(
  interaction: Interaction,
  { name, description, parameters, ttl, maxTtl }: TemplateView,
  given: Partial<Record<'stack' | 'target' | 'ttl' | 'reason', string>> = {},
): Promise<Answer> {
  const { config, access, conversation } = interaction
  const targets = Object.keys(config.targets)
  const usual = ttl ?? maxTtl
  const blocks = [
    section([name, description].filter(Boolean).join(': ')),
    field('stack', 'Name of the stack', { value: given.stack, hint: "Lower-case letters, digits, '-', '_' or '.'" }),
    ...(targets.length > 1 ? [field('target', 'Target', { value: given.target, choices: targets })] : []),
    ...Object.entries(parameters).map(([key, parameter]) => parameterField(key, parameter, access.groups)),
    field('ttl', 'Time to live', {
      value: given.ttl,
      isOptional: true,
      hint: `Such as 8h; ${usual ?? 'no end'} by default${maxTtl ? `, and ${maxTtl} at most` : ''}`,
    }),
    field('reason', 'Reason', { value: given.reason, isOptional: true }),
  ]
  if (blocks.length > MOST_BLOCKS) throw badRequest('this template has too many parameters for a form; give key=value')
  const view = {
    type: 'modal' as const,
    callback_id: 'new',
    private_metadata: `${name} ${conversation}`,
    title: plain('New stack'),
    submit: plain('Create'),
    close: plain('Cancel'),
    blocks,
  }
  return showForm(interaction, view, 'Try again, or give the values as key=value')
}

export async function showForm({ settings, trigger }: Interaction, view: ModalView, advice: string): Promise<Answer> {
  try {
    await callSlack(settings, OPEN_WITHIN_MS, ({ views }) => views.open({ trigger_id: trigger, view }))
  } catch (error) {
    if (!(error instanceof ServiceError)) throw error
    throw badRequest(`the form did not open. ${error.message}. ${advice}`)
  }
  return {}
}

export async function submitForm(
  interaction: Interaction,
  { id, private_metadata: kept, state }: FilledForm,
): Promise<Answer> {
  const [template, conversation = ''] = kept.split(' ')
  const source = own(interaction.config.templates, template ?? '')
  const declared = source && parseTemplate(source).parameters
  const [fields, parameters]: [Properties, Properties] = [{}, {}]
  for (const [path, actions] of Object.entries(state.values)) {
    const [input] = Object.values(actions)
    const text = input?.selected_option?.value ?? input?.value
    const name = path.slice(PARAMETER.length)
    if (text && path.startsWith(PARAMETER)) parameters[name] = givenInForm(own(declared, name), text)
    else if (text) fields[path] = text.trim()
  }
  const request = { ...fields, template, parameters: filterValues(parameters, Boolean), ifRevision: 0 }
  return { request: await ask({ ...interaction, conversation }, request, `form ${id}`) }
}

/** Each problem on its field. What belongs to none goes on the first. */
export function formErrors({ state }: FilledForm, error: StackhandError): Record<string, string> {
  const errors: Record<string, string> = {}
  for (const problem of error.problems?.map(onField) ?? [{ path: '', message: error.message }]) {
    const hasField = Object.hasOwn(state.values, problem.path)
    const block = hasField ? problem.path : Object.hasOwn(state.values, 'stack') ? 'stack' : 'decision'
    const text = hasField ? problem.message : describeProblem(problem)
    errors[block] = shorten([errors[block], text].filter(Boolean).join('; '), 300)
  }
  return errors
}

/** `new` is for a stack that does not exist, which intake knows only as revision 0. */
export function asTakenName(error: StackhandError): StackhandError {
  if (error.code !== 'stale_revision') return error
  return new StackhandError(error.code, 'a stack of this name exists; pick another, or change that one with "set"')
}

function parameterField(key: string, parameter: Parameter, groups: string[]): InputBlock {
  const { type, secret, description } = parameter
  const teams = type === 'team' && groups.length > 0 ? groups : undefined
  const choices = parameter.choices ?? (type === 'boolean' ? ['true', 'false'] : teams)
  const kind = typingHint(parameter) ?? describeType(parameter)
  return field(PARAMETER + key, key, {
    value: secret ? undefined : (defaultText(parameter) ?? (teams?.length === 1 ? teams[0] : undefined)),
    isOptional: parameter.default !== undefined,
    isLong: type === 'certificateRequest' || isStructured(parameter),
    choices,
    hint: [description, !choices && kind, secret && 'Slack sees what you type here'].filter(Boolean).join('; '),
  })
}

interface Field {
  value?: string
  hint?: string
  choices?: string[]
  isOptional?: boolean
  isLong?: boolean
}

export function field(id: string, label: string, { value, hint, choices = [], isOptional, isLong }: Field): InputBlock {
  const fitsMenu =
    choices.length > 0 && choices.length <= 100 && choices.every(({ length }) => length > 0 && length <= 75)
  const options = choices.map((choice): PlainTextOption => ({ text: plain(choice, 75), value: choice }))
  return {
    type: 'input',
    block_id: id,
    label: plain(label, 2000),
    hint: hint ? plain(hint, 2000) : undefined,
    optional: isOptional,
    element: fitsMenu
      ? {
          type: 'static_select',
          action_id: 'value',
          options,
          initial_option: options.find((one) => one.value === value),
        }
      : { type: 'plain_text_input', action_id: 'value', initial_value: value || undefined, multiline: isLong },
  }
}
