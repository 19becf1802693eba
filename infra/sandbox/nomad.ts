import { randomUUID } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ensureProgram } from '../toolchain/ensure.js'
import { freePort } from './ports.ts'
import { callJson, type Stoppable, startServer } from './server-process.ts'

export interface SandboxNomad extends Stoppable {
  address: string
  token: string
}

/** Those that would call a cloud's metadata service. */
export const CLOUD_FINGERPRINTS = 'env_aws,env_gce,env_azure,env_digitalocean'

/** An in-memory Nomad server and client with ACLs on, running `raw_exec` tasks. `token` is its management token. */
export async function startNomad(folder: string, consulAddress: string, moreConfig = ''): Promise<SandboxNomad> {
  const program = await ensureProgram('nomad')
  const token = randomUUID()
  return startServer('Nomad', folder, async () => {
    const ports = { http: await freePort(), rpc: await freePort(), serf: await freePort() }
    const file = join(folder, 'nomad.hcl')
    writeFileSync(file, agentConfig(folder, ports, consulAddress))
    const overrides = join(folder, 'overrides.hcl')
    writeFileSync(overrides, moreConfig)
    const address = `http://127.0.0.1:${ports.http}`
    let bootstrapped = false
    return {
      command: [program, 'agent', '-dev', '-config', file, '-config', overrides],
      async ready(log) {
        // Until the agent says it has started, the port could be someone else's.
        if (!log().includes('Nomad agent started')) return undefined
        if (!bootstrapped) {
          const body = JSON.stringify({ BootstrapSecret: token })
          await callJson(`${address}/v1/acl/bootstrap`, { method: 'POST', body })
          bootstrapped = true
        }
        const headers = { 'x-nomad-token': token }
        const nodes = await callJson<{ Status: string }[]>(`${address}/v1/nodes`, { headers })
        return nodes.some((node) => node.Status === 'ready') ? { address, token } : undefined
      },
    }
  })
}

function agentConfig(folder: string, ports: Record<'http' | 'rpc' | 'serf', number>, consulAddress: string): string {
  return `
name                 = "sandbox"
bind_addr            = "127.0.0.1"
data_dir             = ${JSON.stringify(join(folder, 'data'))}
log_level            = "WARN"
disable_update_check = true

ports {
  http = ${ports.http}
  rpc  = ${ports.rpc}
  serf = ${ports.serf}
}

acl {
  enabled = true
}

# On loopback, all clients have one address.
limits {
  http_max_conns_per_client = 0
}

# Without an address, Nomad would talk to whichever Consul listens on the default port.
consul {
  address          = ${JSON.stringify(new URL(consulAddress).host)}
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}

# It would otherwise measure every task once a second.
telemetry {
  collection_interval = "1m"
}

client {
  # Virtual machines often hide their clock speed, and a client with 0 MHz places nothing.
  cpu_total_compute = 16000

  options = {
    "fingerprint.denylist" = "${CLOUD_FINGERPRINTS},consul,vault"
    "driver.allowlist"     = "raw_exec"
  }
}
`
}
