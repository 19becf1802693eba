// npm runs this for `npm pack`, and for an install from a git URL. It fills dist/ with all that the package ships.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { ensureBuild } from './build.js'
import { PACKAGE_ROOT } from './ensure.js'
import { ensurePackages } from './packages.js'

if (!existsSync(join(PACKAGE_ROOT, 'node_modules/typescript'))) await ensurePackages(process.env)
await ensureBuild()
// A change to any source empties dist/, so a library that is there is current.
if (!existsSync(join(PACKAGE_ROOT, 'dist/library'))) await (await import('./library.js')).buildLibrary()
