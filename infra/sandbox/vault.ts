import { randomUUID } from 'node:crypto'
import { ensureProgram } from '../toolchain/ensure.js'
import { CLOUD_FINGERPRINTS } from './nomad.ts'
import { freePort } from './ports.ts'
import { callJson, type Stoppable, startServer } from './server-process.ts'

export interface SandboxVault extends Stoppable {
  address: string
  token: string
}

/** An unsealed Vault in memory, with version 2 of the KV engine at `secret/`. `token` is its root token. */
export async function startVault(folder: string): Promise<SandboxVault> {
  const [program, token] = [await ensureProgram('vault'), randomUUID()]
  return startServer('Vault', folder, async () => {
    const listen = `127.0.0.1:${await freePort()}`
    const address = `http://${listen}`
    const options = [`-dev-listen-address=${listen}`, `-dev-root-token-id=${token}`, '-dev-no-store-token']
    return {
      command: [program, 'server', '-dev', ...options, '-log-level=warn'],
      kill: true,
      async ready() {
        await callJson(`${address}/v1/secret/config`, { headers: { 'x-vault-token': token } })
        return { address, token }
      },
    }
  })
}

/** Where Nomad's tasks log in, unless its config says otherwise. */
export const NOMAD_AUTH_PATH = 'jwt-nomad'

/** For Nomad's config. A client takes tasks that use Vault only once it has fingerprinted it. */
export function nomadSettingsFor({ address }: SandboxVault): string {
  return `
vault {
  enabled = true
  address = ${JSON.stringify(address)}
}

client {
  options = {
    "fingerprint.denylist" = "${CLOUD_FINGERPRINTS},consul"
  }
}
`
}

/** Lets tasks log in with the identities that Nomad signs for them. */
export async function trustNomad({ address, token }: SandboxVault, nomadAddress: string): Promise<void> {
  const post = (path: string, body: object): Promise<unknown> =>
    callJson(`${address}/v1/${path}`, {
      method: 'POST',
      body: JSON.stringify(body),
      headers: { 'x-vault-token': token },
    })
  await post(`sys/auth/${NOMAD_AUTH_PATH}`, { type: 'jwt' })
  await post(`auth/${NOMAD_AUTH_PATH}/config`, { jwks_url: `${nomadAddress}/.well-known/jwks.json` })
}
