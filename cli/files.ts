import { readFileSync } from 'node:fs'
import { dirname, relative, resolve } from 'node:path'
import { badRequest, MissingFile, type StackhandError } from '../core/util/errors.ts'

const REASONS: Record<string, string> = {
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

/** The way from the current folder to that of `file`. */
export function homeOf(file: string): string {
  return relative('.', dirname(file))
}

export function unreadable(error: unknown): StackhandError {
  const { code = '', message } = error as NodeJS.ErrnoException
  return code === 'ENOENT' || code === 'ENOTDIR' ? new MissingFile() : badRequest(REASONS[code] ?? message)
}
