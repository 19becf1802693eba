import { createHash } from 'node:crypto'
import { dirname, resolve } from 'node:path'
import { LARGEST_DOCUMENT } from '../core/config/limits.ts'
import { withoutExtensions } from '../core/config/resolve.ts'
import { messageOf } from '../core/errors.ts'
import { decodeText } from '../core/input/decode.ts'
import { parseText } from '../core/input/parse.ts'
import { type LineFinder, Problems } from '../core/input/problems.ts'
import { suggest } from '../core/input/suggest.ts'
import { isPlainObject, mapValues, type Properties } from '../core/json.ts'
import type { Path } from '../core/paths.ts'
import { escapeText } from '../stacks/language/interpolation.ts'
import { validateRequest } from '../stacks/validate.ts'
import { readBytes } from './files.ts'
import { inFile } from './terminal.ts'

const READERS: Record<string, (bytes: Buffer) => string> = {
  'fn::readfile': (bytes) => escapeText(decodeText(bytes)),
  'fn::filebase64': (bytes) => bytes.toString('base64'),
  'fn::filebase64sha256': (bytes) => createHash('sha256').update(bytes).digest('base64'),
}

/** Reads and checks a request, with the files that it names filled in. `fields` and `variables` override its own. */
export function loadRequest(
  file: string,
  fields: Properties = {},
  variables: Record<string, string> = {},
): { request: Properties; lineOf: LineFinder } {
  return inFile(file, () => {
    const { value, lineOf } = parseText(decodeText(readBytes(file)), 'invalid_document', LARGEST_DOCUMENT)
    const problems = new Problems(lineOf)
    const written = withFiles(withoutExtensions(value), [], file === '-' ? '.' : dirname(file), problems)
    const request = isPlainObject(written) ? overridden(written, fields, variables, problems) : written
    validateRequest(request, problems, LARGEST_DOCUMENT)
    problems.throwIfAny()
    return { request: request as Properties, lineOf }
  })
}

function overridden(
  written: Properties,
  fields: Properties,
  given: Record<string, string>,
  problems: Problems,
): Properties {
  const keyFor = (name: string): string => Object.keys(written).find((key) => key.toLowerCase() === name) ?? name
  const request = { ...written }
  // Sending what says "destroy" as an apply, or the reverse, is never what was meant.
  if (fields.action && !['apply', 'plan'].includes(String(written[keyFor('action')] ?? 'apply'))) {
    problems.add(['action'], `must be apply or plan, or left out, for "stackhand ${fields.action}"`)
  }
  for (const [name, value] of Object.entries(fields)) if (value !== undefined) request[keyFor(name)] = value
  const declared = written[keyFor('variables')]
  const variables = isPlainObject(declared) ? { ...declared } : {}
  for (const [name, text] of Object.entries(given)) {
    if (!Object.hasOwn(variables, name)) {
      problems.add(
        ['variables'],
        `--var names "${name}", which is not declared${suggest(name, Object.keys(variables))}`,
      )
      continue
    }
    const before = variables[name]
    const isSecret = isPlainObject(before) && Object.keys(before).some((key) => key.toLowerCase() === 'fn::secret')
    variables[name] = isSecret ? { 'fn::secret': escapeText(text) } : escapeText(text)
    request[keyFor('variables')] = variables
  }
  return request
}

function withFiles(value: unknown, path: Path, folder: string, problems: Problems): unknown {
  if (Array.isArray(value)) return value.map((item, index) => withFiles(item, [...path, index], folder, problems))
  if (!isPlainObject(value)) return value
  const [key = '', ...others] = Object.keys(value)
  const read = others.length === 0 && /^fn::/i.test(key) ? READERS[key.toLowerCase()] : undefined
  if (!read) return mapValues(value, (item, name) => withFiles(item, [...path, name], folder, problems))
  const argument = value[key]
  const name = typeof argument === 'string' ? argument.replace(/^\$\{pulumi\.(cwd|rootDirectory)\}/, '.') : undefined
  try {
    if (name === undefined || name.includes('${')) throw new Error('takes a plain path, relative to this file')
    return read(readBytes(resolve(folder, name)))
  } catch (error) {
    problems.add([...path, key], `${name === undefined ? '' : `${name}: `}${messageOf(error)}`)
    return '(unread)'
  }
}
