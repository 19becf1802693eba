import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { stringify } from 'yaml'
import { printable } from '../../core/render/text.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { type Discovery, PRIVATE_FOLDER, SideFiles } from './draft.ts'

/** Writes the request for a discovery, and gives the notes on it. Gives nothing if it is there already. */
export async function writeRequest(
  folder: string,
  target: string,
  { stack, draft }: Discovery,
): Promise<string[] | undefined> {
  const path = join(folder, `${stack}.yaml`)
  if (existsSync(path)) return undefined
  const files = new SideFiles(stack)
  const { resources, notes } = await draft(files)
  for (const [name, text] of files.texts) writeSideFile(folder, name, text)
  const comments = notes.map((note) => `# ${printable(note)}\n`).join('')
  // Last, so that a request file is always complete.
  writeWhole(path, comments + stringify({ stack, target, resources }, { lineWidth: 0, aliasDuplicateObjects: false }))
  return notes
}

function writeSideFile(folder: string, name: string, text: string): void {
  const path = join(folder, name)
  if (existsSync(path) && readFileSync(path, 'utf8') !== text) {
    throw new StackhandError('already_exists', `${path} exists, and is not what runs; move it away`)
  }
  const isPrivate = name.startsWith(`${PRIVATE_FOLDER}/`)
  if (isPrivate) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
    writeFileSync(join(dirname(path), '.gitignore'), '*\n')
  }
  writeWhole(path, text, isPrivate ? 0o600 : undefined)
}

function writeWhole(path: string, text: string, mode?: number): void {
  writeFileSync(`${path}~`, text, { mode })
  renameSync(`${path}~`, path)
}
