import { spawnSync } from 'node:child_process'
import { OFFLINE_ENV } from './offline.js'

/**
 * @typedef {'node' | 'pulumi' | 'redis' | 'nomad' | 'consul' | 'vault'} ProgramName
 *
 * @typedef {object} Program
 * @property {string} title
 * @property {string[]} commands Names it may have on PATH, the preferred one first.
 * @property {string} [conda] The conda-forge packages, with spaces between them.
 * @property {string} manual What to do when no installer works.
 * @property {(path: string) => boolean} [accepts] Whether a copy that was found is usable.
 * @property {(prefix: string) => string[]} [installedAt] Where an installed copy is, if it is no command in `bin`.
 * @property {string} [variable] An environment variable that names a copy to use, whatever `accepts` says of it.
 */

/** The one version of the engine that is tested. Others differ in when they delete. */
export const PULUMI_VERSION = '3.125.0'

/** @type {Record<ProgramName, Program>} */
export const PROGRAMS = {
  node: {
    title: 'Node 22',
    commands: ['node'],
    conda: 'nodejs=22',
    manual: 'Install Node 22.19 or a later 22.x from https://nodejs.org/en/download',
    accepts: (path) => nodeProblem(versionsOf(path)) === undefined,
  },
  pulumi: {
    title: `Pulumi ${PULUMI_VERSION}`,
    commands: ['pulumi'],
    conda: `pulumi-core=${PULUMI_VERSION}`,
    manual: `Install version ${PULUMI_VERSION} of the Pulumi CLI from https://www.pulumi.com/docs/install/`,
    accepts: (path) => versionOf(path) === PULUMI_VERSION,
    variable: 'STACKHAND_PULUMI',
  },
  redis: {
    title: 'Valkey',
    commands: ['valkey-server', 'redis-server'],
    conda: 'valkey-server',
    manual: 'Install Valkey or Redis: "apt install redis-server" or "brew install valkey"',
  },
  nomad: {
    title: 'Nomad',
    commands: ['nomad'],
    conda: 'nomad=1.11.3',
    manual: 'Install Nomad from https://developer.hashicorp.com/nomad/install',
  },
  consul: {
    title: 'Consul',
    commands: ['consul'],
    conda: 'consul',
    manual: 'Install Consul from https://developer.hashicorp.com/consul/install',
  },
  vault: {
    title: 'Vault',
    commands: ['vault'],
    conda: 'vault=2.0.1',
    manual: 'Install Vault from https://developer.hashicorp.com/vault/install',
  },
}

/**
 * What a program's `version` command prints, without a leading "v".
 * @param {string} path
 */
export function versionOf(path) {
  const env = { ...process.env, ...OFFLINE_ENV }
  return spawnSync(path, ['version'], { encoding: 'utf8', env }).stdout?.trim().replace(/^v/, '')
}

/**
 * Why stackhand cannot run on a Node with these `process.versions`, if it cannot.
 * @param {Record<string, string | undefined>} versions
 * @returns {string | undefined}
 */
export function nodeProblem({ node = '0.0', nghttp2 = '' }) {
  const [major = 0, minor = 0] = node.split('.').map(Number)
  if (major < 22 || (major === 22 && minor < 19)) return `Node ${node} is older than 22.19`
  if (/^1\.6[78]\./.test(nghttp2)) {
    return `Node ${node} is linked to nghttp2 ${nghttp2}, which stalls every Pulumi run for 10 s`
  }
  return undefined
}

/**
 * @param {string} path
 * @returns {Record<string, string | undefined>}
 */
function versionsOf(path) {
  if (path === process.execPath) return process.versions
  const { status, stdout } = spawnSync(path, ['-p', 'JSON.stringify(process.versions)'], { encoding: 'utf8' })
  return status === 0 ? JSON.parse(stdout) : {}
}
