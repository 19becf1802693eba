import type { Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import { filterValues, isPlainObject, type Properties } from '../../core/util/json.ts'
import { configName, inLongForm } from './config.ts'
import { literalOf } from './literal.ts'

// What a sender does to a request's file before it sends it: the command line on a disk, a worker at a commit.

/** A field of a map in a request, in whichever case it is written. Anything but a map has none. */
export function fieldOf(map: unknown, name: string): unknown {
  if (!isPlainObject(map)) return undefined
  return Object.entries(map).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1]
}

export function withoutFields(request: Properties, names: string[]): Properties {
  const dropped = names.map((name) => name.toLowerCase())
  return filterValues(request, (_, key) => !dropped.includes(key.toLowerCase()))
}

export function withFields(written: Properties, fields: Properties, problems: Problems): Properties {
  // Sending what says "destroy" as an apply, or the reverse, is never what was meant.
  if (fields.action && !['apply', 'plan'].includes(String(fieldOf(written, 'action') ?? 'apply'))) {
    problems.add(['action'], `must be apply or plan, or left out, for "stackhand ${fields.action}"`)
  }
  const given = filterValues(fields, (value) => value !== undefined)
  return { ...withoutFields(written, Object.keys(given)), ...given }
}

/** Overrides a template's parameters, or else declared variables and config. `origin` is for errors. */
export function withValues(
  written: Properties,
  values: Record<string, string>,
  origin: string,
  problems: Problems,
): Properties {
  if (Object.keys(values).length === 0) return written
  const sectionOf = (name: string): Properties | undefined => {
    const section = fieldOf(written, name)
    return isPlainObject(section) ? { ...section } : undefined
  }
  // Whoever gives a value for this one request wants it to count.
  const kept = fieldOf(written, 'keep')
  const keep = Array.isArray(kept) ? kept.filter((name) => !Object.hasOwn(values, name)) : undefined
  if (fieldOf(written, 'template') !== undefined)
    return withFields(written, { keep, parameters: { ...sectionOf('parameters'), ...values } }, problems)
  const [variables, config] = [sectionOf('variables'), sectionOf('config')]
  const configKeys = new Map(Object.keys(config ?? {}).map((key) => [configName(key, fieldOf(written, 'name')), key]))
  for (const [name, text] of Object.entries(values)) {
    const key = configKeys.get(name)
    if (config && key !== undefined) config[key] = withValue(inLongForm(config[key]), text)
    else if (variables && Object.hasOwn(variables, name))
      variables[name] = literalOf(text, secretIn(variables[name]) !== undefined)
    else {
      const known = [...configKeys.keys(), ...Object.keys(variables ?? {})]
      problems.add(['variables'], `${origin} names "${name}", which is not declared${suggest(name, known)}`)
    }
  }
  return withFields(written, { keep, variables, config }, problems)
}

/** What it had before becomes the default, from which an entry without a type takes one. */
function withValue(entry: Properties, value: string): Properties {
  const before = fieldOf(entry, 'default') ?? fieldOf(entry, 'value')
  return { ...withoutFields(entry, ['default', 'value']), default: before, value }
}

/** What a variable has under `fn::secret`, if it is one. */
export function secretIn(value: unknown): unknown {
  return fieldOf(value, 'fn::secret')
}
