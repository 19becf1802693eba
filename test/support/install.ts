import { execFile } from 'node:child_process'
import { globSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { PACKAGE_ROOT, toolsFolder } from '../../infra/toolchain/ensure.js'
import { OFFLINE_ENV } from '../../infra/toolchain/offline.js'
import { scratchFolder } from './stackhand.ts'

/** As a user's shell has it: without what `npm test` adds, and so with the machine's own Node. */
export const USER_ENV = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_(registry|cache))|INIT_CWD|NODE_ENV)/.test(name)),
  ),
  ...OFFLINE_ENV,
  // As variables, so that they reach the npm that builds a git dependency too.
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_update_notifier: 'false',
  STACKHAND_TOOLS: toolsFolder(),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.startsWith(toolsFolder()) && !folder.includes('node_modules'))
    .join(':'),
}

export const runAsUser = (cwd, [program, ...args], env = {}) =>
  promisify(execFile)(program, args, { cwd, env: { ...USER_ENV, ...env } }).then(
    ({ stdout }) => stdout.trim(),
    ({ message, stdout }) => Promise.reject(new Error(message + stdout)),
  )

export async function tarball() {
  const folder = scratchFolder()
  await runAsUser(PACKAGE_ROOT, ['npm', 'pack', '--pack-destination', folder])
  return join(folder, globSync('*.tgz', { cwd: folder })[0])
}

/** A repository of its own, so that it holds the files as they are now. */
export async function gitUrl() {
  const folder = scratchFolder()
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com']
  const git = (...args) =>
    runAsUser(PACKAGE_ROOT, ['git', '--git-dir', folder, '--work-tree', PACKAGE_ROOT, ...author, ...args])
  await runAsUser(folder, ['git', 'init', '--bare'])
  await git('add', '--all')
  await git('commit', '--no-gpg-sign', '--no-verify', '--message', 'As it is')
  return `git+file://${folder}`
}

/** Gives the folder, which was empty. */
export async function install(source) {
  const folder = scratchFolder()
  await runAsUser(folder, ['npm', 'install', '--prefix', folder, source])
  return folder
}
