import type { Command } from 'commander'
import type { OperationName } from '../../core/model/operation.ts'
import { badRequest } from '../../core/util/errors.ts'
import type { Properties } from '../../core/util/json.ts'
import { readBytes } from '../files.ts'
import { assignment, changing, fieldsFor, ONLY_PLAN, type SendOptions, send } from '../sending.ts'

interface OperationOptions extends SendOptions {
  resource?: string
  group?: string
}

/** The commands that act on a running job. */
export function addOperationCommands(program: Command): void {
  const operation = (name: string, description: string): Command =>
    changing(program, name, description)
      .option('--resource <name>', 'the job, if the stack has several')
      .option(...ONLY_PLAN)

  operation('restart <stack>', "restart a job's allocations a few at a time, and wait until they are healthy")
    .option('--group <name>', 'restart only this group')
    .action((stack, options) => operate('restart', { stack }, options))
  operation('scale <stack> <count>', `override the count of a job's group; "none" clears the override`)
    .option('--group <name>', 'needed if the job has several')
    .option('--for <duration>', 'end the override after this long')
    .action((stack, count, options) =>
      operate('scale', { stack, count: count === 'none' ? null : count, for: options.for }, options),
    )
  operation('dispatch <stack>', 'run a parameterized job, and report how it ends')
    .option('--meta <name=value>', 'a meta value; may be repeated', assignment)
    .option('--payload <file>', "a text file with the payload, or '-' for standard input")
    .action((stack, options) =>
      operate(
        'dispatch',
        { stack, meta: options.meta, payload: options.payload && exactText(options.payload) },
        options,
      ),
    )
}

function operate(action: OperationName, fields: Properties, options: OperationOptions): Promise<void> {
  return send({ ...fields, resource: options.resource, group: options.group, ...fieldsFor(action, options) }, options)
}

/** The job is to get these very bytes, so nothing is converted or trimmed. */
function exactText(path: string): string {
  const bytes = Buffer.from(readBytes(path))
  const text = bytes.toString()
  if (!bytes.equals(Buffer.from(text))) throw badRequest('the payload is not UTF-8 text; encode it, as with base64')
  return text
}
