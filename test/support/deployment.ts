import { cpSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { stringify } from 'yaml'
import { scratchFolder } from './stackhand.ts'

export const asEnvFile = (values) =>
  Object.entries(values)
    .map(([name, value]) => `${name}=${value}\n`)
    .join('')

/** A copy of a folder of `infra/`, with the three files that the docs have an operator put beside it. */
export function deploymentFolder(name, config, shared, credentials) {
  const folder = scratchFolder()
  cpSync(join('infra', name), folder, { recursive: true })
  writeFileSync(join(folder, 'stackhand.yaml'), stringify(config))
  writeFileSync(join(folder, 'stackhand.env'), asEnvFile(shared))
  writeFileSync(join(folder, 'worker.env'), asEnvFile(credentials))
  return folder
}
