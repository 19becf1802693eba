import type { Config } from '../../core/config/schema.ts'
import type { Keyring } from '../../core/crypto/keyring.ts'
import { Problems } from '../../core/input/problems.ts'
import type { Registry } from '../../stacks/provider/registry.ts'
import { checkTemplates } from '../../stacks/templates/check.ts'
import { registryFor } from '../../stacks/terraform/provider.ts'
import type { Plugins } from './terraform/plugins.ts'

/** The registry for a config's targets, with their plugins if it lists any. Close those when done. */
export async function loadProviders(
  config: Config,
  folder: string,
  keyring: Keyring,
): Promise<{ registry: Registry; plugins?: Plugins }> {
  if (Object.keys(config.providers).length === 0) return { registry: registryFor({}) }
  // gRPC is slow to load.
  const { openPlugins } = await import('./terraform/plugins.ts')
  const plugins = await openPlugins(config, folder, (text) => keyring.digest(text))
  const [registry, problems] = [registryFor(config.providers, plugins.schemas), new Problems()]
  checkTemplates(registry, config, problems)
  problems.throwIfAny('invalid_config')
  return { registry, plugins }
}
