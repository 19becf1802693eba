import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { copyFileSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import { PACKAGE_ROOT } from '../../infra/toolchain/ensure.js'
import { OFFLINE_ENV } from '../../infra/toolchain/offline.js'
import { asEnvFile } from './deployment.ts'
import { afterFile } from './stackhand.ts'

export const WRANGLER = 'node_modules/wrangler/bin/wrangler.js'

/** Wrangler would otherwise trace and store every call, for a page of its own. */
const LEAN = { ...OFFLINE_ENV, X_LOCAL_OBSERVABILITY: 'false', X_LOCAL_EXPLORER: 'false' }

/** The build writes the config beside `wrangler.toml`, so test files that run at once each need their own. */
export function projectIn(folder) {
  const project = join(folder, 'project')
  mkdirSync(project)
  for (const name of readdirSync(PACKAGE_ROOT).filter((name) => !name.startsWith('.'))) {
    const put = name === 'wrangler.toml' ? copyFileSync : symlinkSync
    put(join(PACKAGE_ROOT, name), join(project, name))
  }
  return project
}

/**
 * The Cloudflare entry on real workerd, built from `wrangler.toml`, sharing Redis and config with `app`.
 * `more` has further arguments for Wrangler, and `outside` its own environment.
 */
export async function startWorkerd({ env, folder }, more = [], outside = {}) {
  const secrets = join(folder, 'worker.env')
  writeFileSync(secrets, asEnvFile({ STACKHAND_REDIS_URL: env.STACKHAND_REDIS_URL, STACKHAND_KEY: env.STACKHAND_KEY }))
  // It binds only after its build, by when another server may have taken a port that was free.
  const addresses = ['--ip', '127.0.0.1', '--port', '0', '--inspector-ip', '127.0.0.1', '--inspector-port', '0']
  const args = [
    'dev',
    ...more,
    '--local',
    ...addresses,
    '--env-file',
    secrets,
    '--persist-to',
    join(folder, 'wrangler'),
  ]
  const child = spawn(process.execPath, [WRANGLER, ...args], {
    cwd: projectIn(folder),
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
    env: { PATH: process.env.PATH, HOME: folder, STACKHAND_CONFIG: env.STACKHAND_CONFIG, ...LEAN, ...outside },
  })
  const exited = once(child, 'exit')
  afterFile(() => {
    process.kill(-child.pid, 'SIGTERM')
    return exited
  })
  let output = ''
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      output += chunk
    })
  }
  const url = () => /Ready on \S*?(http:\/\/127\.0\.0\.1:\d+)\D/.exec(output)?.[1]
  while (!url()) {
    await Promise.race([once(child.stdout, 'data'), exited])
    expect(child.exitCode, output).toBeNull()
  }
  return url()
}
