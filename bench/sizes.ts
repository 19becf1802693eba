// Large stacks, beside OpenTofu: making them, and changing one resource.
import { printTable } from '../cli/terminal.ts'
import { atMost, inRounds, numbered, setting } from './figures.ts'
import type { Rig } from './rig.ts'
import { type Side, stackhandSide, timedApply, tofuSide } from './sides.ts'

const SIZES = (process.env.SIZES ?? '100,1000').split(',').map(Number)
const ROUNDS = setting('ROUNDS', 5)

export async function benchSizes(rig: Rig): Promise<void> {
  await rig.startWorker()
  const [tofu, ours] = [tofuSide(rig), stackhandSide(rig)]
  const rows = [['MEDIAN MS (RANGE)', 'OPENTOFU', 'STACKHAND', 'SHARE']]
  async function compare(
    title: string,
    goal: number,
    measure: (side: Side, round: number) => Promise<number>,
  ): Promise<void> {
    const times = await inRounds(ROUNDS, {
      tofu: (round) => measure(tofu, round),
      ours: (round) => measure(ours, round),
    })
    rows.push([title, times.tofu.text, times.ours.text, atMost(times.ours.median / times.tofu.median, goal)])
  }
  for (const size of SIZES) {
    const values = numbered(size, 'value ')
    await compare(`create ${size}`, 1, async (side, round) => {
      await side.prepare?.(`size-${size}-${round}`)
      return timedApply(rig, side, `size-${size}-${round}`, values, size)
    })
    await compare(`change one of ${size}`, 0.5, (side, round) =>
      timedApply(rig, side, `size-${size}-0`, values.with(0, `round ${round}`), 1),
    )
  }
  printTable(rows)
}
