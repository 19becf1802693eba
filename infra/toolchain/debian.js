import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { PROGRAMS } from './programs.js'
import { executables, runQuietly } from './shell.js'

/**
 * The installer for a program that Debian has and conda-forge lacks. It needs no root, and changes nothing outside `prefix`.
 * @param {import('./programs.js').ProgramName} name
 * @returns {import('./ensure.js').Installer[]}
 */
export function debianInstallers(name) {
  const { debian } = PROGRAMS[name]
  if (!debian || executables(['apt-get']).length === 0) return []
  /** @param {string} prefix */
  const install = async (prefix) => {
    await unpack(debian.package, prefix)
    writeLauncher(prefix, debian.package, debian.path)
  }
  return [{ source: "Debian's packages", install }]
}

/**
 * Unpacks a package, with those of its dependencies that this machine lacks.
 * @param {string} name
 * @param {string} prefix
 */
async function unpack(name, prefix) {
  const work = join(prefix, 'apt')
  const [lists, archives] = [join(work, 'lists'), join(work, 'archives')]
  for (const folder of [lists, archives]) mkdirSync(join(folder, 'partial'), { recursive: true })
  const settings = [`Dir::State::lists=${lists}`, `Dir::Cache=${work}`, 'Debug::NoLocking=1']
  const options = settings.flatMap((setting) => ['-o', setting])
  await runQuietly('apt-get', [...options, 'update'])
  await runQuietly('apt-get', [...options, 'install', '--download-only', '--no-install-recommends', '--yes', name])
  const files = readdirSync(archives).filter((file) => file.endsWith('.deb'))
  for (const file of files) await runQuietly('dpkg-deb', ['--extract', join(archives, file), prefix])
  rmSync(work, { recursive: true })
}

/**
 * @param {string} prefix
 * @param {string} command
 * @param {string} path of the program in its package
 */
function writeLauncher(prefix, command, path) {
  const script = `#!/bin/sh
root=$(dirname "$0")/..
for folder in "$root"/lib/*-linux-* "$root"/usr/lib/*-linux-* "$root"/usr/lib/*-linux-*/pulseaudio; do
  export LD_LIBRARY_PATH="$folder\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$root/${path}" "$@"
`
  mkdirSync(join(prefix, 'bin'), { recursive: true })
  writeFileSync(join(prefix, 'bin', command), script, { mode: 0o755 })
}
