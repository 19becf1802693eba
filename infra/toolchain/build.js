import { createHash } from 'node:crypto'
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { PACKAGE_ROOT, toolsFolder } from './ensure.js'
import { withInstallLock } from './lock.js'

export const COMMAND = join(PACKAGE_ROOT, 'dist/stackhand.js')

const ENTRIES = { stackhand: 'cli/main.ts', runner: 'workers/engine/runner-main.ts' }
const SOURCES = ['cli', 'core', 'functions', 'infra', 'stacks', 'workers']

/** Loaded only on demand, or by parts of Pulumi's SDK that we do not use. */
const LEFT_OUT = [
  '@aws-sdk/*',
  '@kubernetes/client-node',
  'openpgp',
  'esbuild',
  'typescript',
  'ts-node',
  '@npmcli/arborist',
]

/**
 * Bundles the command and the runner into `dist/`, unless that is current. Node would otherwise strip the types from
 * hundreds of files and look for a thousand more at each start, which takes several times as long.
 */
export async function ensureBuild() {
  const [folder, wanted] = [join(PACKAGE_ROOT, 'dist'), fingerprint()]
  const stamp = join(folder, '.sources')
  const isCurrent = () => existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted
  if (isCurrent()) return
  await withInstallLock(toolsFolder(), async () => {
    if (isCurrent()) return
    await bundle(ENTRIES, folder)
    writeFileSync(stamp, wanted)
  })
}

/**
 * @param {Record<string, string>} entryPoints
 * @param {string} folder Inside the package, since what is left out has to be found from there.
 */
export async function bundle(entryPoints, folder) {
  const { build, stop } = await import('esbuild')
  const outdir = `${folder}.new`
  rmSync(outdir, { recursive: true, force: true })
  await build({
    absWorkingDir: PACKAGE_ROOT,
    entryPoints,
    outdir,
    external: LEFT_OUT,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node22',
    logLevel: 'error',
    // For the CommonJS packages in it.
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  }).finally(stop)
  rmSync(folder, { recursive: true, force: true })
  renameSync(outdir, folder)
}

function fingerprint() {
  const inFolders = SOURCES.flatMap((folder) =>
    readdirSync(join(PACKAGE_ROOT, folder), { recursive: true, encoding: 'utf8' }).map((file) => join(folder, file)),
  )
  const files = ['package.json', 'package-lock.json', ...inFolders.sort()]
  const times = files.map((file) => `${file} ${statSync(join(PACKAGE_ROOT, file), { throwIfNoEntry: false })?.mtimeMs}`)
  return createHash('sha256').update(times.join('\n')).digest('hex')
}
