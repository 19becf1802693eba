import { mkdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { executables, runQuietly } from './shell.js'

const CREATE = ['create', '--yes', '--override-channels', '-c', 'conda-forge', '--prefix']

/**
 * One installer for each conda-forge client on this machine.
 * @param {import('./programs.js').Program} program
 * @returns {import('./ensure.js').Installer[]}
 */
export function condaInstallers(program) {
  const specs = program.conda?.split(' ')
  if (!specs) return []
  return ['micromamba', 'mamba', 'conda', 'pixi'].flatMap((client) => {
    const [path] = executables([client])
    if (!path) return []
    /** @param {string} prefix */
    const install = (prefix) =>
      client === 'pixi' ? installWithPixi(path, specs, prefix) : runQuietly(path, [...CREATE, prefix, ...specs])
    return [{ source: `conda-forge with ${client}`, install }]
  })
}

/**
 * @param {string} pixi
 * @param {string[]} specs
 * @param {string} prefix
 */
async function installWithPixi(pixi, specs, prefix) {
  mkdirSync(prefix, { recursive: true })
  await runQuietly(pixi, ['init', '--channel', 'conda-forge', prefix])
  await runQuietly(pixi, ['add', '--manifest-path', join(prefix, 'pixi.toml'), ...specs])
  symlinkSync(join(prefix, '.pixi/envs/default/bin'), join(prefix, 'bin'))
}
