import { mkdirSync } from 'node:fs'
import { printable } from '../../core/render/text.ts'
import { badRequest, hasCode, messageOf } from '../../core/util/errors.ts'
import type { ReadContext } from '../../stacks/provider/resource.ts'
import type { Target } from '../../workers/providers/target.ts'
import { forEachConcurrently } from '../bulk.ts'
import type { Discovery, SecretHandling } from '../import/draft.ts'
import { findJobFiles } from '../import/job-files.ts'
import { findJobs } from '../import/jobs.ts'
import { findNamespace, findPolicies, namespaceNames } from '../import/namespaces.ts'
import { findPrefix } from '../import/prefix.ts'
import { writeRequest } from '../import/write.ts'
import { type ConfigOption, loadConfig, pickTarget } from '../settings.ts'
import { openTarget } from '../target.ts'
import { EXIT, paint, print, printAside } from '../terminal.ts'

interface Options extends ConfigOption {
  namespace?: string[]
  allNamespaces?: boolean
  consulPrefix?: string[]
  jobs?: string[]
  target?: string
  secrets: SecretHandling
}

const warn = (message: string): void => printAside(`note: ${message}`)

/** Writes a request file for each thing that runs and has none yet. It only reads the cluster. */
export async function importRunning(folder: string, options: Options): Promise<void> {
  if (!options.namespace && !options.allNamespaces && !options.consulPrefix) {
    throw badRequest('say what to import: --namespace, --all-namespaces, --consul-prefix or --tfstate')
  }
  if ('stack' in options || 'alias' in options) throw badRequest('--stack and --alias go only with --tfstate')
  const target = openTarget(options, pickTarget(loadConfig(options, []).config, options.target))
  try {
    const discoveries = await discover(target, folder, options)
    mkdirSync(folder, { recursive: true })
    await writeAll(folder, target.name, discoveries)
  } finally {
    await target.close()
  }
}

async function discover(target: Target, folder: string, options: Options): Promise<Discovery[]> {
  const { namespace: wanted, allNamespaces, consulPrefix = [], jobs = [], secrets } = options
  const discoveries = consulPrefix.map((prefix) => findPrefix(target.connection('consul').client, prefix, secrets))
  if (wanted || allNamespaces) {
    const context = readContext(target)
    const search = { context, files: findJobFiles(jobs, warn), folder, secrets }
    for (const name of await namespaceNames(context.api, wanted)) {
      const { discoveries: running, ended } = await findJobs(search, name)
      if (ended > 0) warn(`stopped or finished jobs are left out: ${ended} in ${name}`)
      discoveries.push(findNamespace(context, name, secrets), ...running)
    }
    discoveries.push(...(await findPolicies(context, wanted, secrets, warn)))
  }
  return [...new Map(discoveries.map((found) => [found.stack, found])).values()]
}

function readContext(target: Target): ReadContext {
  const done = new Map<string, Promise<unknown>>()
  return {
    api: target.connection('nomad').client,
    once<Result>(key: string, make: () => Promise<Result>): Promise<Result> {
      if (!done.has(key)) done.set(key, make())
      return done.get(key) as Promise<Result>
    },
    waitFor: (what) => Promise.reject(new Error(`an import does not wait for ${what}`)),
  }
}

async function writeAll(folder: string, target: string, discoveries: Discovery[]): Promise<void> {
  const count = { written: 0, kept: 0, skipped: 0 }
  await forEachConcurrently(discoveries, async (found) => {
    try {
      const notes = await writeRequest(folder, target, found)
      count[notes ? 'written' : 'kept']++
      if (notes) print(`${found.stack}: ${paint('added', 'written')}${printable(['', ...notes].join('; '))}`)
    } catch (error) {
      if (hasCode(error, 'target_unreachable')) throw error
      count.skipped++
      print(`${found.stack}: ${paint('removed', 'skipped')}: ${printable(messageOf(error))}`)
    }
  })
  print(`${count.written} written, ${count.kept} there already, ${count.skipped} skipped`)
  if (count.written + count.kept > 0) print(`next: read the files, then "stackhand adopt ${folder}"`)
  if (count.skipped > 0) process.exitCode = EXIT.failed
}
