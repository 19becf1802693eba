import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import { pipeline } from 'node:stream'
import type { Stoppable } from '../infra/sandbox/server-process.ts'

export interface Relay extends Stoppable {
  address: string
  /** How many calls it has passed on so far, and how many connections are open now. */
  traffic(): { calls: number; connections: number }
}

/** Stands in front of a server on loopback, and counts what goes there. */
export async function startRelay(upstream: string): Promise<Relay> {
  const open = new Set<Socket>()
  let calls = 0
  const server = createServer((client) => {
    open.add(client)
    client.on('data', (chunk) => {
      if (/^(GET|PUT|POST|DELETE) \//.test(chunk.toString('latin1', 0, 10))) calls++
    })
    client.on('close', () => open.delete(client))
    pipeline(client, connect(Number(new URL(upstream).port), '127.0.0.1'), client, () => {})
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    address: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    traffic: () => ({ calls, connections: open.size }),
    async stop() {
      for (const client of open) client.destroy()
      server.close()
    },
  }
}
