import { execFile } from 'node:child_process'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { condaInstallers } from '../infra/toolchain/conda.js'
import { findOrInstall } from '../infra/toolchain/ensure.js'
import { OFFLINE_ENV } from '../infra/toolchain/offline.js'
import { ensureProvider, PROVIDER_VERSIONS } from '../infra/toolchain/terraform-providers.js'

const OPENTOFU = {
  title: 'OpenTofu',
  commands: ['tofu'],
  conda: 'opentofu=1.11.5',
  manual: 'Put tofu from https://opentofu.org on PATH',
}

export interface Tofu {
  /** By type, and then by name. */
  declare(resource?: Record<string, object>): void
  run(...args: string[]): Promise<string>
}

/** OpenTofu in the folder `cwd`, with one of HashiCorp's providers and a local state, initialised already. */
export async function startTofu(cwd: string, provider: 'consul' | 'vault', settings: object): Promise<Tofu> {
  const program = await findOrInstall('tofu', OPENTOFU, condaInstallers(OPENTOFU))
  const { source, dir } = await ensureProvider(provider, PROVIDER_VERSIONS[provider])
  const env = { ...OFFLINE_ENV, HOME: cwd, ...settings }
  const tofu: Tofu = {
    declare(resource) {
      const terraform = { required_providers: { [provider]: { source: `registry.terraform.io/${source}` } } }
      writeFileSync(join(cwd, 'main.tf.json'), JSON.stringify({ terraform, resource }))
    },
    run: async (...args) =>
      (await promisify(execFile)(program, [...args, '-no-color'], { cwd, env, maxBuffer: 2 ** 28 })).stdout,
  }
  mkdirSync(cwd, { recursive: true })
  tofu.declare()
  await tofu.run('init', `-plugin-dir=${dir}`)
  return tofu
}
