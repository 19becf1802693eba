import { unique } from '../../../../../core/util/json.ts'
import type { Me } from '../../../../../services/access/tokens.ts'
import type { TemplateView } from '../../../../../services/stacks/templates.ts'
import type { Parameter } from '../../../../../stacks/templates/parameter-schema.ts'
import { defaultText, givenInForm, onField, typingHint } from '../../../../../stacks/templates/parameter-text.ts'
import type { ApiError } from '../../lib/api.ts'
import type { FormRequest } from '../../lib/command-line.ts'
import { capital } from '../../lib/words.ts'
import type { FieldProps } from '../../parts/field.tsx'

/** By the place in a request, which is also how the API names a problem. */
export type Values = Record<string, string>

export interface FormField extends Omit<FieldProps, 'value' | 'onChange' | 'error'> {
  path: string
  initial: string
}

export function fieldsOf({ name, parameters, targets, ttl, maxTtl }: TemplateView, me: Me): FormField[] {
  const patterns = me.grants.filter(({ permissions }) => permissions.includes('apply')).flatMap(({ stacks }) => stacks)
  const allowed =
    patterns.includes('*') || patterns.length === 0 ? '' : ` Yours may be ${unique(patterns).join(' or ')}`
  const lifetime = `Destroyed after this time, such as 2h or 3d${maxTtl ? `; ${maxTtl} at most` : ''}.`
  const target = { path: 'target', label: 'Target', hint: 'Where it runs.', ...pickFrom(targets, '') }
  const own = Object.entries(parameters).map(([field, parameter]) => fieldFor(field, parameter, me))
  return [
    {
      path: 'stack',
      label: 'Stack name',
      hint: `Lower-case letters, digits, “-”, “_” and “.”.${allowed}`,
      placeholder: allowed ? undefined : `my-${name}`,
      initial: '',
    },
    ...(targets.length > 1 ? [target] : []),
    ...own.filter(({ isOptional }) => !isOptional),
    ...own.filter(({ isOptional }) => isOptional),
    {
      path: 'ttl',
      label: 'Lifetime',
      hint: lifetime,
      placeholder: ttl ?? maxTtl ?? undefined,
      initial: '',
      isOptional: true,
    },
    {
      path: 'reason',
      label: 'Reason',
      hint: 'For whoever approves it, and for the record.',
      initial: '',
      isOptional: true,
    },
  ]
}

function fieldFor(name: string, parameter: Parameter, { groups, grants }: Me): FormField {
  const { type, description, choices, secret, min, max } = parameter
  const [usual, typing] = [defaultText(parameter), typingHint(parameter)]
  const range = [min !== undefined && `from ${min}`, max !== undefined && `${min === undefined ? 'up ' : ''}to ${max}`]
    .filter(Boolean)
    .join(' ')
  const mayNameAnyTeam = grants.some(({ permissions }) => permissions.includes('resources'))
  const teams = type === 'team' && groups.length > 0 && !mayNameAnyTeam ? groups : undefined
  const offered = choices ?? teams ?? (type === 'boolean' ? ['true', 'false'] : undefined)
  const initial = secret ? '' : (usual ?? '')
  return {
    path: `parameters.${name}`,
    label: name,
    hint: capital([description, typing ?? range].filter(Boolean).join(', ')),
    kind: secret
      ? 'password'
      : type === 'integer'
        ? 'integer'
        : type === 'certificateRequest' || typing
          ? 'lines'
          : 'text',
    isOptional: usual !== undefined,
    placeholder: secret ? undefined : usual,
    ...(offered ? pickFrom(offered, type === 'boolean' ? initial.toLowerCase() : initial) : { initial }),
  }
}

/** Nothing is picked for someone unless it is the default, or the only choice. */
function pickFrom(offered: string[], usual: string): Pick<FormField, 'choices' | 'initial'> {
  if (offered.length === 1) return { choices: offered, initial: offered[0] ?? '' }
  return offered.includes(usual)
    ? { choices: offered, initial: usual }
    : { choices: [['', 'Choose…'], ...offered], initial: '' }
}

/** A field that is empty or untouched is left out, and so follows its default. `ifRevision` keeps a stack of the same name from being overwritten. */
export function requestOf({ name, parameters, targets }: TemplateView, values: Values): FormRequest {
  const given = Object.entries(parameters).map(([field, one]) => [
    field,
    givenInForm(one, values[`parameters.${field}`] ?? ''),
  ])
  return {
    stack: values.stack?.trim() ?? '',
    target: targets.length === 1 ? targets[0] : values.target || undefined,
    template: name,
    parameters: Object.fromEntries(given.filter(([, value]) => value)),
    ttl: values.ttl?.trim() || undefined,
    reason: values.reason?.trim() || undefined,
    ifRevision: 0,
  }
}

/** The API is the one judge of values; this puts what it says where it belongs. */
export function errorsOf(
  error: ApiError | undefined,
  fields: FormField[],
  values: Values,
): { byField: Map<string, string>; general?: { message: string } } {
  if (error?.code === 'stale_revision') return { byField: new Map([['stack', 'A stack of this name exists already']]) }
  if (error?.code === 'name_taken') return { byField: new Map([['stack', capital(error.message)]]) }
  const problems = error?.problems?.map(onField) ?? []
  const isOnField = ({ path }: { path: string }): boolean => fields.some((field) => field.path === path)
  const byField = new Map(problems.filter(isOnField).map(({ path, message }) => [path, capital(message)]))
  // The API looks at parameters only once the name is right, and nobody should have to come back for each.
  const missing = byField.size > 0 ? fields.filter(({ path, isOptional }) => !isOptional && !values[path]) : []
  for (const { path } of missing) byField.set(path, 'This is required')
  const others = problems.filter((problem) => !isOnField(problem)).map(({ path, message }) => `${path}: ${message}`)
  return { byField, general: others.length > 0 ? { message: others.join('; ') } : byField.size > 0 ? undefined : error }
}
