import { globSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { decodeText } from '../../core/input/decode.ts'
import { jobFolders, withJobFiles } from '../../core/input/embed-files.ts'
import { messageOf } from '../../core/util/errors.ts'
import { jsonJob } from '../../stacks/nomad/job/source.ts'
import { homeOf, readBytes, readerFor } from '../files.ts'
import { inFile } from '../terminal.ts'

export interface JobFile {
  path: string
  /** With the files that it reads filled in, as they will be when it is sent. */
  text: string
  /** Nothing if the file sets `id`, and so may be any job's. */
  id: string | undefined
}

/** The user's own job files. In a folder, whatever is not one is passed over. */
export function findJobFiles(paths: string[], warn: (message: string) => void): JobFile[] {
  return paths.flatMap((given) => {
    const isFolder = statSync(given, { throwIfNoEntry: false })?.isDirectory()
    const found = isFolder ? filesIn(given, warn) : inFile(given, () => read(given, warn))
    if (found.length === 0) warn(`--jobs ${given} has no job file`)
    return found
  })
}

function filesIn(folder: string, warn: (message: string) => void): JobFile[] {
  const names = globSync('**/*.{nomad,hcl,json}', { cwd: folder, exclude: ['**/node_modules/**'] })
  return names.sort().flatMap((name) => {
    const path = join(folder, name)
    try {
      return statSync(path).isFile() ? read(path, warn) : []
    } catch (error) {
      warn(`${path}: ${messageOf(error)}`)
      return []
    }
  })
}

function read(path: string, warn: (message: string) => void): JobFile[] {
  const text = decodeText(readBytes(path))
  const json = jsonJob(text)
  if (json) return json.TaskGroups ? [{ path, text, id: json.ID ?? json.Name }] : []
  const [, quoted, bare] = /^[ \t]*job[ \t]+(?:"([^"\n]+)"|([\w-]+))[ \t]*\{/m.exec(text) ?? []
  const label = quoted ?? bare
  if (label === undefined) return []
  const id = /^[ \t]*id[ \t]*=/m.test(text) ? undefined : label
  try {
    return [{ path, text: withJobFiles(text, jobFolders('.', homeOf(path)), readerFor(path)), id }]
  } catch (error) {
    warn(`${path}: ${messageOf(error)}`)
    return [{ path, text, id }]
  }
}
