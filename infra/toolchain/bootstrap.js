// Behind every npm script. It is JavaScript without dependencies because it runs before anything is installed,
// possibly on a Node too old for the rest.
import { delimiter, dirname, join } from 'node:path'
import { COMMAND, ensureBuild } from './build.js'
import { ensureProgram, PACKAGE_ROOT, toolsFolder } from './ensure.js'
import { handOver } from './hand-over.js'
import { OFFLINE_ENV } from './offline.js'
import { ensurePackages } from './packages.js'

const [task, ...args] = process.argv.slice(2)

try {
  const node = await ensureProgram('node')
  const first = node === process.execPath ? [] : [dirname(node)]
  const PATH = [...first, join(PACKAGE_ROOT, 'node_modules/.bin'), process.env.PATH].join(delimiter)
  const env = { ...OFFLINE_ENV, NODE_COMPILE_CACHE: join(toolsFolder(), 'compile-cache'), ...process.env, PATH }
  await ensurePackages(env)
  if (task !== 'biome' && task !== 'tsc') await ensureBuild()
  if (task === 'stackhand') {
    // npm moves to the package's folder, but file arguments are relative to where the user stands.
    handOver(node, [COMMAND, ...args], { env, cwd: process.env.INIT_CWD })
  } else {
    handOver(task ?? node, args, { env })
  }
} catch (error) {
  console.error(error instanceof Error ? error.message : error)
  process.exitCode = 1
}
