import type { RolloutRequest } from '../../../../../core/model/rollout.ts'
import type { Problem } from '../../../../../core/util/errors.ts'
import { ApiError } from '../../lib/api.ts'
import type { Values } from '../../lib/problems.ts'
import type { FormField } from '../../parts/form.tsx'

/** `query` is that of the page's address, by which a link fills the form in. */
export function rolloutFields(templates: string[], query: URLSearchParams): FormField[] {
  const template = query.get('template') ?? ''
  const fields: FormField[] = [
    {
      path: 'template',
      label: 'Template',
      choices: [['', 'Any'], ...new Set([...templates, template].filter(Boolean))],
      hint: 'Choose a template, give a pattern, or both.',
    },
    { path: 'stacks', label: 'Pattern', hint: 'For their names, such as shop.*', isOptional: true },
    { path: 'target', label: 'Target', isOptional: true },
    {
      path: 'upgrade',
      label: 'Version',
      choices: [
        ['', 'Keep the version that each has'],
        ['true', "Upgrade to the template's current version"],
      ],
    },
    // Errors name `set` by this path.
    { path: 'parameters', label: 'Values', kind: 'lines', hint: 'NAME=VALUE on each line. Needed unless you upgrade.' },
    { path: 'waves', label: 'Waves', initial: '1', hint: 'Their sizes, such as 1, 5. The rest are the last wave.' },
    {
      path: 'onFailure',
      label: 'On failure',
      initial: 'stop',
      choices: [
        ['stop', 'Stop'],
        ['rollback', 'Roll back the stacks that it has changed'],
      ],
    },
  ]
  return fields.map((field) => ({ ...field, initial: query.get(field.path) ?? field.initial }))
}

/** Throws, as the API would, if a text cannot be read. */
export function rolloutOf({
  template,
  stacks,
  target,
  upgrade,
  parameters = '',
  waves = '',
  onFailure,
}: Values): RolloutRequest {
  const lines = parameters.split('\n').filter((line) => line.trim())
  const pairs = lines.map((line) => /^\s*([^=\s]+)\s*=(.*)$/.exec(line)?.slice(1) ?? [])
  const set = Object.fromEntries(pairs)
  const sizes = waves.split(/[\s,]+/).filter(Boolean)
  const problems: Problem[] = []
  if (pairs.some(({ length }) => length === 0)) problems.push({ path: 'set', message: 'write NAME=VALUE on each line' })
  else if (Object.keys(set).length < pairs.length) problems.push({ path: 'set', message: 'give each name once' })
  if (sizes.length === 0 || sizes.some((size) => !/^[1-9]\d{0,5}$/.test(size)))
    problems.push({ path: 'waves', message: 'give numbers from 1, with commas between' })
  if (problems.length > 0) throw new ApiError(400, { message: 'the form has errors', problems })
  return {
    template: template || undefined,
    stacks: stacks?.trim() || undefined,
    target: target?.trim() || undefined,
    upgrade: upgrade ? true : undefined,
    set: pairs.length > 0 ? set : undefined,
    waves: sizes.map(Number),
    onFailure: onFailure === 'rollback' ? onFailure : 'stop',
  }
}

/** All values share one field. */
export function onValuesField(error: ApiError): never {
  const problems = error.problems.map(({ path, message }) =>
    path.startsWith('set.')
      ? { path: 'set', message: `the value ${path.slice('set.'.length)}: ${message}` }
      : { path, message },
  )
  throw new ApiError(error.status, { message: error.message, problems })
}
