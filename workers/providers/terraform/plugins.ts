import { pluginSettings } from '../../../core/config/providers.ts'
import type { Config } from '../../../core/config/schema.ts'
import { mapValues } from '../../../core/util/json.ts'
import { PLUGIN_PACKAGE } from '../../../stacks/provider/resource.ts'
import type { Schemas } from '../../../stacks/terraform/provider.ts'
import type { Bounds } from '../http-client.ts'
import { type PluginClient, pluginClient } from './client.ts'
import { type Installed, loadInstalled } from './installed.ts'
import { Plugin } from './plugin.ts'

export interface PluginConnection {
  client: PluginClient
  cluster: string
  secrets: unknown[]
}

/** The plugins of some targets: one for each provider that a target uses. */
export interface Plugins {
  schemas: Schemas
  /** By package. Clients with different bounds share the process. */
  connect(target: string, bounds?: Bounds): Map<string, PluginConnection>
  close(): Promise<void>
}

export async function openPlugins(
  { providers, targets }: Pick<Config, 'providers' | 'targets'>,
  folder: string,
  digest: (text: string) => string,
): Promise<Plugins> {
  const settings = mapValues(targets, (target) => pluginSettings(providers, target))
  const used = Object.entries(providers).filter(([name]) => Object.values(settings).some((one) => name in one))
  const loading = used.map(async ([name, config]) => [name, await loadInstalled(name, config, folder)])
  const installed: Record<string, Installed> = Object.fromEntries(await Promise.all(loading))
  const plugins = mapValues(settings, (all, target) =>
    mapValues(all, (written, name) => new Plugin(name, target, installed[name] as Installed, written, folder)),
  )
  return {
    schemas: mapValues(installed, ({ schema }) => schema),
    connect(target, bounds) {
      const connections = Object.entries(plugins[target] ?? {}).map(([name, plugin]): [string, PluginConnection] => [
        PLUGIN_PACKAGE + name,
        { client: pluginClient(plugin, digest, bounds), cluster: plugin.cluster, secrets: plugin.secrets },
      ])
      return new Map(connections)
    },
    async close() {
      await Promise.all(Object.values(plugins).flatMap((all) => Object.values(all).map((plugin) => plugin.close())))
    },
  }
}
