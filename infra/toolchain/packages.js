import { createHash } from 'node:crypto'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { PACKAGE_ROOT, toolsFolder } from './ensure.js'
import { withInstallLock } from './lock.js'
import { runQuietly, withProgress } from './shell.js'

/**
 * Runs `npm ci` unless node_modules already matches the lock file.
 * @param {NodeJS.ProcessEnv} env
 */
export async function ensurePackages(env) {
  const stamp = join(PACKAGE_ROOT, 'node_modules', '.stackhand-lock')
  const lockFile = readFileSync(join(PACKAGE_ROOT, 'package-lock.json'))
  const wanted = createHash('sha256').update(lockFile).digest('hex')
  const isCurrent = () => existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted
  if (isCurrent()) return
  await withInstallLock(toolsFolder(), async () => {
    if (isCurrent()) return
    const args = ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error']
    await withProgress('Installing npm packages', () => runQuietly('npm', args, { cwd: PACKAGE_ROOT, env }))
    writeFileSync(stamp, wanted)
  })
}
