import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ensureProgram } from '../toolchain/ensure.js'
import { freePort } from './ports.ts'
import { type Stoppable, startServer } from './server-process.ts'

export interface SandboxRedis extends Stoppable {
  url: string
}

/** With `persistent`, the data in `folder` is there again at the next start. */
export async function startRedis(folder: string, { persistent = false } = {}): Promise<SandboxRedis> {
  const program = await ensureProgram('redis')
  const password = randomBytes(16).toString('hex')
  return startServer('Redis', folder, async () => {
    const port = await freePort()
    const file = join(folder, 'redis.conf')
    const settings = [
      'bind 127.0.0.1',
      `port ${port}`,
      `requirepass ${password}`,
      'save ""',
      `appendonly ${persistent ? 'yes' : 'no'}`,
      'maxmemory-policy noeviction',
    ]
    writeFileSync(file, settings.join('\n'), { mode: 0o600 })
    const url = `redis://:${password}@127.0.0.1:${port}`
    return {
      command: [program, file],
      ready: async (log) => (/ready to accept connections/i.test(log()) ? { url } : undefined),
    }
  })
}
