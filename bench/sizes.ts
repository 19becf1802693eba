// Large stacks, beside OpenTofu: making them, with the memory that this takes, and changing one resource.
import { setTimeout as sleep } from 'node:timers/promises'
import { print, printTable } from '../cli/terminal.ts'
import { atMost, inRounds, numbered, setting, verdict } from './figures.ts'
import { residentMb } from './memory.ts'
import type { Rig } from './rig.ts'
import { type Side, stackhandSide, timedApply, tofuSide } from './sides.ts'

const SIZES = (process.env.SIZES ?? '100,1000,5000').split(',').map(Number)
const MOST_MB = 1000
/** Each sample runs `ps`, which takes processor time from the work. */
const SAMPLED_EVERY_MS = 500

/** OpenTofu takes most of a minute for one round of the largest, so there are fewer, and none only to warm up. */
function planFor(size: number): { creates: number; changes: number; warmsUp: boolean; changeGoal: number } {
  if (size < 1000) return { creates: 5, changes: 11, warmsUp: true, changeGoal: 0.25 }
  if (size < 5000) return { creates: 3, changes: 3, warmsUp: false, changeGoal: 0.25 }
  return { creates: 1, changes: 3, warmsUp: false, changeGoal: 0.1 }
}

export async function benchSizes(rig: Rig): Promise<void> {
  const worker = await rig.startWorker()
  const [tofu, ours] = [tofuSide(rig), stackhandSide(rig)]
  const times = [['MEDIAN MS (RANGE)', 'OPENTOFU', 'STACKHAND', 'SHARE']]
  const memory = [["THE WORKER'S PROCESS TREE", 'PEAK RESIDENT MB', 'GOAL']]
  for (const size of SIZES) {
    const { creates, changes, warmsUp, changeGoal } = planFor(size)
    const values = numbered(size, 'value ')
    const peaks: number[] = []

    async function compare(
      title: string,
      rounds: number,
      goal: number,
      measure: (side: Side, round: number) => Promise<number>,
    ): Promise<void> {
      const turnOf = (side: Side) => async (round: number) => {
        if (round === 0 && !warmsUp) return 0
        const ms = await measure(side, round)
        // The watch has the stack checked after a write, which must not slow OpenTofu down.
        if (side === ours) await sleep(300 + size / 2)
        return ms
      }
      const took = await inRounds(setting('ROUNDS', rounds), { tofu: turnOf(tofu), ours: turnOf(ours) })
      times.push([title, took.tofu.text, took.ours.text, atMost(took.ours.median / took.tofu.median, goal)])
    }

    await compare(`create ${size}`, creates, 1, async (side, round) => {
      await side.prepare?.(`size-${size}-${round}`)
      const creating = timedApply(rig, side, `size-${size}-${round}`, values, size)
      if (side === ours) peaks.push(await peakMbUntil(creating, worker))
      return creating
    })
    await compare(`change one of ${size}`, changes, changeGoal, (side, round) =>
      timedApply(rig, side, `size-${size}-1`, values.with(0, `round ${round}`), 1),
    )
    const peak = Math.max(...peaks)
    memory.push([`create ${size}`, peak.toFixed(0), verdict(`under ${MOST_MB}`, peak < MOST_MB)])
  }
  printTable(times)
  print('')
  printTable(memory)
}

async function peakMbUntil(work: Promise<unknown>, root: number): Promise<number> {
  const ended = work.then(() => true)
  let peak = 0
  do peak = Math.max(peak, await residentMb(root))
  while (!(await Promise.race([ended, sleep(SAMPLED_EVERY_MS, false)])))
  return peak
}
