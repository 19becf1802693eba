import { mkdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

/**
 * Lets one process at a time install into a folder.
 * @template T
 * @param {string} folder
 * @param {() => Promise<T>} install
 * @returns {Promise<T>}
 */
export async function withInstallLock(folder, install) {
  mkdirSync(folder, { recursive: true })
  const lock = join(folder, 'install.lock')
  for (let tries = 0; !take(lock); tries++) {
    if (tries === 0) process.stderr.write(`Waiting for another set-up to finish (it holds ${lock})\n`)
    await sleep(200)
  }
  try {
    return await install()
  } finally {
    rmSync(lock, { force: true })
  }
}

/**
 * A symbolic link is made together with its content, so a lock always names its holder.
 * @param {string} lock
 * @returns {boolean}
 */
function take(lock) {
  try {
    symlinkSync(String(process.pid), lock)
    return true
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error
  }
  try {
    process.kill(Number(readlinkSync(lock)), 0)
    return false
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') return false
    rmSync(lock, { force: true })
    return take(lock)
  }
}

/** @param {unknown} error */
function codeOf(error) {
  return /** @type {NodeJS.ErrnoException} */ (error).code
}
