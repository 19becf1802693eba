import { existsSync } from 'node:fs'
import { parseEnv } from 'node:util'
import { decodeText } from '../core/input/decode.ts'
import { readBytes } from './files.ts'
import { inFile } from './terminal.ts'

/** Exists while `stackhand dev` runs, so that other commands in the same folder find it. */
export const DEV_FILE = '.stackhand/dev.env'

export function readEnvFile(path: string): Record<string, string | undefined> {
  return existsSync(path) ? inFile(path, () => parseEnv(decodeText(readBytes(path)))) : {}
}
