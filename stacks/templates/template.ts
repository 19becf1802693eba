import { createHash } from 'node:crypto'
import { z } from 'zod'
import { withoutExtensions } from '../../core/config/resolve.ts'
import { keptFiles } from '../../core/config/template-files.ts'
import { escapeText, withFiles } from '../../core/input/embed-files.ts'
import { parseText } from '../../core/input/parse.ts'
import { Problems } from '../../core/input/problems.ts'
import { kindOf, validate } from '../../core/input/validate.ts'
import { type ParameterValue, type StackDocument, sourceOf, type TemplateSource } from '../../core/model/request.ts'
import { duration, parseDuration } from '../../core/util/duration.ts'
import {
  canonicalJson,
  filterValues,
  isPlainObject,
  type Json,
  mapChildren,
  mapValues,
  own,
} from '../../core/util/json.ts'
import { child } from '../../core/util/paths.ts'
import { literalOf } from '../document/literal.ts'
import { type Parameter, parameterName, readParameter } from './parameter-schema.ts'
import { bindWhole, isNamedSecret } from './parameters.ts'

const section = z.record(z.string(), z.unknown()).default({})

const templateSchema = z
  .strictObject({
    description: z.string().default(''),
    parameters: z.record(parameterName, z.unknown()).default({}),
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

export interface Template
  extends Omit<z.output<typeof templateSchema>, keyof StackDocument | 'parameters'>,
    TemplateSource {
  parameters: Record<string, Parameter>
  version: string
  body: StackDocument
}

/** The names that a template's document gets from us. */
export const BOUND_NAMES = ['parameters', 'stackhand']

/** Throws, with the template's own lines, if it is not one. */
export function parseTemplate(entry: TemplateSource): Template {
  const { source, fixed, files } = entry
  const { value, lineOf } = parseText(source, 'invalid_config')
  const problems = new Problems(lineOf)
  if (!isPlainObject(value)) {
    problems.add([], `a template is a map with "resources", but this is ${kindOf(value)}`)
    throw problems.toError('invalid_config')
  }
  const whole = withFiles(withoutExtensions(value), keptFiles(entry), problems)
  const { variables, resources, outputs, ...rest } = validate(templateSchema, whole, problems)
  const written = isPlainObject(rest.parameters) ? rest.parameters : {}
  const parameters = mapValues(written, (one, name) => readParameter(one, ['parameters', name], problems))
  problems.throwIfAny('invalid_config')
  const version = createHash('sha256')
    .update(canonicalJson(files ? [source, fixed, files] : [source, fixed]))
    .digest('hex')
    .slice(0, 12)
  return { ...rest, ...sourceOf(entry), parameters, version, body: { variables, resources, outputs } as StackDocument }
}

/** The parameters that a request gives. The others are fixed by the config. */
export function openParameters({ parameters, fixed }: Template): Record<string, Parameter> {
  return filterValues(parameters, (_, name) => !Object.hasOwn(fixed, name))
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
    const value = fixed === undefined ? (values[name] ?? '') : bindWhole(parameter, fixed)
    return variableOf(parameter, value)
  })
  const stackhand = { stack, slug: slugOf(stack), owner: escapeText(owner) }
  return { ...template.body, variables: { ...template.body.variables, parameters, stackhand } }
}

/** Only the secret members are marked, so that a loop can still run over the keys. */
function variableOf({ secret, of, fields }: Parameter, value: Json): Json {
  if (!secret) return literalOf(value, false)
  if (isNamedSecret(value)) return { 'fn::namedSecret': escapeText(value.secret) }
  if (of) return mapChildren(value, (member) => variableOf(of, member as Json)) as Json
  return fields
    ? mapValues(fields, (field, name) => variableOf(field, child(value, name) as Json))
    : literalOf(value, true)
}

/** A stack's name where only letters, digits and `-` may stand. The hash keeps it from being another's. */
export function slugOf(stack: string): string {
  const hash = createHash('sha256').update(stack).digest('hex').slice(0, 10)
  return `${stack.replace(/[^a-z0-9]+/g, '-').slice(0, 40)}-${hash}`.replace(/-+/g, '-')
}
