import { createHash } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { basename, extname, join } from 'node:path'
import { PACKAGE_ROOT } from './ensure.js'

/** @type {Record<string, string>} */
const TYPES = { '.js': 'text/javascript', '.css': 'text/css', '.svg': 'image/svg+xml' }

/**
 * Compiles the console into one module that holds its files as text, since a Cloudflare Worker has no files to serve.
 * @param {string} file
 */
export async function bundleConsole(file) {
  const { build, stop } = await import('esbuild')
  const { outputFiles } = await build({
    absWorkingDir: join(PACKAGE_ROOT, 'functions/console/browser'),
    entryPoints: [
      { in: 'main.tsx', out: 'console' },
      { in: 'styles/index.css', out: 'console' },
      { in: 'icon.svg', out: 'icon' },
    ],
    loader: { '.svg': 'copy' },
    format: 'esm',
    target: ['chrome123', 'firefox120', 'safari17.5'],
    bundle: true,
    minify: true,
    outdir: 'assets',
    write: false,
    logLevel: 'error',
  }).finally(stop)
  const assets = outputFiles.map(({ path, text }) => {
    const etag = createHash('sha256').update(text).digest('hex').slice(0, 16)
    return [basename(path), { type: TYPES[extname(path)], text, etag }]
  })
  writeFileSync(file, `export default ${JSON.stringify(Object.fromEntries(assets))}\n`)
}
