import { providerBlocks, type TargetConfig } from '../../core/config/target.ts'
import { messageOf, StackhandError } from '../../core/util/errors.ts'
import type { ReadApi } from '../../stacks/provider/api.ts'
import { credentialTest } from '../../stacks/provider/own-credential.ts'
import { consulHost } from './consul/index.ts'
import { cplnHost } from './cpln/index.ts'
import type { ProviderHost } from './host.ts'
import { type Bounds, HttpClient } from './http-client.ts'
import { kubernetesHost } from './kubernetes/index.ts'
import { nomadHost } from './nomad/index.ts'
import type { PluginConnection, Plugins } from './terraform/plugins.ts'

const HOSTS: Record<string, ProviderHost> = {
  nomad: nomadHost,
  consul: consulHost,
  kubernetes: kubernetesHost,
  cpln: cplnHost,
}

export interface Connection {
  host: ProviderHost
  client: HttpClient
  /** Tells clusters apart in claims, so that two targets with one address share them. */
  cluster: string
}

/** How a package's resources reach their server: by a built-in provider's HTTP client, or by a plugin. */
interface Reach {
  client: ReadApi & Pick<HttpClient, 'writingThrough'>
  cluster: string
}

/** The clients of one target in the config. Only workers make these. */
export class Target {
  readonly name: string
  readonly approval: TargetConfig['approval']
  /** To be kept out of every message. */
  readonly credentials: unknown[] = []
  readonly isCredential: (value: unknown) => boolean
  private readonly connections = new Map<string, Connection>()
  private readonly plugins: Map<string, PluginConnection>

  /** Files that the settings name are relative to `folder`. */
  constructor(
    name: string,
    config: Omit<TargetConfig, 'watch' | 'drift'>,
    folder: string,
    bounds?: Bounds,
    plugins?: Plugins,
  ) {
    this.name = name
    this.approval = config.approval
    this.plugins = plugins?.connect(name, bounds) ?? new Map()
    for (const { secrets } of this.plugins.values()) this.credentials.push(...secrets)
    for (const [kind, settings] of Object.entries(providerBlocks(config))) {
      const host = HOSTS[kind] as ProviderHost
      try {
        const endpoint = host.endpoint(settings, folder)
        const cluster = `${kind} ${settings.cluster ?? endpoint.url.href.replace(/\/$/, '')}`
        this.connections.set(kind, { host, client: new HttpClient(name, host.dialect, endpoint, bounds), cluster })
        this.credentials.push(...endpoint.secrets)
      } catch (error) {
        throw new StackhandError('invalid_config', `targets.${name}.${kind}: ${messageOf(error)}`)
      }
    }
    this.isCredential = credentialTest(this.credentials)
  }

  connection(kind: string): Connection {
    const connection = this.connections.get(kind)
    if (!connection) throw new StackhandError('invalid_config', `target "${this.name}" has no ${kind} block`)
    return connection
  }

  /** A plugin's types know that their `api` is the plugin, and take it back with `pluginOf`. */
  reach(kind: string): Reach {
    return (this.plugins.get(kind) as Reach | undefined) ?? this.connection(kind)
  }

  /** Which of its blocks reaches a cluster that claims name. */
  kindOf(cluster: string): string | undefined {
    return [...this.connections].find(([, connection]) => connection.cluster === cluster)?.[0]
  }

  async close(): Promise<void> {
    await Promise.all([...this.connections.values()].map(({ client }) => client.close()))
  }
}
