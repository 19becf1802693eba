// The resident memory of a worker with its runners: idle, and through a long run of changes.
import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { printTable } from '../cli/terminal.ts'
import { atMost, setting, spread, verdict } from './figures.ts'
import type { Rig } from './rig.ts'
import { stackhandSide } from './sides.ts'

/** A runner is replaced after 100 runs, so each span holds whole lives. */
const SPAN = 200
const SPANS = setting('SPANS', 5)
const SAMPLED_EVERY = 10

export async function benchMemory(rig: Rig): Promise<void> {
  const worker = await rig.startWorker()
  const side = stackhandSide(rig)
  const change = (value: string): Promise<number> => side.apply('memory', [value, value, value])
  await change('first')
  const idle = await residentMb(worker)
  const rows = [['idle, after one change', idle.toFixed(0), verdict('under 300', idle < 300)]]
  const medians: number[] = []
  for (let first = 1; first <= SPAN * SPANS; first += SPAN) {
    const samples = []
    for (let run = first; run < first + SPAN; run++) {
      await change(String(run))
      if (run % SAMPLED_EVERY === SAMPLED_EVERY / 2) samples.push(await residentMb(worker))
    }
    const { median, text } = spread(samples)
    medians.push(median)
    rows.push([
      `changes ${first} to ${first + SPAN - 1}`,
      text,
      medians.length > 2 ? `of the second span ${atMost(median / (medians[1] ?? 0), 1.1)}` : '',
    ])
  }
  printTable([['WORKER AND RUNNER', 'RESIDENT MB', 'GOAL'], ...rows])
}

/** Of a process and all its descendants. */
export async function residentMb(root: number): Promise<number> {
  const { stdout } = await promisify(execFile)('ps', ['-A', '-o', 'pid=,ppid=,rss='])
  const rows = stdout.split('\n').map((line) => line.trim().split(/\s+/).map(Number))
  const family = new Set([root])
  for (const member of family) for (const [pid = 0, parent] of rows) if (parent === member) family.add(pid)
  return rows.reduce((sum, [pid = 0, , kib = 0]) => sum + (family.has(pid) ? (kib * 1024) / 1e6 : 0), 0)
}
