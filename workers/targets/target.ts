import { readdirSync, readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import type { ConsulSettings, NomadSettings, PackageName, TargetConfig } from '../../core/config/target.ts'
import { messageOf, StackhandError } from '../../core/errors.ts'
import { type Endpoint, HttpClient } from './http-client.ts'

export interface Connection {
  client: HttpClient
  /** Tells clusters apart in claims, so that two targets with one address share them. */
  cluster: string
}

/** The clients of one target in the config. Only workers make these. */
export class Target {
  readonly name: string
  readonly approval: TargetConfig['approval']
  /** To be kept out of every message. */
  readonly credentials: unknown[]
  private readonly connections: Partial<Record<PackageName, Connection>> = {}

  /** Files that the settings name are relative to `folder`. */
  constructor(name: string, { nomad, consul, approval }: TargetConfig, folder: string) {
    this.name = name
    this.approval = approval
    this.credentials = [nomad?.secretId, consul?.token, nomad?.httpAuth, consul?.httpAuth]
    const open = (kind: PackageName, settings: Settings, own: Partial<Endpoint> & { product: string }): void => {
      const endpoint = { ...sharedEndpoint(name, settings, folder), ...own }
      endpoint.headers = { ...sharedHeaders(settings), ...own.headers }
      const cluster = `${kind} ${settings.cluster ?? endpoint.url.href.replace(/\/$/, '')}`
      this.connections[kind] = { client: new HttpClient(endpoint), cluster }
    }
    if (nomad) {
      const headers = tokenHeader('x-nomad-token', nomad.secretId)
      open('nomad', nomad, { product: 'Nomad', headers, query: { region: nomad.region } })
    }
    if (consul) {
      const { token, datacenter, namespace } = consul
      open('consul', consul, {
        product: 'Consul',
        headers: tokenHeader('x-consul-token', token),
        defaults: { datacenter, namespace },
      })
    }
  }

  connection(kind: PackageName): Connection {
    const connection = this.connections[kind]
    if (!connection) throw new StackhandError('invalid_config', `target "${this.name}" has no ${kind} block`)
    return connection
  }

  async close(): Promise<void> {
    await Promise.all(Object.values(this.connections).map(({ client }) => client.close()))
  }
}

type Settings = Partial<NomadSettings & ConsulSettings> & { address: string }

function tokenHeader(name: string, token: string | undefined): Record<string, string> {
  return token ? { [name]: token } : {}
}

function sharedHeaders({ headers = [], httpAuth }: Settings): Record<string, string> {
  return {
    ...Object.fromEntries(headers.map(({ name, value }) => [name, value])),
    ...tokenHeader('authorization', httpAuth && `Basic ${Buffer.from(httpAuth).toString('base64')}`),
  }
}

function sharedEndpoint(target: string, settings: Settings, folder: string): Omit<Endpoint, 'product'> {
  const { address, scheme = 'http', caPath } = settings
  const read = (file: string | undefined): string | undefined => file && readFileSync(resolve(folder, file), 'utf8')
  try {
    const inFolder = caPath ? readdirSync(resolve(folder, caPath)).map((file) => read(join(caPath, file))) : []
    const ca = [settings.caPem, read(settings.caFile), ...inFolder].flatMap((pem) => pem || [])
    const tls = {
      ca: ca.length > 0 ? ca : undefined,
      cert: settings.certPem ?? read(settings.certFile),
      key: settings.keyPem ?? read(settings.keyFile),
      servername: settings.tlsServerName,
      rejectUnauthorized: !settings.skipVerify && !settings.insecureHttps,
    }
    const url = new URL(address.includes('://') ? address : `${scheme}://${address}`)
    return { target, url, tls, headers: {}, query: {}, defaults: {} }
  } catch (error) {
    throw new StackhandError('invalid_config', `targets.${target}: ${messageOf(error)}`)
  }
}
