import type { Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import type { ParameterValue, TemplateUse } from '../../core/model/request.ts'
import { filterValues, own, type Properties, sameJson } from '../../core/util/json.ts'
import type { Path } from '../../core/util/paths.ts'
import type { Parameter } from './parameter-schema.ts'
import { bindValue, bindWhole, type Caller, isNamedSecret, ValueError } from './parameters.ts'
import { openParameters, type Template } from './template.ts'

type Values = Record<string, ParameterValue>

export interface Binding {
  /** The values in the request. A null puts a parameter back to its default. */
  asked: Properties
  /** What the stack has now, if it is made from this template, in whichever version. */
  before?: TemplateUse
  /** Whether the stack keeps the values that are not asked for. */
  keepsValues: boolean
  /** The names whose values it keeps even so, if they were ever given. */
  keep?: string[]
  caller: Caller
}

/**
 * The values of the open parameters, and the named secrets that are new among them. A value that the stack has already
 * is not held against this caller.
 */
export function bindParameters(
  template: Template,
  { asked, before, keepsValues, keep = [], caller }: Binding,
  problems: Problems,
  at: Path,
): Pick<TemplateUse, 'parameters' | 'given' | 'secrets'> & { newSecrets: string[] } {
  const open = openParameters(template)
  for (const name of Object.keys(asked).filter((one) => !Object.hasOwn(open, one)))
    problems.add([...at, name], whyNotOpen(template, name))
  for (const name of keep.filter((one) => !Object.hasOwn(open, one)))
    problems.add(['keep', name], whyNotOpen(template, name))
  const [parameters, given, changed]: [Values, Values, Values] = [{}, {}, {}]
  for (const [name, parameter] of Object.entries(open)) {
    const earlier = nameBefore(name, parameter, before) ?? name
    const had = own(before?.parameters, earlier)
    // A default that the new version has dropped stays with the stack, as if it had been given.
    const kept =
      own(before?.given ?? before?.parameters, earlier) ?? (parameter.default === undefined ? had : undefined)
    const isKept = (keepsValues && !Object.hasOwn(asked, name)) || (keep.includes(name) && kept !== undefined)
    const value =
      (isKept ? kept : own(asked, name)) ?? (parameter.default === undefined ? soleTeam(parameter, caller) : undefined)
    try {
      if (value === undefined && parameter.default === undefined)
        throw new ValueError([], `is required${parameter.description && `: ${parameter.description}`}`)
      if (isKept && value !== undefined && before?.secrets.includes(earlier) && !parameter.secret)
        throw new ValueError([], `is not secret, so it cannot take the secret value of "${earlier}"; give it a value`)
      if (value !== undefined) given[name] = bindValue(parameter, value)
      parameters[name] = bindWhole(parameter, value ?? parameter.default)
      if (!sameJson(parameters[name], had)) changed[name] = bindValue(parameter, parameters[name], caller)
    } catch (error) {
      if (!(error instanceof ValueError)) throw error
      problems.add([...at, name, ...error.path], error.message)
    }
  }
  const secrets = Object.keys(filterValues(open, ({ secret }) => secret))
  const newSecrets = namedSecretsIn({ parameters: changed, secrets })
  return { parameters, ...(!sameJson(given, parameters) && { given }), secrets, newSecrets }
}

/** What a stack calls a parameter of another version of its template, if it has it. */
export function nameBefore(
  name: string,
  { renamedFrom = [] }: Parameter,
  before: TemplateUse | undefined,
): string | undefined {
  return [name, ...renamedFrom].find((one) => own(before?.parameters, one) !== undefined)
}

/** The secrets in the config that these values name. */
export function namedSecretsIn({ parameters, secrets }: Pick<TemplateUse, 'parameters' | 'secrets'>): string[] {
  const namesIn = (value: unknown): string[] =>
    isNamedSecret(value) ? [value.secret] : value instanceof Object ? Object.values(value).flatMap(namesIn) : []
  return secrets.flatMap((name) => namesIn(own(parameters, name)))
}

function whyNotOpen(template: Template, name: string): string {
  if (Object.hasOwn(template.fixed, name)) return "is fixed by stackhand's config"
  const open = openParameters(template)
  const successor = Object.keys(open).find((one) => open[one]?.renamedFrom?.includes(name))
  return successor
    ? `has been renamed to "${successor}"`
    : `the template has no such parameter${suggest(name, Object.keys(open))}`
}

function soleTeam({ type }: Parameter, { groups }: Caller): string | undefined {
  return type === 'team' && groups.length === 1 ? groups[0] : undefined
}
