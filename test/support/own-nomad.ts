import { join } from 'node:path'
import { startNomad } from '../../infra/sandbox/nomad.ts'
import { listen } from './listeners.ts'
import { direct } from './servers.ts'
import { afterFile, scratchFolder } from './stackhand.ts'

/**
 * A Nomad for one test file, which may drain its node or collect its garbage. It adds workload identities to jobs, as one in
 * production does. Its Consul and Vault are a listener that only takes the config entries of gateways.
 */
export async function startOwnNomad() {
  const address = await listen((request, _body, response) => {
    response.statusCode = request.url.startsWith('/v1/config') ? 200 : 404
    response.end('true')
  })
  const config = `
vault {
  enabled = true
  address = "${address}"
  default_identity {
    aud = ["vault.io"]
    ttl = "1h"
  }
}
consul {
  address = "${new URL(address).host}"
  service_identity { aud = ["consul.io"] }
  task_identity { aud = ["consul.io"] }
}`
  const folder = join(scratchFolder(), 'nomad')
  const server = await startNomad(folder, address, config)
  afterFile(server.stop)
  return { ...direct(server, 'x-nomad-token'), folder }
}
