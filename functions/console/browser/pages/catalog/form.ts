import { unique } from '../../../../../core/util/json.ts'
import type { Me } from '../../../../../services/access/tokens.ts'
import type { TemplateView } from '../../../../../services/stacks/templates.ts'
import { ApiError, post, route } from '../../lib/api.ts'
import type { FormRequest } from '../../lib/command-line.ts'
import type { Values } from '../../lib/problems.ts'
import { type FormField, REASON } from '../../parts/form.tsx'
import { givenFor, parameterField, pathOf, pickFrom } from '../change/parameter-fields.ts'

export function fieldsOf({ name, parameters, targets, ttl, maxTtl }: TemplateView, me: Me): FormField[] {
  const patterns = me.grants.filter(({ permissions }) => permissions.includes('apply')).flatMap(({ stacks }) => stacks)
  const allowed =
    patterns.includes('*') || patterns.length === 0 ? '' : ` Yours may be ${unique(patterns).join(' or ')}`
  const lifetime = `Destroyed after this time, such as 2h or 3d${maxTtl ? `; ${maxTtl} at most` : ''}.`
  const target = { path: 'target', label: 'Target', hint: 'Where it runs.', ...pickFrom(targets, '') }
  const own = Object.entries(parameters).map(([field, parameter]) => parameterField(field, parameter, me))
  return [
    {
      path: 'stack',
      label: 'Stack name',
      hint: `Lower-case letters, digits, “-”, “_” and “.”.${allowed}`,
      placeholder: allowed ? undefined : `my-${name}`,
    },
    ...(targets.length > 1 ? [target] : []),
    ...own.filter(({ isOptional }) => !isOptional),
    ...own.filter(({ isOptional }) => isOptional),
    {
      path: 'ttl',
      label: 'Lifetime',
      hint: lifetime,
      placeholder: ttl ?? maxTtl ?? undefined,
      isOptional: true,
    },
    REASON,
  ]
}

/** A field that is as it began is left out, and so follows its default. `ifRevision` keeps a stack of the same name from being overwritten. */
export function requestOf(
  { name, parameters, targets }: TemplateView,
  fields: FormField[],
  values: Values,
): FormRequest {
  const given = Object.entries(parameters).flatMap(([field, parameter]) => {
    const { initial, isOptional } = fields.find(({ path }) => path === pathOf(field)) ?? {}
    const text = values[pathOf(field)] ?? ''
    return text === (isOptional ? initial : '') ? [] : [[field, givenFor(parameter, text)]]
  })
  return {
    stack: values.stack?.trim() ?? '',
    target: targets.length === 1 ? targets[0] : values.target || undefined,
    template: name,
    parameters: Object.fromEntries(given),
    ttl: values.ttl?.trim() || undefined,
    reason: values.reason?.trim() || undefined,
    ifRevision: 0,
  }
}

/** A refusal names the faults of one kind only, and nobody should have to come back for each. */
export async function withAllProblems(error: ApiError, request: FormRequest): Promise<ApiError> {
  const { template, stack, target, parameters, ttl } = request
  const isTaken = error.code === 'stale_revision' || error.code === 'name_taken'
  const found = isTaken ? [{ path: 'stack', message: 'a stack of this name exists already' }] : error.problems
  if (found.length === 0) return error
  const body = { stack, target, parameters, ttl: found.some(({ path }) => path === 'ttl') ? undefined : ttl }
  const more = await post<Pick<ApiError, 'problems'>>(route`/v1/templates/${template}/check`, body)
  return new ApiError(error.status, { message: error.message, problems: [...found, ...more.problems] })
}
