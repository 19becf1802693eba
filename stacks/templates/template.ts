import { createHash } from 'node:crypto'
import { z } from 'zod'
import { withoutExtensions } from '../../core/config/resolve.ts'
import { parseText } from '../../core/input/parse.ts'
import { Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import { kindOf, validate } from '../../core/input/validate.ts'
import type { ParameterValue, StackDocument, TemplateSource } from '../../core/model/request.ts'
import { duration, parseDuration } from '../../core/util/duration.ts'
import {
  canonicalJson,
  filterValues,
  isPlainObject,
  mapValues,
  own,
  type Properties,
  sameJson,
} from '../../core/util/json.ts'
import type { Path } from '../../core/util/paths.ts'
import { escapeText } from '../document/language/interpolation.ts'
import { literalOf } from '../document/literal.ts'
import { bindValue, type Caller, type Parameter, parameterSchema } from './parameters.ts'

const section = z.record(z.string(), z.unknown()).default({})

const templateSchema = z
  .strictObject({
    description: z.string().default(''),
    parameters: z
      .record(z.string().regex(/^[a-zA-Z]\w*$/, "must be letters, digits or '_'"), parameterSchema)
      .default({}),
    ttl: duration.optional(),
    maxTtl: duration.optional(),
    variables: section,
    resources: z.record(z.string(), z.unknown()),
    outputs: section,
  })
  .refine(({ ttl = '0', maxTtl = '' }) => !(parseDuration(ttl) > parseDuration(maxTtl)), {
    path: ['ttl'],
    message: 'is more than maxTtl',
  })

export interface Template extends Omit<z.output<typeof templateSchema>, keyof StackDocument>, TemplateSource {
  version: string
  body: StackDocument
}

/** The names that a template's document gets from us. */
export const BOUND_NAMES = ['parameters', 'stackhand']

/** Throws, with the template's own lines, if it is not one. */
export function parseTemplate({ source, fixed }: TemplateSource): Template {
  const { value, lineOf } = parseText(source, 'invalid_config')
  const problems = new Problems(lineOf)
  if (!isPlainObject(value)) {
    problems.add([], `a template is a map with "resources", but this is ${kindOf(value)}`)
    throw problems.toError('invalid_config')
  }
  const { variables, resources, outputs, ...rest } = validate(templateSchema, withoutExtensions(value), problems)
  problems.throwIfAny('invalid_config')
  const version = createHash('sha256')
    .update(canonicalJson([source, fixed]))
    .digest('hex')
    .slice(0, 12)
  return { ...rest, source, fixed, version, body: { variables, resources, outputs } as StackDocument }
}

/** The parameters that a request gives. The others are fixed by the config. */
export function openParameters({ parameters, fixed }: Template): Record<string, Parameter> {
  return filterValues(parameters, (_, name) => !Object.hasOwn(fixed, name))
}

/** The values of the open parameters. One that the stack has already is not held against this caller. */
export function bindParameters(
  template: Template,
  given: Properties,
  { caller, before = {} }: { caller: Caller; before?: Record<string, ParameterValue> },
  problems: Problems,
  at: Path,
): Record<string, ParameterValue> {
  const open = openParameters(template)
  for (const name of Object.keys(given).filter((one) => !Object.hasOwn(open, one))) {
    if (Object.hasOwn(template.fixed, name)) problems.add([...at, name], "is fixed by stackhand's config")
    else problems.add([...at, name], `the template has no such parameter${suggest(name, Object.keys(open))}`)
  }
  return mapValues(open, (parameter, name) => {
    const value = own(given, name) ?? parameter.default ?? soleTeam(parameter, caller)
    try {
      if (value === undefined)
        throw new TypeError(`is required${parameter.description && `: ${parameter.description}`}`)
      return bindValue(parameter, value, sameJson(value, own(before, name)) ? undefined : caller)
    } catch (error) {
      if (!(error instanceof TypeError)) throw error
      problems.add([...at, name], error.message)
      return ''
    }
  })
}

/** The template's document, with each value as a literal in a variable. No text of it is rewritten. */
export function expand(
  template: Template,
  values: Record<string, ParameterValue>,
  stack: string,
  owner: string,
): StackDocument {
  const parameters = mapValues(template.parameters, (parameter, name) => {
    const fixed = own(template.fixed, name)
    const value = fixed === undefined ? (values[name] ?? '') : bindValue(parameter, fixed)
    return typeof value === 'object'
      ? { 'fn::namedSecret': escapeText(value.secret) }
      : literalOf(value, parameter.secret)
  })
  const stackhand = { stack, slug: slugOf(stack), owner: escapeText(owner) }
  return { ...template.body, variables: { ...template.body.variables, parameters, stackhand } }
}

function soleTeam({ type }: Parameter, { groups }: Caller): string | undefined {
  return type === 'team' && groups.length === 1 ? groups[0] : undefined
}

/** A stack's name where only letters, digits and `-` may stand. The hash keeps it from being another's. */
function slugOf(stack: string): string {
  const hash = createHash('sha256').update(stack).digest('hex').slice(0, 10)
  return `${stack.replace(/[^a-z0-9]+/g, '-').slice(0, 40)}-${hash}`.replace(/-+/g, '-')
}
