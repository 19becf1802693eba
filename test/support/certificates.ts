import { execFileSync } from 'node:child_process'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { ensureProgram } from '../../infra/toolchain/ensure.js'
import { OFFLINE_ENV } from '../../infra/toolchain/offline.js'

/** The files of a new authority, a server certificate for loopback, and a client one named `cli.global.nomad`. */
export async function makeCertificates(folder) {
  mkdirSync(folder, { recursive: true })
  const nomad = await ensureProgram('nomad')
  for (const args of ['ca create', 'cert create -server', 'cert create -cli']) {
    execFileSync(nomad, ['tls', ...args.split(' ')], { cwd: folder, env: OFFLINE_ENV, stdio: 'pipe' })
  }
  const pair = (name) => ({ cert: join(folder, `${name}.pem`), key: join(folder, `${name}-key.pem`) })
  return { ca: pair('nomad-agent-ca'), server: pair('global-server-nomad'), client: pair('global-cli-nomad') }
}
