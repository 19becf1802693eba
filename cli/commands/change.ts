import { createInterface } from 'node:readline/promises'
import { type Command, InvalidArgumentError } from 'commander'
import { hasCode, StackhandError } from '../../core/errors.ts'
import type { Properties } from '../../core/json.ts'
import { type Path, parsePattern } from '../../core/paths.ts'
import { requestJsonSchema } from '../../stacks/json-schema.ts'
import { connectClient } from '../connect.ts'
import { exitCodeOf, printResult, watch } from '../report.ts'
import { loadRequest } from '../request-file.ts'
import { EXIT, FileError, print, printError, printJson } from '../terminal.ts'

interface SendOptions {
  json?: boolean
  wait: boolean
  reason?: string
  callback?: string
  idempotencyKey?: string
  detailedExitcode?: boolean
}

interface FileOptions {
  stack?: string
  target?: string
  var?: Record<string, string>
}

/** The commands that send a request. */
export function addChangeCommands(program: Command): void {
  const sending = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .option('--reason <text>', 'why, for the record')
      .option('--callback <url>', 'where to report the result')
      .option('--idempotency-key <key>', 'sending the same again gives the same request')
      .option('--no-wait', 'print the queued request and return')
      .option('--json', 'print only the record')

  withFileOptions(sending('plan <file>', 'show what applying a file would change'))
    .option('--detailed-exitcode', 'exit with 2 if there are changes')
    .action((file, options) => sendFile('plan', file, options))
  withFileOptions(sending('apply <file>', 'make a stack match a file')).action((file, options) =>
    sendFile('apply', file, options),
  )

  sending('check <stack>', 'look for drift; exits with 2 if there is any').action((stack, options) =>
    send({ stack, action: 'check', ...fieldsOf(options) }, options),
  )
  sending('destroy <stack>', 'delete all that a stack manages')
    .option('-y, --yes', 'do not ask first; only a terminal is asked')
    .action(async (stack, options) => {
      if (process.stdin.isTTY && process.stdout.isTTY && !options.yes) await confirmDestroy(stack)
      await send({ stack, action: 'destroy', ...fieldsOf(options) }, options)
    })
  sending('release <stack> [resources...]', 'forget a stack, or some of its resources, and leave the objects').action(
    (stack, names: string[], options) =>
      send(
        { stack, action: 'release', resources: names.length > 0 ? names : undefined, ...fieldsOf(options) },
        options,
      ),
  )

  withFileOptions(program.command('validate <files...>').description('check request files, without a server'))
    .option('--json', 'print the problems of each file')
    .action(validate)
  program
    .command('schema')
    .description('print the JSON Schema of a request, for completion in editors')
    .action(() => printJson(requestJsonSchema()))
}

function withFileOptions(command: Command): Command {
  return command
    .option('--stack <name>', "instead of the file's")
    .option('--target <name>', "instead of the file's")
    .option(
      '--var <name=value>',
      'set one of its variables; may be repeated',
      (text, earlier?: Record<string, string>) => {
        const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(text) ?? []
        if (!name) throw new InvalidArgumentError('It must be name=value.')
        return { ...earlier, [name]: value }
      },
    )
}

function fieldsOf({ reason, callback }: SendOptions): Properties {
  return { reason, callback: callback && { url: callback } }
}

async function sendFile(action: string, file: string, options: SendOptions & FileOptions): Promise<void> {
  const { stack, target } = options
  const { request, lineOf } = loadRequest(file, { action, stack, target, ...fieldsOf(options) }, options.var)
  await send(request, options).catch((error) => {
    if (!hasCode(error, 'invalid_document')) throw error
    // The server saw JSON, so only we know the lines.
    const problems = error.problems?.map((one) => ({ ...one, line: lineOf((parsePattern(one.path) ?? []) as Path) }))
    throw new FileError(file, { code: error.code, message: error.message, problems })
  })
}

async function send(request: Properties, options: SendOptions): Promise<void> {
  const client = connectClient()
  let record = await client.submit(request, options.idempotencyKey)
  if (options.wait) {
    const { id } = record
    process.once('SIGINT', () => {
      console.error(`\nthe request goes on; "stackhand logs ${id}" follows it and "stackhand cancel ${id}" stops it`)
      process.exit(130)
    })
    record = await watch(client, id, options.json)
  }
  if (options.json) printJson(record)
  else printResult(record)
  process.exitCode = exitCodeOf(record, options.detailedExitcode)
}

async function confirmDestroy(name: string): Promise<void> {
  const { resources, target } = await connectClient().stack(name)
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  const answer = await terminal.question(
    `This deletes ${resources.length} resources on ${target}. Type "${name}" to go on: `,
  )
  terminal.close()
  if (answer.trim() !== name) throw new StackhandError('cancelled', 'nothing was destroyed')
}

function validate(files: string[], options: FileOptions & { json?: boolean }): void {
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
