import type { Json } from '../../core/util/json.ts'
import { ensureProvider, PROVIDER_VERSIONS } from '../toolchain/terraform-providers.js'
import type { Sandbox } from './sandbox.ts'

/** The `providers` section of a config, with the real plugins, installed first if need be. */
export async function providersNamed(...names: (keyof typeof PROVIDER_VERSIONS)[]): Promise<Record<string, Json>> {
  const providers: Record<string, Json> = {}
  for (const name of names) providers[name] = await ensureProvider(name, PROVIDER_VERSIONS[name])
  return providers
}

/** The `providers` of a target on a sandbox that has Vault. */
export function providerSettingsFor({ vault, consul }: Pick<Sandbox, 'vault' | 'consul'>): Record<string, Json> {
  if (!vault) return {}
  return {
    vault: { address: vault.address, token: vault.token },
    consul: { address: consul.address, token: consul.token },
  }
}
