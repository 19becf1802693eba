import { randomInt } from 'node:crypto'
import { createServer } from 'node:net'

// Below both Nomad's dynamic ports and the kernel's ephemeral ones, so that nothing takes a port
// between our probe and the server's start except another sandbox, which `startServer` retries.
const RANGE = [10_000, 20_000] as const

export async function freePort(): Promise<number> {
  for (let tries = 0; tries < 200; tries++) {
    const port = randomInt(...RANGE)
    if (await isFree(port)) return port
  }
  throw new Error(`found no free loopback port between ${RANGE.join(' and ')}`)
}

export function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer()
    probe.once('error', () => resolve(false))
    probe.listen(port, '127.0.0.1', () => probe.close(() => resolve(true)))
  })
}
