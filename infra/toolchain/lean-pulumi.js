import { readFileSync } from 'node:fs'

/**
 * Turns off what Pulumi's SDK does for the authors of programs. Ours is one fixed loop, whose errors come from the worker.
 * @type {import('esbuild').Plugin}
 */
export const LEAN_PULUMI = {
  name: 'lean Pulumi',
  setup(build) {
    /** @type {(filter: RegExp, name: string, replacement: string) => void} */
    const override = (filter, name, replacement) =>
      build.onLoad({ filter }, ({ path }) => ({
        contents: `${readFileSync(path, 'utf8')}\nexports.${name} = ${replacement}`,
      }))
    // It would load the TypeScript compiler to serialize functions.
    build.onLoad({ filter: /@pulumi\/pulumi\/runtime\/closure\// }, () => ({ contents: 'module.exports = {}' }))
    // It would send the engine several debug lines for each resource, one call after another, and nothing shows them.
    override(/@pulumi\/pulumi\/log\/index\.js$/, 'debug', 'async () => {}')
    // It would work out, and send, the line that declared each resource.
    override(/@pulumi\/pulumi\/runtime\/stackTrace\.js$/, 'getStackTrace', '() => []')
    // It would wrap each of its promises, with a stack trace, in case that never settles. The worker watches for a hang.
    override(/@pulumi\/pulumi\/runtime\/debuggable\.js$/, 'debuggablePromise', '(promise) => promise')
  },
}
