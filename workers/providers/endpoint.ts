import { readdirSync, readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import type { ConsulSettings, NomadSettings } from '../../core/config/target.ts'
import type { Endpoint } from './http-client.ts'

type Settings = Partial<NomadSettings & ConsulSettings> & { address: string }

const LOGS_IN = /authorization|token|secret/i

export function endpointOf(
  settings: Settings,
  folder: string,
  tokenHeader: string,
  token: string | undefined,
): Endpoint {
  const { address, scheme = 'http', caPath, httpAuth } = settings
  const read = (file: string | undefined): string | undefined => file && readFileSync(resolve(folder, file), 'utf8')
  const inFolder = caPath ? readdirSync(resolve(folder, caPath)).map((file) => read(join(caPath, file))) : []
  const ca = [settings.caPem, read(settings.caFile), ...inFolder].flatMap((pem) => pem || [])
  const tls = {
    ca: ca.length > 0 ? ca : undefined,
    cert: settings.certPem ?? read(settings.certFile),
    key: settings.keyPem ?? read(settings.keyFile),
    servername: settings.tlsServerName,
    rejectUnauthorized: !settings.skipVerify && !settings.insecureHttps,
  }
  const headers = {
    ...Object.fromEntries((settings.headers ?? []).map(({ name, value }) => [name, value])),
    ...(httpAuth && { authorization: `Basic ${Buffer.from(httpAuth).toString('base64')}` }),
    ...(token && { [tokenHeader]: token }),
  }
  return {
    url: new URL(address.includes('://') ? address : `${scheme}://${address}`),
    credentials: async () => ({ headers, tls }),
    secrets: [
      token,
      httpAuth,
      ...(settings.headers ?? []).flatMap(({ name, value }) => (LOGS_IN.test(name) ? value : [])),
    ],
  }
}
