// How time and memory grow with the size of a stack, and with the number of runs.
import { execFile } from 'node:child_process'
import { availableParallelism, cpus } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { Client } from '../cli/client.ts'
import { sandboxConfig, startLocal } from '../cli/local.ts'
import { watch } from '../cli/report.ts'
import { print, printTable } from '../cli/terminal.ts'
import { generateKey } from '../core/keyring.ts'
import { startSandbox } from '../infra/sandbox/sandbox.ts'

const SIZES = (process.env.SIZES ?? '100,1000,2000').split(',').filter(Boolean).map(Number)
const RUNS = Number(process.env.RUNS ?? 1000)
const MIB = 1024 * 1024

const sandbox = await startSandbox()
const settings = { config: sandboxConfig(sandbox, []), folder: sandbox.folder, redisUrl: sandbox.redis.url }
const local = await startLocal({ ...settings, key: generateKey(), callbackSecret: undefined, port: 0, log: () => {} })
const client = new Client(local.url, local.token)

function keysOf(stack: string, count: number, value: (index: number) => string): object {
  const declare = (index: number): object => ({
    type: 'consul:Keys',
    properties: { keys: [{ path: `${stack}/${index}`, value: value(index), delete: true }] },
  })
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, declare(index)]))
}

/** Gives the seconds from acceptance to the final status. */
async function run(request: object, changes: number): Promise<number> {
  const record = await watch(client, (await client.submit(request)).id, true)
  if (record.status !== 'succeeded' || record.changes.length !== changes) {
    throw new Error(`${record.status} with ${record.changes.length} changes: ${record.error?.message}`)
  }
  return (Date.parse(record.finishedAt ?? '') - Date.parse(record.createdAt)) / 1000
}

/** The resident MiB of our runners and their engines, which each have a process group. */
async function runnersMib(): Promise<number> {
  const { stdout } = await promisify(execFile)('ps', ['-A', '-o', 'ppid=,pgid=,rss=,args='])
  const rows = stdout.split('\n').map((line) => line.trim().split(/\s+/))
  const ours = rows.filter(([parent, ...rest]) => Number(parent) === process.pid && rest.join().includes('dist/runner'))
  const groups = new Set(ours.map(([, group]) => group))
  return rows.reduce((sum, [, group, kib]) => sum + (groups.has(group) ? Number(kib) / 1024 : 0), 0)
}

async function bySize(size: number): Promise<string[]> {
  const stack = `size-${size}`
  const peak = { worker: 0, runner: 0, watching: true }
  const watching = (async () => {
    for (; peak.watching; await sleep(200)) {
      peak.worker = Math.max(peak.worker, process.memoryUsage.rss() / MIB)
      peak.runner = Math.max(peak.runner, await runnersMib())
    }
  })()
  const steps: [object, number][] = [
    [{ resources: keysOf(stack, size, () => 'a') }, size],
    [{ resources: keysOf(stack, size, () => 'a') }, 0],
    [{ resources: keysOf(stack, size, (index) => (index === 0 ? 'b' : 'a')) }, 1],
    [{ resources: keysOf(stack, size, () => 'c') }, size],
    [{ action: 'destroy' }, size],
  ]
  const seconds: string[] = []
  try {
    for (const [request, changes] of steps) seconds.push((await run({ stack, ...request }, changes)).toFixed(2))
  } finally {
    peak.watching = false
    await watching
  }
  return [String(size), ...seconds, peak.worker.toFixed(0), peak.runner.toFixed(0)]
}

async function byRuns(): Promise<string[][]> {
  const rows: string[][] = []
  for (let number = 1; number <= RUNS; number++) {
    await run({ stack: 'runs', resources: keysOf('runs', 3, () => String(number)) }, 3)
    // Off the runs at which a runner is replaced.
    if (number % Math.ceil(RUNS / 10) !== Math.ceil(RUNS / 20) && number !== RUNS) continue
    globalThis.gc?.()
    const { heapUsed, rss } = process.memoryUsage()
    const mib = [heapUsed / MIB, rss / MIB, await runnersMib()].map((amount) => amount.toFixed(1))
    rows.push([String(number), ...mib, String(process.getActiveResourcesInfo().length)])
  }
  return rows
}

try {
  print(
    `${availableParallelism()} cores (${cpus()[0]?.model}), Node ${process.version}; the API and a worker in one process`,
  )
  if (RUNS > 0) printTable([['RUNS', 'HEAP MIB', 'RESIDENT MIB', 'RUNNER MIB', 'HANDLES'], ...(await byRuns())])
  const rows = [
    [
      'RESOURCES',
      'CREATE S',
      'NO-OP S',
      'CHANGE ONE S',
      'CHANGE ALL S',
      'DESTROY S',
      'PEAK MIB',
      'RUNNER AND ENGINE MIB',
    ],
  ]
  for (const size of SIZES) rows.push(await bySize(size))
  if (SIZES.length > 0) printTable(rows)
} finally {
  await local.stop()
  await sandbox.stop()
}
