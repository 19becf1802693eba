import type { Command } from 'commander'
import { decodeText } from '../../core/input/decode.ts'
import type { Page, RevisionView } from '../../core/model/record.ts'
import { printable } from '../../core/render/text.ts'
import { mapValues, type Properties } from '../../core/util/json.ts'
import { formatPath } from '../../core/util/paths.ts'
import type { TemplateView } from '../../services/stacks/templates.ts'
import { isStructured, type Parameter } from '../../stacks/templates/parameter-schema.ts'
import { describeParameter, describeType, fromForm } from '../../stacks/templates/parameter-text.ts'
import { bindValue, ValueError } from '../../stacks/templates/parameters.ts'
import { connectClient } from '../connect.ts'
import { readBytes } from '../files.ts'
import { reporting } from '../options.ts'
import { ask, isInteractive } from '../prompt.ts'
import { applying, assignment, changing, fieldsFor, fieldsOf, ONLY_PLAN, type SendOptions, send } from '../sending.ts'
import { print, printAside, printJson, printList, printTable } from '../terminal.ts'

export interface ValueOptions extends SendOptions {
  fromFile?: Record<string, string>
  fromSecret?: Record<string, string>
  target?: string
}

/** The commands for whoever works with templates and values rather than whole files. */
export function addSelfServiceCommands(program: Command): void {
  const withValues = (name: string, description: string): Command =>
    withValueSources(applying(program, name, description).option(...ONLY_PLAN)).option(
      '--adopt',
      "take over those of the template's objects that exist already",
    )
  const values = [
    '[values...]',
    'each as name=value; a list as name=[a,b], and a map as name={a: 1}',
    assignment,
  ] as const

  reporting(program, 'templates [name]', "list the templates that you may use, or one's parameters").action(
    showTemplates,
  )

  withValues('create <template> <stack>', 'make a stack from a template, asking for what is missing')
    .argument(...values)
    .option('--target <name>', 'needed if there are several')
    .action(async (template, stack, given, options: ValueOptions) => {
      const parameters = await withMissing(template, valuesOf(given, options))
      await send({ stack, target: options.target, template, parameters, ...fieldsOf(options) }, options)
    })
  withValues('set <stack>', "change only these of a stack's parameters or variables")
    .argument(...values)
    .action((stack, given, options) => send({ stack, set: valuesOf(given, options), ...fieldsOf(options) }, options))
  withValues('upgrade <stack>', "move a stack to its template's current version")
    .argument(...values)
    .action((stack, given, options) =>
      send({ stack, upgrade: true, set: valuesOf(given, options), ...fieldsOf(options) }, options),
    )
  withValues('promote <from> <to>', "give one stack another's template version, and the parameters that you name")
    .argument('[names...]', 'each a parameter to carry over, or name=value to set one')
    .option('--target <name>', 'for a stack that is new')
    .action((from, stack, names: string[], options: ValueOptions) => {
      const given = names.filter((name) => name.includes('=')).reduce((all, text) => assignment(text, all), {})
      const promote = { from, values: names.filter((name) => !name.includes('=')) }
      return send(
        { stack, target: options.target, promote, parameters: valuesOf(given, options), ...fieldsOf(options) },
        options,
      )
    })
  changing(program, 'extend <stack> <ttl>', 'let a stack live this long from now; "none" for ever').action(
    (stack, ttl, options) => send({ stack, ...fieldsOf({ ...options, ttl }) }, options),
  )
  changing(program, 'rollback <stack> [revision]', 'apply an earlier revision; the previous document by default')
    .option(...ONLY_PLAN)
    .action((stack, revision, options) => send({ stack, revision, ...fieldsFor('rollback', options) }, options))
  reporting(program, 'history <stack>', "list a stack's revisions").action(async (stack, { json }) => {
    const path = `/v1/stacks/${encodeURIComponent(stack)}/revisions`
    const { items } = await connectClient().get<Page<RevisionView>>(path)
    printList(items, json, ['REVISION', 'BY', 'CREATED', 'TEMPLATE', 'REQUEST'], ({ template, ...one }) => {
      return [one.number, one.author, one.createdAt, template && `${template.name}@${template.version}`, one.request]
    })
  })
}

export function withValueSources(command: Command): Command {
  return command
    .option('--from-file <name=path>', "take a value from a file, or from standard input with '-'", assignment)
    .option('--from-secret <name=secret>', "for a secret parameter, name a secret in stackhand's config", assignment)
}

export function valuesOf(
  given: Record<string, string> | [] | undefined,
  { fromFile = {}, fromSecret = {} }: ValueOptions,
): Properties {
  return {
    ...given,
    ...mapValues(fromFile, (path) => decodeText(readBytes(path)).replace(/\n$/, '')),
    ...mapValues(fromSecret, (secret) => ({ secret })),
  }
}

function templateNamed(name: string): Promise<TemplateView> {
  return connectClient().get(`/v1/templates/${encodeURIComponent(name)}`)
}

async function withMissing(template: string, given: Properties): Promise<Properties> {
  if (!isInteractive()) return given
  const [{ parameters }, { groups }] = await Promise.all([
    templateNamed(template),
    connectClient().get<{ groups: string[] }>('/v1/me'),
  ])
  const all = { ...given }
  for (const [name, parameter] of Object.entries(parameters)) {
    const isSettled =
      name in all || parameter.default !== undefined || (parameter.type === 'team' && groups.length === 1)
    if (!isSettled) all[name] = await askFor(name, parameter)
  }
  return all
}

async function askFor(name: string, parameter: Parameter): Promise<string> {
  const isFile = parameter.type === 'certificateRequest'
  const hints = [
    parameter.description,
    parameter.choices?.join(', '),
    isFile && "give the file's path",
    isStructured(parameter) && describeType(parameter),
  ]
    .filter(Boolean)
    .join('; ')
  for (;;) {
    const answer = await ask(printable(`${name}${hints && ` (${hints})`}: `), parameter.secret)
    try {
      const value = isFile ? decodeText(readBytes(answer.trim())) : fromForm(parameter, answer)
      bindValue(parameter, value)
      return value
    } catch (error) {
      if (error instanceof ValueError) printAside(`  ${formatPath([name, ...error.path])} ${error.message}`)
      else printAside(`  ${name} cannot be read from "${answer}"`)
    }
  }
}

async function showTemplates(name: string | undefined, { json }: { json?: boolean }): Promise<void> {
  if (!name) {
    const { items } = await connectClient().get<Page<TemplateView>>('/v1/templates')
    const headings = ['TEMPLATE', 'VERSION', 'DESCRIPTION']
    return printList(items, json, headings, (one) => [one.name, one.version, one.description])
  }
  const found = await templateNamed(name)
  if (json) return printJson(found)
  const { description, parameters, ttl, maxTtl } = found
  print(printable(description))
  if (ttl || maxTtl) print(`ttl: ${ttl ?? maxTtl}${maxTtl ? `, and ${maxTtl} at most` : ''}`)
  print('')
  const rows = Object.entries(parameters).map(([field, one]) => [field, ...describeParameter(one)])
  return printTable([['PARAMETER', 'TYPE', 'DEFAULT', 'DESCRIPTION'], ...rows])
}
