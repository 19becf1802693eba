import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { condaInstallers } from './conda.js'
import { findOrInstall } from './ensure.js'

/** The providers that stackhand ships rules for, in the versions that are tested. */
export const PROVIDER_VERSIONS = { vault: '5.9.0', consul: '2.23.0', random: '3.9.0', tls: '4.3.0' }

/**
 * Installs one of HashiCorp's providers from conda-forge, for the sandbox and the tests.
 * @param {string} name
 * @param {string} version
 * @returns {Promise<{ source: string, version: string, dir: string }>} its entry under `providers` in a config
 */
export async function ensureProvider(name, version) {
  const program = {
    title: `Terraform's ${name} provider`,
    commands: [],
    conda: `terraform-provider-${name}=${version}`,
    manual: 'Run "tofu init", and list the provider under providers in the config',
    /** @param {string} prefix */
    installedAt: (prefix) =>
      [prefix, join(prefix, '.pixi/envs/default')].map((root) => join(root, 'plugins')).filter(existsSync),
  }
  const dir = await findOrInstall(`terraform-provider-${name}-${version}`, program, condaInstallers(program))
  return { source: `hashicorp/${name}`, version, dir }
}
