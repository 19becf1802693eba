import type { Config } from '../../core/config/schema.ts'
import { parseText } from '../../core/input/parse.ts'
import { describeProblem, Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import type { TemplateSource } from '../../core/model/request.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { mapValues, own } from '../../core/util/json.ts'
import { formatPath, type Path } from '../../core/util/paths.ts'
import { analyzeDocument } from '../document/analyze.ts'
import { sinksOf } from '../document/language/flow.ts'
import type { Registry } from '../provider/registry.ts'
import { UNKNOWN } from '../provider/values.ts'
import { bindValue } from './parameters.ts'
import { BOUND_NAMES, openParameters, parseTemplate, type Template } from './template.ts'

/** Finds what is wrong with the config's templates, so that it stops start-up instead of someone's request. */
export function checkTemplates(registry: Registry, { templates }: Config, problems: Problems): void {
  for (const [name, entry] of Object.entries(templates)) {
    if (typeof entry.source !== 'string') continue
    try {
      checkTemplate(registry, entry, (path, message) => problems.add(['templates', name, ...path], message))
    } catch (error) {
      if (!(error instanceof StackhandError)) throw error
      const found = error.problems?.map(describeProblem) ?? [error.message]
      for (const line of found) problems.add(['templates', name], `in the template, ${line}`)
    }
  }
}

function checkTemplate(
  registry: Registry,
  entry: TemplateSource,
  inConfig: (path: Path, message: string) => void,
): void {
  const template = parseTemplate(entry)
  const problems = new Problems(parseText(entry.source).lineOf)
  const tryValue = (name: string, value: unknown, report: (message: string) => void): void => {
    const parameter = own(template.parameters, name)
    try {
      if (!parameter) report(`the template has no such parameter${suggest(name, Object.keys(template.parameters))}`)
      else if (typeof value === 'string') bindValue(parameter, value)
    } catch (error) {
      if (!(error instanceof TypeError)) throw error
      report(error.message)
    }
  }
  for (const [name, value] of Object.entries(entry.fixed))
    tryValue(name, value, (message) => inConfig(['fixed', name], message))
  for (const [name, parameter] of Object.entries(template.parameters)) {
    tryValue(name, parameter.default, (message) => problems.add(['parameters', name, 'default'], message))
  }
  checkBody(registry, template, problems)
  problems.throwIfAny('invalid_config')
}

function checkBody(registry: Registry, template: Template, problems: Problems): void {
  const { body } = template
  for (const name of BOUND_NAMES.filter((one) => Object.hasOwn(body.variables, one))) {
    problems.add(['variables', name], 'is given to every template; pick another name')
  }
  const given = {
    parameters: mapValues(template.parameters, () => UNKNOWN),
    stackhand: { stack: UNKNOWN, slug: UNKNOWN, owner: UNKNOWN },
  }
  const document = { ...body, variables: { ...body.variables, parameters: null, stackhand: null } }
  const { program } = analyzeDocument(registry, document, 'stack', problems, { given })
  for (const [name, { type, choices }] of Object.entries(openParameters(template))) {
    if (choices || (type !== 'text' && type !== 'certificateRequest')) continue
    for (const { kind, path } of sinksOf(program, ['parameters', name])) {
      const advice = kind === 'code' ? 'pass it to a job through hcl2.vars' : 'derive the name from ${stackhand.slug}'
      const harm = kind === 'code' ? 'could add code' : 'could name another object'
      problems.add(
        ['parameters', name],
        `is free text, and ${harm} in ${formatPath(path)}; ${advice}, or make it a "name"`,
      )
    }
  }
}
