import { existsSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { homedir } from 'node:os'
import { basename, dirname, join, resolve } from 'node:path'
import { condaInstallers } from './conda.js'
import { withInstallLock } from './lock.js'
import { PROGRAMS } from './programs.js'
import { releaseInstallers } from './releases.js'
import { executables, withProgress } from './shell.js'

/**
 * @typedef {import('./programs.js').ProgramName} ProgramName
 * @typedef {import('./programs.js').Program} Program
 * @typedef {{ source: string, install: (prefix: string) => Promise<void> }} Installer
 */

export const PACKAGE_ROOT = dirname(createRequire(import.meta.url).resolve('#manifest'))

/** Written last, so that an interrupted install is never used. */
const COMPLETE = '.complete'

/** An installed package's own folder may be read-only, and goes with each upgrade. */
export function toolsFolder() {
  const { STACKHAND_TOOLS, XDG_CACHE_HOME } = process.env
  if (STACKHAND_TOOLS) return resolve(STACKHAND_TOOLS)
  const isCheckout = existsSync(join(PACKAGE_ROOT, 'cli/main.ts'))
  return isCheckout ? join(PACKAGE_ROOT, '.tools') : resolve(XDG_CACHE_HOME || join(homedir(), '.cache'), 'stackhand')
}

/**
 * The path of a usable copy: the user's own if there is one, else the one installed earlier.
 * @param {string} name Its folder among the tools.
 * @param {Program} program
 * @returns {string | undefined}
 */
export function findProgram(name, { commands, accepts = () => true, variable, installedAt }) {
  const named = variable && process.env[variable]
  if (named) {
    const [path] = executables([basename(named)], named.includes('/') ? [resolve(dirname(named))] : undefined)
    if (!path) throw new Error(`${variable} is "${named}", which is not a program that can be run`)
    return path
  }
  const prefix = join(toolsFolder(), name)
  const running = name === 'node' ? [process.execPath] : []
  const installed = existsSync(join(prefix, COMPLETE))
    ? (installedAt?.(prefix) ?? executables(commands, [join(prefix, 'bin')]))
    : []
  return [...running, ...executables(commands), ...installed].find(accepts)
}

/**
 * Finds a program, or installs it into the tools folder.
 * @param {ProgramName} name
 * @param {Installer[]} [installers]
 * @returns {Promise<string>} its path
 */
export function ensureProgram(name, installers = [...condaInstallers(PROGRAMS[name]), ...releaseInstallers(name)]) {
  return findOrInstall(name, PROGRAMS[name], installers)
}

/** @type {(name: string, program: Program, installers: Installer[]) => Promise<string>} */
export const findOrInstall = async (name, program, installers) =>
  findProgram(name, program) ??
  withInstallLock(toolsFolder(), async () => findProgram(name, program) ?? install(name, program, installers))

/**
 * @param {string} name
 * @param {Program} program
 * @param {Installer[]} installers
 * @returns {Promise<string>}
 */
async function install(name, program, installers) {
  const { title, manual, conda } = program
  const prefix = join(toolsFolder(), name)
  const failures = []
  for (const installer of installers) {
    rmSync(prefix, { recursive: true, force: true })
    try {
      await withProgress(`Installing ${title} from ${installer.source}`, () => installer.install(prefix))
      writeFileSync(join(prefix, COMPLETE), '')
      const path = findProgram(name, program)
      if (path) return path
      failures.push(`From ${installer.source}: the installed copy is not usable`)
    } catch (error) {
      failures.push(`From ${installer.source}: ${error instanceof Error ? error.message : error}`)
    }
  }
  const orConda = conda ? ` Or put micromamba, mamba, conda or pixi on PATH, and "${conda}" is installed for you.` : ''
  const advice = `${manual}.${orConda}`
  throw new Error([`${title} is needed and could not be installed.`, ...failures, advice].join('\n'))
}
