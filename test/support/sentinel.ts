import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { freePort } from '../../infra/sandbox/ports.ts'
import { startServer } from '../../infra/sandbox/server-process.ts'
import { ensureProgram } from '../../infra/toolchain/ensure.js'

/** A Sentinel that watches `primary` as `name`, and decides alone. It has a password of its own. */
export function startSentinel(folder, name, primary) {
  return startServer('Sentinel', folder, async () => {
    const [port, password, file] = [await freePort(), randomBytes(16).toString('hex'), join(folder, 'sentinel.conf')]
    const lines = [
      'bind 127.0.0.1',
      `port ${port}`,
      `requirepass ${password}`,
      `sentinel monitor ${name} 127.0.0.1 ${primary.port} 1`,
      `sentinel auth-pass ${name} ${primary.password}`,
      `sentinel down-after-milliseconds ${name} 2000`,
      `sentinel failover-timeout ${name} 5000`,
    ]
    writeFileSync(file, lines.join('\n'), { mode: 0o600 })
    const url = `redis://:${password}@127.0.0.1:${port}`
    return {
      command: [await ensureProgram('redis'), file, '--sentinel'],
      ready: async (log) => (log().includes('+monitor') ? { url, port, password } : undefined),
    }
  })
}
