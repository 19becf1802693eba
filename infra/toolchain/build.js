import { createHash } from 'node:crypto'
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { bundleConsole } from './console.js'
import { PACKAGE_ROOT, toolsFolder } from './ensure.js'
import { withInstallLock } from './lock.js'
import { PATCH_PULUMI } from './pulumi-patches.js'

export const COMMAND = join(PACKAGE_ROOT, 'dist/stackhand.js')

const ENTRIES = { stackhand: 'cli/main.ts', runner: 'workers/pulumi/runner-main.ts' }
const SOURCES = [
  'cli',
  'client',
  'core',
  'functions',
  'infra',
  'integrations',
  'services',
  'stacks',
  'store',
  'workers',
]

/** @type {import('esbuild').BuildOptions} */
export const FOR_NODE = {
  absWorkingDir: PACKAGE_ROOT,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node22',
  logLevel: 'error',
}

/** Loaded only on demand. */
const LEFT_OUT = ['@aws-sdk/*', '@kubernetes/client-node', 'openpgp', 'esbuild', '#console']

/** @type {import('esbuild').Plugin} */
const LOAD_LESS = {
  name: 'load less',
  setup(build) {
    // Importing a built-in module loads all its lazy parts, such as a second HTTP client. Requiring it does not.
    build.onResolve({ filter: /^node:(http|crypto|util|fs)$/ }, ({ path }) => ({ path, namespace: 'builtin' }))
    build.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule('${path}')`,
    }))
  },
}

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
    await bundleConsole(join(folder, 'console.js'))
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
    ...FOR_NODE,
    entryPoints,
    outdir,
    external: LEFT_OUT,
    plugins: [LOAD_LESS, PATCH_PULUMI],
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
