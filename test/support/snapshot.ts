import { execFileSync } from 'node:child_process'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'

const folder = join(import.meta.dirname, '../../.stackhand')

/** A flag for Node. conda-forge's build has no start-up snapshot, and compiles Node's own modules in every process. */
export const QUICK_START = `--snapshot-blob=${join(folder, 'node.blob')}`

export function buildSnapshot() {
  mkdirSync(folder, { recursive: true })
  execFileSync(process.execPath, [QUICK_START, '--build-snapshot', join(import.meta.dirname, 'snapshot.cjs')])
}
