import { randomUUID } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ensureProgram } from '../toolchain/ensure.js'
import { versionOf } from '../toolchain/programs.js'
import { freePort } from './ports.ts'
import { callJson, type Stoppable, startServer } from './server-process.ts'

export interface SandboxConsul extends Stoppable {
  address: string
  token: string
}

interface ConsulOptions {
  token?: string
  /** Added to its config. */
  settings?: object
  ports?: () => Promise<Record<string, number>>
}

/** An in-memory Consul server with ACLs on. `token` is its management token. */
export async function startConsul(folder: string, more: ConsulOptions = {}): Promise<SandboxConsul> {
  const program = await ensureProgram('consul')
  const minor = Number(/v1\.(\d+)/.exec(versionOf(program))?.[1] ?? Number.POSITIVE_INFINITY)
  const { token = randomUUID() } = more
  return startServer('Consul', folder, async () => {
    const [http, server, serfLan] = [await freePort(), await freePort(), await freePort()]
    const file = join(folder, 'consul.json')
    const config = {
      node_name: 'sandbox',
      bind_addr: '127.0.0.1',
      client_addr: '127.0.0.1',
      log_level: 'warn',
      disable_update_check: true,
      // On loopback, all clients have one address.
      limits: { http_max_conns_per_client: 0 },
      ports: {
        http,
        server,
        serf_lan: serfLan,
        serf_wan: -1,
        dns: -1,
        grpc: -1,
        ...(minor >= 14 && { grpc_tls: -1 }),
        ...(await more.ports?.()),
      },
      acl: {
        enabled: true,
        default_policy: 'deny',
        tokens: { [minor >= 11 ? 'initial_management' : 'master']: token, agent: token },
      },
      ...more.settings,
    }
    writeFileSync(file, JSON.stringify(config), { mode: 0o600 })
    const address = `http://127.0.0.1:${http}`
    return {
      command: [program, 'agent', '-dev', '-config-file', file],
      async ready() {
        await callJson(`${address}/v1/acl/policies`, { headers: { 'x-consul-token': token } })
        return { address, token }
      },
    }
  })
}
