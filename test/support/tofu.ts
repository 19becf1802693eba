import { execFile } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { OFFLINE_ENV } from '../../infra/toolchain/offline.js'
import { scratchFolder } from './clean-up.ts'
import { ensureTestProgram } from './programs.ts'

/** The real OpenTofu in a folder of its own, with the plugins of a config's `providers` and a local state. */
export async function ownTofu(providers, env) {
  const [program, cwd] = [await ensureTestProgram('tofu'), scratchFolder()]
  const options = { cwd, env: { ...OFFLINE_ENV, HOME: cwd, ...env } }
  const run = async (...args) => (await promisify(execFile)(program, args, options)).stdout
  const sources = Object.entries(providers).map(
    ([name, { source }]) => `${name} = { source = "registry.terraform.io/${source}" }`,
  )
  return {
    run,
    stateFile: join(cwd, 'terraform.tfstate'),
    /** What each module has to begin with. */
    header: `terraform {\n required_providers {\n${sources.join('\n')}\n}\n}\n`,
    write(name, text) {
      mkdirSync(dirname(join(cwd, name)), { recursive: true })
      writeFileSync(join(cwd, name), text)
    },
    init: () => run('init', '-no-color', ...Object.values(providers).map(({ dir }) => `-plugin-dir=${dir}`)),
  }
}
