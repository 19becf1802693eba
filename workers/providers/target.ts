import { providerBlocks, type TargetConfig } from '../../core/config/target.ts'
import { messageOf, StackhandError } from '../../core/util/errors.ts'
import { consulHost } from './consul/index.ts'
import { cplnHost } from './cpln/index.ts'
import type { ProviderHost } from './host.ts'
import { type Bounds, HttpClient } from './http-client.ts'
import { kubernetesHost } from './kubernetes/index.ts'
import { nomadHost } from './nomad/index.ts'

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

/** The clients of one target in the config. Only workers make these. */
export class Target {
  readonly name: string
  readonly approval: TargetConfig['approval']
  /** To be kept out of every message. */
  readonly credentials: unknown[] = []
  private readonly connections = new Map<string, Connection>()

  /** Files that the settings name are relative to `folder`. */
  constructor(name: string, config: Omit<TargetConfig, 'watch' | 'drift'>, folder: string, bounds?: Bounds) {
    this.name = name
    this.approval = config.approval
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
  }

  connection(kind: string): Connection {
    const connection = this.connections.get(kind)
    if (!connection) throw new StackhandError('invalid_config', `target "${this.name}" has no ${kind} block`)
    return connection
  }

  /** Which of its blocks reaches a cluster that claims name. */
  kindOf(cluster: string): string | undefined {
    return [...this.connections].find(([, connection]) => connection.cluster === cluster)?.[0]
  }

  async close(): Promise<void> {
    await Promise.all([...this.connections.values()].map(({ client }) => client.close()))
  }
}
