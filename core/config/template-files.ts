import { posix } from 'node:path'
import { type FileReader, withFiles } from '../input/embed-files.ts'
import { parseText } from '../input/parse.ts'
import { Problems } from '../input/problems.ts'
import type { TemplateSource } from '../model/request.ts'
import { MissingFile } from '../util/errors.ts'
import { own } from '../util/json.ts'

/** The files that a template reads, in base64, or nothing if it reads none. Throws with the template's own lines. */
export function readTemplateFiles(source: string, readFile: FileReader): TemplateSource['files'] {
  if (!/file/i.test(source)) return undefined
  const { value, lineOf } = parseText(source, 'invalid_config')
  const [files, problems] = [new Map<string, string>(), new Problems(lineOf)]
  const keep = (name: string): Buffer => {
    const bytes = readFile(name)
    files.set(keyOf(name), bytes.toString('base64'))
    return bytes
  }
  withFiles(value, keep, problems)
  problems.throwIfAny('invalid_config')
  return files.size > 0 ? Object.fromEntries(files) : undefined
}

/** Reads from the copies that a template has with it. */
export function keptFiles({ files }: TemplateSource): FileReader {
  return (name) => {
    const content = own(files, keyOf(name))
    if (content === undefined) throw new MissingFile('it was not read with the config')
    return Buffer.from(content, 'base64')
  }
}

/** With the "./", a file that is called `env` or `file` cannot pass for a reference in a bundled config. */
function keyOf(name: string): string {
  return posix.isAbsolute(name) ? name : `./${posix.normalize(name)}`
}
