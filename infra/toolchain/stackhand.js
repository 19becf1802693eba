#!/usr/bin/env node
// The installed command. Like the npm scripts, it starts on a Node that is too old for the rest, and finds a better one.
import module from 'node:module'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { ensureProgram, PACKAGE_ROOT, toolsFolder } from './ensure.js'
import { handOver } from './hand-over.js'

const command = join(PACKAGE_ROOT, 'dist/stackhand.js')
// In the environment, so that runners get it too. Node does without it where it cannot write.
process.env.NODE_COMPILE_CACHE ??= join(toolsFolder(), 'compile-cache')

const node = await ensureProgram('node').catch((error) => {
  console.error(error.message)
  process.exit(1)
})
if (node === process.execPath) {
  module.enableCompileCache()
  await import(pathToFileURL(command).href)
} else {
  handOver(node, [command, ...process.argv.slice(2)], {})
}
