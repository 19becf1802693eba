import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'

/**
 * All that we change in Pulumi's SDK, or rely on beyond its API. Each `text` must be in its `file` exactly once. With
 * `becomes`, the bundle gets that instead; the others are what `workers/pulumi` reaches into as it runs.
 * @type {{ file: string, text: string, becomes?: string }[]}
 */
export const PATCHES = [
  // From CLI 3.180 this says that the program ended well, and the SDK sends it before it looks for a rejected input. The
  // engine then deletes what was not registered. One turn of the event loop lets such a rejection be seen instead.
  {
    file: 'runtime/settings.js',
    text: 'await signalAndWaitForShutdown();',
    becomes: 'await new Promise(setImmediate);',
  },
  // It would load the TypeScript compiler to serialize functions.
  { file: 'runtime/index.js', text: 'require("./closure/serializeClosure")', becomes: '({})' },
  { file: 'runtime/index.js', text: 'require("./closure/codePaths")', becomes: '({})' },
  { file: 'dynamic/index.js', text: 'require("../runtime/closure/serializeClosure")', becomes: '({})' },
  // It would send the engine several debug lines for each resource, one call after another, and nothing shows them.
  { file: 'log/index.js', text: 'exports.debug = debug;', becomes: 'exports.debug = async () => {};' },
  // It would work out, and send, the line that declared each resource.
  {
    file: 'runtime/stackTrace.js',
    text: 'exports.getStackTrace = getStackTrace;',
    becomes: 'exports.getStackTrace = () => [];',
  },
  // It would wrap each of its promises, with a stack trace, in case that never settles. The worker watches for a hang.
  {
    file: 'runtime/debuggable.js',
    text: 'exports.debuggablePromise = debuggablePromise;',
    becomes: 'exports.debuggablePromise = (promise) => promise;',
  },
  // It would make a call for each of eleven features in every run. Our programs use none of the others.
  { file: 'runtime/settings.js', text: 'Object.keys(legacyFeatureMapping)', becomes: '["aliasSpecs", "secrets"]' },
  // It would keep every resource until the run ends, in case something depends on their parent. Nothing of ours does.
  { file: 'resource.js', text: 'this.__parentResource.__childResources.add(this);', becomes: '' },
  // It would hook every promise of the process, to tell one run's state from another's. A runner does one at a time.
  {
    file: 'runtime/state.js',
    text: 'new async_hooks_1.AsyncLocalStorage()',
    becomes:
      '{ run(store, work, ...args) { this.store = store; return work(...args) }, getStore() { return this.store } }',
  },
  { file: 'output.js', text: 'this.promise = (withUnknowns) =>' },
  { file: 'automation/stack.js', text: 'this.ready = workspace.selectStack(name);' },
  { file: 'automation/stack.js', text: 'const outputs = await this.outputs();' },
  { file: 'automation/stack.js', text: 'async info(showSecrets) {' },
  { file: 'automation/cmd.js', text: 'constructor(command, version) {' },
]

/**
 * The patched source of each file that the patches name. Throws if one of them does not match.
 * @param {string} sdk The folder of the package.
 * @returns {Map<string, string>}
 */
export function patchedSources(sdk) {
  const sources = new Map()
  for (const { file, text, becomes = text } of PATCHES) {
    const path = join(sdk, file)
    const parts = (sources.get(path) ?? readFileSync(path, 'utf8')).split(text)
    if (parts.length !== 2) {
      const found = `${file} of @pulumi/pulumi has "${text}" ${parts.length - 1} times, and not once`
      throw new Error(`${found}; bring infra/toolchain/pulumi-patches.js up to date`)
    }
    sources.set(path, parts.join(becomes))
  }
  return sources
}

/** @type {import('esbuild').Plugin} */
export const PATCH_PULUMI = {
  name: 'patch Pulumi',
  setup(build) {
    const sources = patchedSources(dirname(createRequire(import.meta.url).resolve('@pulumi/pulumi')))
    build.onLoad({ filter: /@pulumi\/pulumi\// }, ({ path }) =>
      sources.has(path) ? { contents: sources.get(path) } : undefined,
    )
  },
}
