import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, expect, test, vi } from 'vitest'
import { ensureProgram } from '../../infra/toolchain/ensure.js'
import { nodeProblem } from '../../infra/toolchain/programs.js'
import { installRelease } from '../../infra/toolchain/releases.js'
import { scratchFolder } from '../support/clean-up.ts'
import { listen } from '../support/listeners.ts'

afterEach(() => vi.unstubAllEnvs())

function putProgram(prefix, name, prints = '') {
  mkdirSync(join(prefix, 'bin'), { recursive: true })
  writeFileSync(join(prefix, 'bin', name), `#!/bin/sh\necho ${prints}\n`, { mode: 0o755 })
  return join(prefix, 'bin', name)
}

function emptyMachine() {
  const [tools, elsewhere] = [scratchFolder(), scratchFolder()]
  vi.stubEnv('STACKHAND_TOOLS', tools)
  vi.stubEnv('PATH', join(elsewhere, 'bin'))
  return { tools, elsewhere }
}

const broken = { source: 'a broken source', install: () => Promise.reject(new Error('no network')) }

test('a program on PATH is used as it is', async () => {
  const own = putProgram(emptyMachine().elsewhere, 'pulumi', 'v3.125.0')
  expect(await ensureProgram('pulumi', [broken])).toBe(own)
})

test('a Pulumi of another version is passed over, unless STACKHAND_PULUMI names it', async () => {
  const { tools, elsewhere } = emptyMachine()
  const newer = putProgram(elsewhere, 'pulumi', 'v3.200.0')
  const install = async (prefix) => putProgram(prefix, 'pulumi', '3.125.0')
  expect(await ensureProgram('pulumi', [{ source: 'a test', install }])).toBe(join(tools, 'pulumi/bin/pulumi'))
  for (const named of [newer, 'pulumi']) {
    vi.stubEnv('STACKHAND_PULUMI', named)
    expect(await ensureProgram('pulumi', [broken])).toBe(newer)
  }
  vi.stubEnv('STACKHAND_PULUMI', `${newer}-typo`)
  await expect(ensureProgram('pulumi', [broken])).rejects.toThrow(/STACKHAND_PULUMI is .*-typo/)
})

test('a missing program is installed once, by the first source that works', async () => {
  const { tools } = emptyMachine()
  const install = vi.fn(async (prefix) => putProgram(prefix, 'nomad'))
  const paths = await Promise.all([1, 2].map(() => ensureProgram('nomad', [broken, { source: 'a test', install }])))
  expect([paths, install.mock.calls.length]).toEqual([Array(2).fill(join(tools, 'nomad/bin/nomad')), 1])
})

test('a half-installed program is not used, and the error says what to install', async () => {
  putProgram(join(emptyMachine().tools, 'redis'), 'valkey-server')
  await expect(ensureProgram('redis', [broken])).rejects.toThrow(/no network\n.*apt install redis-server/)
})

test('a release is unpacked only if it matches its checksum', async () => {
  const folder = scratchFolder()
  putProgram(join(folder, 'release'), 'node')
  execFileSync('tar', ['-czf', 'release.tar.gz', 'release'], { cwd: folder })
  const archive = readFileSync(join(folder, 'release.tar.gz'))
  const sums = { '/good': createHash('sha256').update(archive).digest('hex'), '/bad': '0'.repeat(64) }
  const origin = await listen(({ url }, _body, response) =>
    response.end(sums[url] ? `${sums[url]}  release.tar.gz\n` : archive),
  )
  const install = (name) =>
    installRelease({ archive: `${origin}/release.tar.gz`, checksums: `${origin}/${name}` }, join(folder, name))
  await expect(install('bad')).rejects.toThrow('does not match its published checksum')
  await install('good')
  expect(['bad', 'good'].map((name) => existsSync(join(folder, name, 'bin/node')))).toEqual([false, true])
})

test('a Node that is too old, or would stall the engine, is not used', () => {
  expect(nodeProblem({ node: '20.19.0' })).toContain('older')
  expect(nodeProblem({ node: '24.9.0', nghttp2: '1.67.1' })).toContain('nghttp2')
  expect(nodeProblem(process.versions)).toBeUndefined()
})
