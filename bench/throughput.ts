// Many changes across many stacks, beside the stock Automation API at whichever concurrency suits it best.
import { print, printTable } from '../cli/terminal.ts'
import { atLeast, inLanes, inRounds, numbered, setting, timed } from './figures.ts'
import type { Rig } from './rig.ts'
import { type Side, stackhandSide, stockSide, timedApply } from './sides.ts'

const STACKS = numbered(setting('STACKS', 50), 'many-')
const ROUNDS = setting('ROUNDS', 4)
const CONCURRENCIES = [1, 2, 4, 8]
const TRIED_ON = 16

export async function benchThroughput(rig: Rig): Promise<void> {
  await rig.startWorker()
  const [stock, ours] = [await stockSide(rig), stackhandSide(rig)]
  /** Gives the changes a minute. */
  async function rate(side: Side, stacks: string[], lanes: number, value: string): Promise<number> {
    const change = (stack: string): Promise<number> => timedApply(rig, side, stack, [value, value, value], 3)
    return (stacks.length * 60_000) / (await timed(() => inLanes(stacks, lanes, change)))
  }
  const few = STACKS.slice(0, TRIED_ON)
  await rate(stock, few, 2, 'first')
  const tried = []
  for (const lanes of CONCURRENCIES) tried.push({ lanes, rate: await rate(stock, few, lanes, `try ${lanes}`) })
  print(
    `The stock API's changes a minute: ${tried.map((one) => `${one.rate.toFixed(0)} with ${one.lanes} at once`).join(', ')}`,
  )
  const { lanes } = tried.reduce((best, one) => (one.rate > best.rate ? one : best))

  const rates = await inRounds(ROUNDS, {
    stock: (round) => rate(stock, STACKS, lanes, `round ${round}`),
    ours: (round) => rate(ours, STACKS, STACKS.length, `round ${round}`),
  })
  printTable([
    ['CHANGES A MINUTE', `STOCK, ${lanes} AT ONCE`, 'STACKHAND', 'AGAINST STOCK'],
    [
      `${ROUNDS * STACKS.length} across ${STACKS.length} stacks`,
      rates.stock.text,
      rates.ours.text,
      atLeast(rates.ours.median / rates.stock.median, 4),
    ],
  ])
}
