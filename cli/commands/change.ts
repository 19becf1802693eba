import type { Command } from 'commander'
import { hasCode, StackhandError } from '../../core/util/errors.ts'
import { unique } from '../../core/util/json.ts'
import { type Path, parsePattern } from '../../core/util/paths.ts'
import { configured, repeated } from '../options.ts'
import type { LoadOptions } from '../request-file.ts'
import {
  applying,
  assignment,
  changing,
  conclude,
  fieldsFor,
  fieldsOf,
  ONLY_PLAN,
  type SendOptions,
  send,
  sendAndFollow,
} from '../sending.ts'
import type { Sendable } from '../several-files.ts'
import { EXIT, FileError, print, printAside, printError, printJson } from '../terminal.ts'

interface FileOptions {
  stack?: string
  target?: string
  var?: Record<string, string>
  varFile?: string[]
}

/** The commands that send a request. The schemas of all resources load only for those that read a file. */
export function addChangeCommands(program: Command): void {
  withFileOptions(
    applying(program, 'plan <files...>', 'show what applying request or job files, or a folder, would change'),
  )
    .option('--detailed-exitcode', 'exit with 2 if there are changes')
    .action((files, options) => sendFiles('plan', files, options))
  withFileOptions(
    applying(program, 'apply <files...>', 'make stacks match request or job files, or those in a folder'),
  ).action((files, options) => sendFiles('apply', files, options))

  changing(program, 'destroy <stack>', 'delete all that a stack manages')
    .option(...ONLY_PLAN)
    .action((stack, options) => send({ stack, ...fieldsFor('destroy', options) }, options))
  changing(
    program,
    'release <stack> [resources...]',
    'forget a stack, or some of its resources, leave the objects, and print their import IDs',
  )
    .option(...ONLY_PLAN)
    .action((stack, names: string[], options) =>
      send({ stack, resources: names.length > 0 ? names : undefined, ...fieldsFor('release', options) }, options),
    )
  changing(program, 'move <from> <resource> <to>', 'hand a resource to another stack, and leave its object as it is')
    .option('--as <name>', 'its name there')
    .option(...ONLY_PLAN)
    .action((stack, resource, to, options) =>
      send({ stack, resource, to, as: options.as, ...fieldsFor('move', options) }, options),
    )

  withFileOptions(
    configured(program, 'validate <files...>', 'check requests, job files or templates, without a server'),
  )
    .option('--json', 'print the problems of each file')
    .action(validate)
  configured(program, 'schema', 'print the JSON Schema of a request, for completion in editors').action(
    async (options) => (await import('./types.ts')).printSchema(options),
  )
  configured(program, 'types [words...]', "list the resource types and data sources, or show one's properties")
    .option('--json', 'print JSON')
    .action(async (words, options) => (await import('./types.ts')).printTypes(words, options))
}

function withFileOptions(command: Command): Command {
  return command
    .option('--stack <name>', 'override what the file says')
    .option('--target <name>', 'override what the file says')
    .option('--var <name=value>', 'set a variable or parameter; may be repeated', assignment)
    .option('--var-file <path>', 'for a job file, a file of its variables; may be repeated', repeated)
}

function loadOptionsOf({ stack, target, ...options }: FileOptions, fields = {}): LoadOptions {
  return { fields: { stack, target, ...fields }, vars: options.var, varFiles: options.varFile }
}

async function sendFiles(action: string, paths: string[], options: SendOptions & FileOptions): Promise<void> {
  const { loadRequest } = await import('../request-file.ts')
  const { filesIn, isFolder, sendSeveral } = await import('../several-files.ts')
  function load(file: string): Sendable {
    const { request, lineOf } = loadRequest(file, loadOptionsOf(options, { action, ...fieldsOf(options) }))
    const send: Sendable['send'] = (how) =>
      sendAndFollow(request, how).catch((error) => {
        if (!hasCode(error, 'invalid_document')) throw error
        // The server saw JSON, so only we know the lines.
        const problems = error.problems?.map((one) => ({
          ...one,
          line: lineOf?.((parsePattern(one.path) ?? []) as Path),
        }))
        throw new FileError(file, { code: error.code, message: error.message, problems })
      })
    return { file, request, send }
  }
  const [first = ''] = paths
  if (paths.length > 1 || isFolder(first)) await sendSeveral(filesIn(paths), options, load)
  else conclude(await load(first).send(options), options)
}

async function validate(files: string[], options: FileOptions & { json?: boolean; config?: string }): Promise<void> {
  const { validateFile } = await import('../validate-file.ts')
  const registry = await (await import('../registry.ts')).localRegistry(options)
  const results = files.map((file) => {
    try {
      const { isTemplate, program } = validateFile(file, { ...loadOptionsOf(options), registry })
      const nodes = program?.levels.flat().flatMap((node) => (node.kind === 'group' ? node.prototype : node)) ?? []
      const kinds = nodes.flatMap((node) =>
        node.kind === 'resource' ? node.resource : node.kind === 'invoke' ? node.source : [],
      )
      const unchecked = unique(kinds.flatMap(({ type, isStandIn }) => (isStandIn ? type : [])))
      if (!options.json) print(`${file}: valid${isTemplate ? ' template' : ''}`)
      if (unchecked.length > 0)
        printAside(`note: no schema is at hand for ${unchecked.join(', ')}, so only the server can check those`)
      return { file, valid: true, problems: [] }
    } catch (error) {
      if (!(error instanceof StackhandError)) throw error
      if (!options.json) printError(error)
      process.exitCode = EXIT.failed
      return { file, valid: false, problems: error.problems ?? [{ path: '', message: error.message }] }
    }
  })
  if (options.json) printJson(results)
}
