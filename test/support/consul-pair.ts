import { join } from 'node:path'
import { vi } from 'vitest'
import { startConsul } from '../../infra/sandbox/consul.ts'
import { freePort } from '../../infra/sandbox/ports.ts'
import { direct } from './servers.ts'
import { afterFile, scratchFolder } from './stackhand.ts'

/** The datacenters `dc1` and `dc2`, federated. Gives the API of the first. */
export async function startConsulPair() {
  const folder = scratchFolder()
  let wan = 0
  const start = async (datacenter, token?) => {
    const joins = wan ? { retry_join_wan: [`127.0.0.1:${wan}`] } : {}
    const ports = async () => {
      wan = await freePort()
      return { serf_wan: wan }
    }
    const settings = { datacenter, primary_datacenter: 'dc1', connect: { enabled: false }, ...joins }
    const server = await startConsul(join(folder, datacenter), { token, settings, ports })
    afterFile(server.stop)
    return server
  }
  const first = direct(await start('dc1'), 'x-consul-token')
  await start('dc2', first.token)
  await vi.waitFor(() => first.put('/v1/kv/ready?dc=dc2', 'yes'), { timeout: 90_000, interval: 100 })
  return first
}
