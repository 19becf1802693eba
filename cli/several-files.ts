import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { scalarText } from '../core/input/as-typed.ts'
import { upstreamsFirst } from '../core/lifecycle/rollout-order.ts'
import type { RequestRecord } from '../core/model/record.ts'
import { printable } from '../core/render/text.ts'
import { badRequest, hasCode, StackhandError } from '../core/util/errors.ts'
import { isPlainObject, type Properties } from '../core/util/json.ts'
import { fieldOf } from '../stacks/document/request-file.ts'
import { stackReference } from '../stacks/document/stack-reference.ts'
import { exitCodeOf, printResult } from './report.ts'
import type { SendOptions } from './sending.ts'
import { EXIT, paint, print, printAside, printError, printJson } from './terminal.ts'

/** A file that has been read and checked. */
export interface Sendable {
  file: string
  request: Properties
  send(options: SendOptions): Promise<RequestRecord>
}

/** Hidden files, stackhand's own config and the job files that requests read are no requests. */
const REQUEST_FILE = /^(?!\.|stackhand\.ya?ml$|.*\.nomad\.json$).*\.(ya?ml|json)$/i
const FOR_ONE_STACK = { stack: '--stack', ifPlan: '--if-plan', ifRevision: '--if-revision', replace: '--replace' }

export const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false

/** With each folder replaced by the request files that lie directly in it. */
export function filesIn(paths: string[]): string[] {
  return paths.flatMap((path) => {
    if (!isFolder(path)) return path
    const files = readdirSync(path).flatMap((name) => (REQUEST_FILE.test(name) ? join(path, name) : []))
    if (files.length === 0) throw new StackhandError('not_found', `there is no .yaml, .yml or .json file in ${path}`)
    return files.filter((file) => !isFolder(file)).sort()
  })
}

/** Sends nothing unless every file is valid. Then each goes in turn, after the stacks that it reads. */
export async function sendSeveral(
  files: string[],
  options: SendOptions,
  load: (file: string) => Sendable,
): Promise<void> {
  for (const [option, flag] of Object.entries(FOR_ONE_STACK))
    if (option in options) throw badRequest(`${flag} is about one stack, so it goes only with one file`)
  const loaded = loadAll(files, load)
  const upstreams = new Set(loaded.flatMap(({ reads }) => reads))
  const [records, codes, unfinished] = [[] as RequestRecord[], [] as number[], new Set<string>()]
  for (const { file, request, stack, reads, send } of upstreamsFirst(loaded)) {
    const blocker = request.action === 'plan' ? undefined : reads.find((name) => unfinished.has(name))
    unfinished.add(stack)
    if (!options.json) print(paint('strong', printable(file)))
    if (blocker) {
      printAside(`${file} is not sent: it reads "${blocker}", which has not succeeded`)
      continue
    }
    const idempotencyKey = options.idempotencyKey && `${options.idempotencyKey}/${stack}`
    try {
      const record = await send({ ...options, idempotencyKey, wait: options.wait || upstreams.has(stack) })
      if (!options.json) printResult(record)
      if (record.status === 'succeeded') unfinished.delete(stack)
      records.push(record)
      // A reader that is left behind a scheduled or held request would otherwise go unnoticed.
      const strands = unfinished.has(stack) && upstreams.has(stack) && request.action !== 'plan'
      codes.push(exitCodeOf(record, options.detailedExitcode) || (strands ? EXIT.failed : EXIT.ok))
    } catch (error) {
      if (!(error instanceof StackhandError) || hasCode(error, 'unavailable', 'unauthorized', 'cancelled')) throw error
      printError(error)
      codes.push(EXIT.failed)
    }
  }
  if (options.json) printJson(records)
  else print(`${loaded.length - unfinished.size} of ${loaded.length} succeeded`)
  process.exitCode = [EXIT.failed, EXIT.awaitsApproval, EXIT.differs].find((code) => codes.includes(code)) ?? EXIT.ok
}

function loadAll(files: string[], load: (file: string) => Sendable): (Sendable & { stack: string; reads: string[] })[] {
  const loaded = files.flatMap((file) => {
    try {
      const one = load(file)
      return { ...one, stack: scalarText(fieldOf(one.request, 'stack')) ?? '', reads: readsOf(one.request) }
    } catch (error) {
      if (!(error instanceof StackhandError)) throw error
      printError(error)
      return []
    }
  })
  if (loaded.length < files.length)
    throw badRequest(`nothing was sent, because ${files.length - loaded.length} of the ${files.length} files cannot be`)
  for (const [stack, [first, second]] of Map.groupBy(loaded, (one) => one.stack))
    if (first && second) throw badRequest(`nothing was sent: ${first.file} and ${second.file} are both for "${stack}"`)
  return loaded
}

/** The stacks that a request's references name in plain text. */
function readsOf(request: Properties): string[] {
  const resources = fieldOf(request, 'resources')
  return Object.entries(isPlainObject(resources) ? resources : {}).flatMap(([key, resource]) => {
    if (fieldOf(resource, 'type') !== stackReference.type) return []
    const name = scalarText(fieldOf(fieldOf(resource, 'properties'), 'name')) ?? key
    return name.split('/').slice(-1)
  })
}
