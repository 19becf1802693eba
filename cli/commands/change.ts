import type { Command } from 'commander'
import { hasCode, StackhandError } from '../../core/errors.ts'
import { type Path, parsePattern } from '../../core/paths.ts'
import { connectClient } from '../connect.ts'
import { ask, isInteractive } from '../prompt.ts'
import { applying, assignment, changing, fieldsOf, type SendOptions, send } from '../sending.ts'
import { EXIT, FileError, print, printError, printJson } from '../terminal.ts'

interface FileOptions {
  stack?: string
  target?: string
  var?: Record<string, string>
}

/** The commands that send a request. The schemas of all resources load only for those that read a file. */
export function addChangeCommands(program: Command): void {
  withFileOptions(applying(program, 'plan <file>', 'show what applying a file would change'))
    .option('--detailed-exitcode', 'exit with 2 if there are changes')
    .action((file, options) => sendFile('plan', file, options))
  withFileOptions(applying(program, 'apply <file>', 'make a stack match a file')).action((file, options) =>
    sendFile('apply', file, options),
  )

  changing(program, 'destroy <stack>', 'delete all that a stack manages')
    .option('-y, --yes', 'do not ask first; only a terminal is asked')
    .action(async (stack, options) => {
      if (isInteractive() && !options.yes) await confirmDestroy(stack)
      await send({ stack, action: 'destroy', ...fieldsOf(options) }, options)
    })
  changing(
    program,
    'release <stack> [resources...]',
    'forget a stack, or some of its resources, and leave the objects',
  ).action((stack, names: string[], options) =>
    send({ stack, action: 'release', resources: names.length > 0 ? names : undefined, ...fieldsOf(options) }, options),
  )

  withFileOptions(program.command('validate <files...>').description('check request files, without a server'))
    .option('--json', 'print the problems of each file')
    .action(validate)
  program
    .command('schema')
    .description('print the JSON Schema of a request, for completion in editors')
    .action(async () => printJson((await import('../../stacks/json-schema.ts')).requestJsonSchema()))
}

function withFileOptions(command: Command): Command {
  return command
    .option('--stack <name>', "instead of the file's")
    .option('--target <name>', "instead of the file's")
    .option('--var <name=value>', 'set one of its variables; may be repeated', assignment)
}

async function sendFile(action: string, file: string, options: SendOptions & FileOptions): Promise<void> {
  const { loadRequest } = await import('../request-file.ts')
  const { stack, target } = options
  const { request, lineOf } = loadRequest(file, { action, stack, target, ...fieldsOf(options) }, options.var)
  await send(request, options).catch((error) => {
    if (!hasCode(error, 'invalid_document')) throw error
    // The server saw JSON, so only we know the lines.
    const problems = error.problems?.map((one) => ({ ...one, line: lineOf((parsePattern(one.path) ?? []) as Path) }))
    throw new FileError(file, { code: error.code, message: error.message, problems })
  })
}

async function confirmDestroy(name: string): Promise<void> {
  const { resources, target } = await connectClient().stack(name)
  const answer = await ask(`This deletes ${resources.length} resources on ${target}. Type "${name}" to go on: `)
  if (answer.trim() !== name) throw new StackhandError('cancelled', 'nothing was destroyed')
}

async function validate(files: string[], options: FileOptions & { json?: boolean }): Promise<void> {
  const { loadRequest } = await import('../request-file.ts')
  const results = files.map((file) => {
    try {
      loadRequest(file, { stack: options.stack, target: options.target }, options.var)
      if (!options.json) print(`${file}: valid`)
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
