import { join } from 'node:path'
import { providerSettingsFor } from '../../infra/sandbox/providers.ts'
import { startVault } from '../../infra/sandbox/vault.ts'
import { consul } from './servers.ts'
import { afterFile, scratchFolder, target } from './stackhand.ts'

export { providersNamed } from '../../infra/sandbox/providers.ts'

/** A real Vault for one test file, with a client of its own API. */
export async function ownVault() {
  const { address, token, stop } = await startVault(join(scratchFolder(), 'vault'))
  afterFile(stop)
  /** Gives the answer's `data` or `auth`, or nothing for a 404. */
  async function call(method, path, body?) {
    const init = { method, body: body && JSON.stringify(body), headers: { 'x-vault-token': token } }
    const response = await fetch(`${address}/v1/${path}`, init)
    const text = await response.text()
    if (response.status === 404) return undefined
    if (!response.ok) throw new Error(`Vault answered ${response.status} to ${method} ${path}: ${text}`)
    const { data, auth } = JSON.parse(text || '{}')
    return data ?? auth
  }
  return {
    address,
    token,
    get: (path) => call('GET', path),
    list: async (path) => (await call('GET', `${path}?list=true`))?.keys ?? [],
    put: (path, body = {}) => call('POST', path, body),
    delete: (path) => call('DELETE', path),
  }
}

/** The shared Nomad and Consul, with the vault and consul providers. `more.providers` replaces their settings. */
export const pluginTarget = (vault, more = {}) =>
  target({
    providers: providerSettingsFor({ vault, consul }),
    ...more,
  })
