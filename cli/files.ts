import { readFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { badRequest, type StackhandError } from '../core/util/errors.ts'

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'this is a folder, not a file',
  EACCES: 'permission to read it is denied',
}

/** Reads a file, or standard input for `-`. */
export function readBytes(path: string): Buffer {
  try {
    return readFileSync(path === '-' ? 0 : path)
  } catch (error) {
    throw unreadable(error)
  }
}

/** Reads the files that `file` names, from its folder. */
export function readerFor(file: string): (name: string) => Buffer {
  return (name) => readBytes(resolve(dirname(file), name))
}

export function unreadable(error: unknown): StackhandError {
  const { code = '', message } = error as NodeJS.ErrnoException
  return badRequest(REASONS[code] ?? message)
}
