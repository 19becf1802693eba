import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ensureProgram } from '../toolchain/ensure.js'
import { freePort } from './ports.ts'
import { type Stoppable, startServer } from './server-process.ts'

export interface SandboxRedis extends Stoppable {
  url: string
  port: number
  password: string
  pid: number
}

export interface RedisSettings {
  /** The data in the folder is there again at the next start. */
  persistent?: boolean
  /** To stand in for an earlier server, or beside another. */
  port?: number
  password?: string
  /** Further lines of `redis.conf`. */
  more?: string[]
}

const READY = /ready to accept connections/i

export async function startRedis(folder: string, settings: RedisSettings = {}): Promise<SandboxRedis> {
  const program = await ensureProgram('redis')
  const { persistent = false, password = randomBytes(16).toString('hex'), more = [] } = settings
  const storage = ['save ""', `appendonly ${persistent ? 'yes' : 'no'}`, 'maxmemory-policy noeviction']
  return startServer('Redis', folder, async () => {
    const port = settings.port ?? (await freePort())
    const file = join(folder, 'redis.conf')
    const lines = ['bind 127.0.0.1', `port ${port}`, `requirepass ${password}`, ...storage, ...more]
    writeFileSync(file, lines.join('\n'), { mode: 0o600 })
    const url = `redis://:${password}@127.0.0.1:${port}`
    return {
      command: [program, file],
      // Each line of its log starts with its process ID.
      ready: async (log) =>
        READY.test(log()) ? { url, port, password, pid: Number(/^\d+(?=:)/m.exec(log())) } : undefined,
    }
  })
}
