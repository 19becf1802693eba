import { addTemplateProblems } from '../../core/config/resolve.ts'
import type { Config } from '../../core/config/schema.ts'
import { parseText } from '../../core/input/parse.ts'
import { Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import type { TemplateSource } from '../../core/model/request.ts'
import { isPlainObject, mapValues, own } from '../../core/util/json.ts'
import { formatPath, type Path } from '../../core/util/paths.ts'
import { analyzeDocument } from '../document/analyze.ts'
import { sinksOf } from '../document/language/flow.ts'
import type { Program } from '../document/language/program.ts'
import type { Registry } from '../provider/registry.ts'
import { UNKNOWN } from '../provider/values.ts'
import { membersOf, type Parameter } from './parameter-schema.ts'
import { bindValue, ValueError } from './parameters.ts'
import { BOUND_NAMES, openParameters, parseTemplate, type Template } from './template.ts'

/** Finds what is wrong with the config's templates, so that it stops start-up instead of someone's request. */
export function checkTemplates(registry: Registry, { templates }: Config, problems: Problems): void {
  for (const [name, entry] of Object.entries(templates)) {
    if (typeof entry.source !== 'string') continue
    try {
      const { parameters } = checkTemplate(registry, entry, (path, message) =>
        problems.add(['templates', name, ...path], message),
      )
      for (const [field, { fixed }] of Object.entries(parameters)) {
        if (fixed && !Object.hasOwn(entry.fixed, field))
          problems.add(['templates', name], `needs a value for "${field}" under "fixed"`)
      }
    } catch (error) {
      addTemplateProblems(name, error, problems)
    }
  }
}

/** Throws what is wrong in the template's text, and tells `inConfig` what is wrong with its `fixed` values. */
export function checkTemplate(
  registry: Registry,
  entry: TemplateSource,
  inConfig: (path: Path, message: string) => void,
): Template & { program: Program } {
  const template = parseTemplate(entry)
  const problems = new Problems(parseText(entry.source).lineOf)
  for (const [name, value] of Object.entries(entry.fixed)) {
    const parameter = own(template.parameters, name)
    if (parameter) tryValue(parameter, value, (path, message) => inConfig(['fixed', name, ...path], message))
    else
      inConfig(['fixed', name], `the template has no such parameter${suggest(name, Object.keys(template.parameters))}`)
  }
  const names = new Set(Object.keys(template.parameters))
  for (const [name, parameter] of Object.entries(template.parameters)) {
    for (const { member, path } of membersOf(parameter, [], ['parameters', name]))
      tryValue(member, member.default, (inner, message) => problems.add([...path, 'default', ...inner], message))
    for (const earlier of parameter.renamedFrom ?? []) {
      if (names.has(earlier))
        problems.add(['parameters', name, 'renamedFrom'], `"${earlier}" is another parameter's name too`)
      names.add(earlier)
    }
  }
  const program = checkBody(registry, template, problems)
  problems.throwIfAny('invalid_config')
  return { ...template, program }
}

/** A value that the config has left unresolved cannot be tried. */
function tryValue(parameter: Parameter, value: unknown, report: (path: Path, message: string) => void): void {
  try {
    if (value !== undefined && !isUnresolved(value)) bindValue(parameter, value)
  } catch (error) {
    if (!(error instanceof ValueError)) throw error
    report(error.path, error.message)
  }
}

function isUnresolved(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false
  return Array.isArray(value) || isPlainObject(value) ? Object.values(value).some(isUnresolved) : true
}

function unknownValueOf({ fields }: Parameter): unknown {
  return fields ? mapValues(fields, unknownValueOf) : UNKNOWN
}

function checkBody(registry: Registry, template: Template, problems: Problems): Program {
  const { body } = template
  for (const name of BOUND_NAMES.filter((one) => Object.hasOwn(body.variables, one))) {
    problems.add(['variables', name], 'is given to every template; pick another name')
  }
  const given = {
    parameters: mapValues(template.parameters, unknownValueOf),
    stackhand: { stack: UNKNOWN, slug: UNKNOWN, owner: UNKNOWN },
  }
  const document = { ...body, variables: { ...body.variables, parameters: null, stackhand: null } }
  const { program } = analyzeDocument(registry, document, 'stack', problems, { given })
  const members = Object.entries(openParameters(template)).flatMap(([name, parameter]) =>
    parameter.fixed ? [] : membersOf(parameter, ['parameters', name], ['parameters', name]),
  )
  for (const { member, place, path: declared } of members) {
    if (member.choices || (member.type !== 'text' && member.type !== 'certificateRequest')) continue
    for (const { kind, path } of sinksOf(program, place)) {
      const advice = kind === 'code' ? 'pass it to a job through hcl2.vars' : 'derive the name from ${stackhand.slug}'
      const harm = kind === 'code' ? 'could add code' : 'could name another object'
      problems.add(declared, `is free text, and ${harm} in ${formatPath(path)}; ${advice}, or make it a "name"`)
    }
  }
  return program
}
