import { spawn } from 'node:child_process'
import { accessSync, constants, statSync } from 'node:fs'
import { delimiter, join } from 'node:path'

/**
 * Every executable with one of these names in these folders.
 * @param {string[]} commands
 * @param {string[]} [folders]
 * @returns {string[]}
 */
export function executables(commands, folders = (process.env.PATH ?? '').split(delimiter)) {
  return commands.flatMap((command) => folders.filter(Boolean).map((folder) => join(folder, command))).filter(canRun)
}

/** @param {string} path */
function canRun(path) {
  try {
    accessSync(path, constants.X_OK)
    return statSync(path).isFile()
  } catch {
    return false
  }
}

/**
 * Runs a command quietly. A failure carries the end of what it printed.
 * @param {string} command
 * @param {string[]} args
 * @param {import('node:child_process').SpawnOptions} [options]
 * @returns {Promise<void>}
 */
export function runQuietly(command, args, options = {}) {
  return new Promise((resolve, reject) => {
    const child = spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] })
    let output = ''
    for (const stream of [child.stdout, child.stderr]) {
      stream?.on('data', (chunk) => {
        output = (output + chunk).slice(-1500)
      })
    }
    child.on('error', reject)
    child.on('close', (code) => (code === 0 ? resolve() : reject(new Error(output.trim() || `exit code ${code}`))))
  })
}

/**
 * Shows a slow step on stderr, so that stdout stays the command's own.
 * @template T
 * @param {string} label
 * @param {() => Promise<T>} step
 * @returns {Promise<T>}
 */
export async function withProgress(label, step) {
  const started = Date.now()
  process.stderr.write(`${label} `)
  const ticker = setInterval(() => process.stderr.write('.'), 1000)
  let outcome = 'failed'
  try {
    const result = await step()
    outcome = `done in ${Math.ceil((Date.now() - started) / 1000)} s`
    return result
  } finally {
    clearInterval(ticker)
    process.stderr.write(` ${outcome}\n`)
  }
}
