import { createHash } from 'node:crypto'
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { PULUMI_VERSION } from './programs.js'
import { runQuietly } from './shell.js'

/** @typedef {{ archive: string, checksums: string }} Release */

const VERSIONS = { node: 'v22.22.0', nomad: '1.11.3', consul: '1.21.4' }

/**
 * The installer for a program's own release, where its makers publish binaries.
 * @param {import('./programs.js').ProgramName} name
 * @returns {import('./ensure.js').Installer[]}
 */
export function releaseInstallers(name) {
  const source = "its makers' release"
  if (name === 'pulumi') return [{ source, install: installPulumi }]
  if (name !== 'node' && name !== 'nomad' && name !== 'consul') return []
  return [{ source, install: (prefix) => installRelease(releaseOf(name), prefix) }]
}

/**
 * @param {keyof typeof VERSIONS} name
 * @returns {Release}
 */
function releaseOf(name) {
  const [version, { platform, arch }] = [VERSIONS[name], process]
  if (name === 'node') {
    const folder = `https://nodejs.org/dist/${version}`
    return { archive: `${folder}/node-${version}-${platform}-${arch}.tar.gz`, checksums: `${folder}/SHASUMS256.txt` }
  }
  const stem = `https://releases.hashicorp.com/${name}/${version}/${name}_${version}`
  return { archive: `${stem}_${platform}_${arch === 'x64' ? 'amd64' : arch}.zip`, checksums: `${stem}_SHA256SUMS` }
}

/** @param {string} root */
async function installPulumi(root) {
  const { PulumiCommand } = await import('@pulumi/pulumi/automation/index.js')
  const { SemVer } = await import('semver')
  await PulumiCommand.install({ root, version: new SemVer(PULUMI_VERSION) })
}

/**
 * Downloads an archive, checks it against the published checksum, and unpacks its programs into `prefix/bin`.
 * @param {Release} release
 * @param {string} prefix
 */
export async function installRelease({ archive, checksums }, prefix) {
  const name = basename(archive)
  const listed = (await download(checksums)).toString().split('\n')
  const expected = listed.map((line) => line.trim().split(/\s+/)).find(([, file]) => file === name)?.[0]
  if (!expected) throw new Error(`${checksums} does not list ${name}`)
  const bytes = await download(archive)
  if (createHash('sha256').update(bytes).digest('hex') !== expected) {
    throw new Error(`${name} does not match its published checksum`)
  }
  mkdirSync(prefix, { recursive: true })
  const file = join(prefix, name)
  writeFileSync(file, bytes)
  if (name.endsWith('.zip')) await runQuietly('unzip', ['-q', file, '-d', join(prefix, 'bin')])
  else await runQuietly('tar', ['-xzf', file, '-C', prefix, '--strip-components=1'])
  rmSync(file)
}

/** @param {string} url */
async function download(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(600_000) }).catch((error) => {
    throw new Error(`cannot fetch ${url}: ${error.cause?.message ?? error.message}`)
  })
  if (!response.ok) throw new Error(`${url} answered ${response.status}`)
  return Buffer.from(await response.arrayBuffer())
}
