import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

const cleanUps = []
export async function cleanUpFile() {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp()
}

export const afterFile = (cleanUp) => cleanUps.push(cleanUp)

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'stackhand-test-'))
  afterFile(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}
