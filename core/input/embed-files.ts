import { isUtf8 } from 'node:buffer'
import { createHash } from 'node:crypto'
import { posix } from 'node:path'
import { MissingFile, messageOf } from '../util/errors.ts'
import { isPlainObject, mapChildren } from '../util/json.ts'
import type { Path } from '../util/paths.ts'
import { decodeText } from './decode.ts'
import { codeOf, hclString, literalText } from './hcl.ts'
import type { Problems } from './problems.ts'

// The server reads no files, so whoever sends a document, or loads a template, puts them in first.

/** Gives a file by its path from the document's, or throws why not. A job file may name further files. */
export type FileReader = (name: string, isJob?: boolean) => Buffer

const FUNCTIONS = ['fn::readfile', 'fn::filebase64', 'fn::filebase64sha256']
/** What a request has here is a value and never an expression, so it needs no escapes. */
const VALUE_SECTIONS = /^(parameters|config|set)$/i
const FILE_CALL = /(?<![\w.:-])(file|filebase64)\s*\(\s*(?:("_*")|abspath\s*\(\s*("_*")\s*\))\s*(?:,\s*)?\)/dg

/** Text that stays as it is when it is put in a document. */
export function escapeText(text: string): string {
  return text.replaceAll('$', () => '$$')
}

/** Resolves `fn::readFile` and its kin, and the calls of `file()` in each job. `home` is as for `jobFolders`. */
export function withFiles(document: unknown, readFile: FileReader, problems: Problems, home = '.'): unknown {
  const jobVariables = new Set(jobspecsIn(document).map((text) => /^\$\{\s*([\w-]+)\s*\}$/.exec(String(text))?.[1]))
  const isJob = ([section, name, field, property]: Path): boolean =>
    /^variables$/i.test(String(section))
      ? jobVariables.has(String(name))
      : /^resources properties$/i.test(`${section} ${field}`) && property === 'jobspec'

  function read(call: string, name: string, path: Path): string {
    const bytes = readFile(name, isJob(path))
    if (call === 'fn::filebase64') return bytes.toString('base64')
    if (call === 'fn::filebase64sha256') return createHash('sha256').update(bytes).digest('base64')
    const written = decodeText(bytes)
    const text = isJob(path) ? withJobFiles(written, jobFolders(posix.dirname(name), home), readFile) : written
    return VALUE_SECTIONS.test(String(path[0])) ? text : escapeText(text)
  }

  function visit(value: unknown, path: Path): unknown {
    const [[key = '', argument] = [], ...others] = isPlainObject(value) ? Object.entries(value) : []
    const isCall = others.length === 0 && FUNCTIONS.includes(key.toLowerCase())
    if (!isCall && !(typeof value === 'string' && isJob(path)))
      return mapChildren(value, (item, step) => visit(item, [...path, step]))
    const name = typeof argument === 'string' ? argument.replace(/^\$\{pulumi\.(cwd|rootDirectory)\}/, '.') : undefined
    try {
      if (typeof value === 'string') return withJobFiles(value, jobFolders('.', home), readFile)
      if (name === undefined || name.includes('${')) throw new Error('takes a plain path, relative to this file')
      return read(key.toLowerCase(), name, path)
    } catch (error) {
      problems.add(isCall ? [...path, key] : path, `${name === undefined ? '' : `${name}: `}${messageOf(error)}`)
      return '(unread)'
    }
  }

  return visit(document, [])
}

function jobspecsIn(document: unknown): unknown[] {
  const under = (value: unknown, name: RegExp): unknown[] =>
    Object.entries(isPlainObject(value) ? value : {}).flatMap(([key, item]) => (name.test(key) ? [item] : []))
  const steps = [/^resources$/i, /^/, /^properties$/i, /^jobspec$/]
  return steps.reduce((values, name) => values.flatMap((value) => under(value, name)), [document])
}

/** The calls of `file()` and `filebase64()` in a job whose path is a literal. */
export function fileCallsIn(job: string): { name: string; path: string; start: number; end: number }[] {
  if (!job.includes('file')) return []
  return [...codeOf(job).matchAll(FILE_CALL)].flatMap(({ 0: call, 1: name = '', index, indices }) => {
    const path = literalText(job.slice(...(indices?.[2] ?? indices?.[3] ?? [])))
    return path === undefined ? [] : { name, path, start: index, end: index + call.length }
  })
}

/**
 * Where a job's paths may start: at its own folder, then at each one above it. Nomad starts them at the current folder,
 * which is often the repository's root. `home` leads from the highest folder that may be tried to the document's.
 */
export function jobFolders(folder: string, home: string): string[] {
  const steps = posix.join(home, folder).split('/')
  const depth = posix.isAbsolute(folder) || steps[0] === '..' ? 0 : steps.filter((step) => step !== '.').length
  return Array.from({ length: depth + 1 }, (_, up) => posix.join(folder, '../'.repeat(up)))
}

function readFirst(path: string, [folder = '.', ...others]: string[], readFile: FileReader): Buffer {
  try {
    return readFile(posix.isAbsolute(path) ? path : posix.join(folder, path))
  } catch (error) {
    if (error instanceof MissingFile && others.length > 0) return readFirst(path, others, readFile)
    throw error
  }
}

/** A job with each such call replaced by the file's exact content, from the first of `folders` that has it. */
export function withJobFiles(job: string, folders: string[], readFile: FileReader): string {
  let [result, position] = ['', 0]
  for (const { name, path, start, end } of fileCallsIn(job)) {
    try {
      const bytes = readFirst(path, folders, readFile)
      if (name === 'file' && !isUtf8(bytes)) throw new Error('it is not UTF-8 text; filebase64() takes any bytes')
      result += job.slice(position, start) + hclString(bytes.toString(name === 'file' ? 'utf8' : 'base64'))
    } catch (error) {
      const line = job.slice(0, start).split('\n').length
      throw new Error(`line ${line} of the job: ${name}("${path}"): ${messageOf(error)}`)
    }
    position = end
  }
  return result + job.slice(position)
}
