// npm run chaos -- [--seed N] [--workers N] [--stacks N] [--requests N] [--minutes N] [--no-recovery]
import { cpSync, readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { startSandbox } from '../../infra/sandbox/sandbox.ts'
import { runChaos } from './run.ts'

const COUNTS = { seed: 1, workers: 3, stacks: 20, requests: 500, minutes: 30 }
const LOGS = '.stackhand/chaos'

const options = Object.fromEntries(
  Object.entries(COUNTS).map(([name, n]) => [name, { type: 'string', default: `${n}` }]),
)
const { values } = parseArgs({ options: { ...options, 'no-recovery': { type: 'boolean' } } })
const counts = Object.fromEntries(Object.keys(COUNTS).map((name) => [name, Number(values[name])]))
const wrong = Object.keys(COUNTS).find((name) => !(Number.isInteger(counts[name]) && counts[name] > 0))
if (wrong) throw new Error(`--${wrong} must be a whole number above 0`)

const startedAt = Date.now()
const say = (text) => console.log(`${String(Math.round((Date.now() - startedAt) / 1000)).padStart(4)} s  ${text}`)
const sandbox = await startSandbox()
try {
  const recovery = !values['no-recovery']
  say(JSON.stringify({ ...counts, recovery }))
  const { violations, ...report } = await runChaos({ ...sandbox, ...counts, recovery, prefix: 'chaos', say })
  say(JSON.stringify(report, null, 2))
  for (const violation of violations) console.log(`VIOLATION ${violation}`)
  say(
    violations.length === 0
      ? 'every promise held'
      : `${violations.length} violations; the workers' logs are in ${LOGS}`,
  )
  if (violations.length > 0) {
    process.exitCode = 1
    rmSync(LOGS, { recursive: true, force: true })
    const logs = readdirSync(sandbox.folder).filter((name) => name.endsWith('.log'))
    for (const name of logs) cpSync(join(sandbox.folder, name), join(LOGS, name))
  }
} finally {
  await sandbox.stop()
}
