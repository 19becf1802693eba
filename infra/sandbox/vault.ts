import { randomUUID } from 'node:crypto'
import { ensureProgram } from '../toolchain/ensure.js'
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
