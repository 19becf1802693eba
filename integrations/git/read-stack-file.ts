import { posix } from 'node:path'
import type { Mapping } from '../../core/config/git-hooks.ts'
import { withoutExtensions } from '../../core/config/resolve.ts'
import { decodeText } from '../../core/input/decode.ts'
import { withFiles } from '../../core/input/embed-files.ts'
import { type Parsed, parseText } from '../../core/input/parse.ts'
import { Problems } from '../../core/input/problems.ts'
import { badRequest, MissingFile, StackhandError } from '../../core/util/errors.ts'
import { isPlainObject, type Json, type Properties } from '../../core/util/json.ts'
import { fieldOf, withFields, withoutFields, withValues } from '../../stacks/document/request-file.ts'
import type { RepoContext } from './repo-context.ts'

/** A file says what its stack should be. It does not pass approval, or start from something that is not in it. */
const REFUSED = ['breakGlass', 'promote', 'set', 'ifRevision', 'ifPlan', 'planOf']
const MOST_FILES = 200

/** The request that a stack file makes at a commit. The config and `fields` override what it says. */
export async function requestAt(repo: RepoContext, sha: string, mapping: Mapping, fields: Properties): Promise<Parsed> {
  const { path, stack, target, values, ttl } = mapping
  const { value, lineOf } = await parse(repo, sha, path)
  const problems = new Problems(lineOf)
  const written = withFiles(value, await readerFor(repo, sha, path, value), problems, posix.dirname(path))
  if (!isPlainObject(written)) return { value, lineOf }
  for (const field of REFUSED.filter((name) => fieldOf(written, name) !== undefined)) {
    problems.add([field], `cannot be used in a file that ${repo.host.title} applies`)
  }
  // A receiver would take a plan's result for a change.
  const own = withoutFields(written, fields.action === 'plan' ? ['target', 'callback'] : ['target'])
  const request = withFields(own, { stack, target, ttl, ...fields }, problems)
  const filled = withValues(request, values, '"values" in stackhand\'s config', problems)
  problems.throwIfAny()
  return { value: filled as Json, lineOf }
}

/** Nothing, for a file that cannot be parsed. */
export async function filesReadBy(repo: RepoContext, sha: string, path: string): Promise<string[]> {
  const parsed = await parse(repo, sha, path).catch(asFault)
  return parsed instanceof StackhandError ? [] : pathsIn(repo, sha, parsed.value, path)
}

async function parse({ files, config }: RepoContext, sha: string, path: string): Promise<Parsed> {
  const text = decodeText(await files.read(await files.find(sha, path)))
  const { value, lineOf } = parseText(text, 'invalid_document', config.limits)
  return { value: withoutExtensions(value) as Json, lineOf }
}

/** A job file may name further files, so those are fetched to be looked into. A file that is missing may be in another folder. */
async function pathsIn(
  { files, config }: RepoContext,
  sha: string,
  document: unknown,
  file: string,
): Promise<string[]> {
  const [paths, missing, jobs] = [new Set<string>(), new Set<string>(), new Map<string, Buffer>()]
  const note = (name: string, isJob = false): Buffer => {
    const path = pathFrom(file, name)
    if (missing.has(path)) throw new MissingFile()
    if (paths.size < MOST_FILES) paths.add(path)
    if (isJob && paths.has(path) && !jobs.has(path)) jobs.set(path, Buffer.alloc(0))
    return (isJob && jobs.get(path)) || Buffer.alloc(0)
  }
  const lookThrough = (): unknown => withFiles(document, note, new Problems(), posix.dirname(file))
  lookThrough()
  let held = 0
  for (const path of jobs.keys()) {
    const content = await files.read(await files.find(sha, path)).catch(asFault)
    if (content instanceof Error) continue
    held += content.length
    if (held > config.limits.bodyBytes) break
    jobs.set(path, content)
  }
  if (jobs.size > 0) lookThrough()
  // The loop also visits the paths that it adds.
  for (const path of paths) {
    if (await files.find(sha, path)) continue
    missing.add(path)
    lookThrough()
  }
  return [...paths]
}

function pathFrom(file: string, name: string): string {
  const path = posix.join(posix.dirname(file), name)
  if (name.startsWith('/') || `${path}/`.startsWith('../')) throw badRequest('it is outside the repository')
  return path
}

/** Fetches first what the document names, since it is filled in without waiting. */
async function readerFor(
  repo: RepoContext,
  sha: string,
  file: string,
  document: unknown,
): Promise<(name: string) => Buffer> {
  const { files, config } = repo
  const tooMuch = badRequest(`a stack may read ${MOST_FILES} files, of ${config.limits.bodyBytes} bytes in all`)
  const fetched = new Map<string, Buffer | StackhandError>()
  let [held, used] = [0, 0]
  for (const path of await pathsIn(repo, sha, document, file)) {
    if (held > config.limits.bodyBytes) break
    const content = await files.read(await files.find(sha, path)).catch(asFault)
    held += content instanceof Error ? 0 : content.length
    fetched.set(path, content)
  }
  return (name) => {
    const content = fetched.get(pathFrom(file, name)) ?? tooMuch
    if (content instanceof Error) throw content
    used += content.length
    if (used > config.limits.bodyBytes) throw tooMuch
    return content
  }
}

/** What is wrong with a file is its author's to hear. A failure of the host is tried again. */
function asFault(error: unknown): StackhandError {
  if (error instanceof StackhandError) return error
  throw error
}
