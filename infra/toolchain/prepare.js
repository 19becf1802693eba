// npm runs this for `npm pack`, and for an install from a git URL. It fills dist/ with all that the package ships.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { ensureBuild } from './build.js'
import { PACKAGE_ROOT } from './ensure.js'
import { ensurePackages } from './packages.js'
import { runQuietly } from './shell.js'

const ENTRIES = ['cli/library/index.ts', 'cli/library/app.ts']
const tsc = join(PACKAGE_ROOT, 'node_modules/typescript/bin/tsc')

if (!existsSync(tsc)) await ensurePackages(process.env)
await ensureBuild()

// Unlike the command, the library shares its packages with the program that imports it.
const { build } = await import('esbuild')
await build({
  absWorkingDir: PACKAGE_ROOT,
  entryPoints: ENTRIES,
  outdir: 'dist/library',
  bundle: true,
  splitting: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  target: 'node22',
  logLevel: 'error',
})
await runQuietly(process.execPath, [tsc, '-p', join(PACKAGE_ROOT, 'cli/library')])
