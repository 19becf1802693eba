// One small stack: a change, an apply with nothing to do, and a check.
import { printTable } from '../cli/terminal.ts'
import { atLeast, atMost, inRounds, setting, timed } from './figures.ts'
import type { Rig } from './rig.ts'
import { type Side, stackhandSide, stockSide, timedApply, tofuSide } from './sides.ts'

const ROUNDS = setting('ROUNDS', 11)
/** A worker lives long, so it is measured once Node has compiled its code. */
const WARM_UP = { changes: 20, others: 1000 }
const STACK = 'small'

const three = (value: string | number): string[] => Array(3).fill(`value ${value}`)

export async function benchChanges(rig: Rig): Promise<void> {
  await rig.startWorker()
  const [stock, tofu, ours] = [await stockSide(rig), tofuSide(rig), stackhandSide(rig)]
  for (let round = 0; round < WARM_UP.changes; round++) await ours.apply(STACK, three(`warm ${round}`))
  for (let round = 0; round < WARM_UP.others; round++)
    await ours.apply(STACK, three('first')).then(() => ours.check(STACK))
  await tofu.prepare?.(STACK)
  for (const side of [stock, tofu]) await side.apply(STACK, three('first'))

  const each = (measure: (side: Side, round: number) => Promise<number>) =>
    inRounds(
      ROUNDS,
      {
        stock: (round) => measure(stock, round),
        tofu: (round) => measure(tofu, round),
        ours: (round) => measure(ours, round),
      },
      1,
    )
  const change = await each((side, round) => timedApply(rig, side, STACK, three(round), 3))
  const { next } = await inRounds(ROUNDS, {
    next: (round) =>
      ours.apply(STACK, three(`before ${round}`)).then(() => timedApply(rig, ours, STACK, three(round), 3)),
  })
  const noOp = await each((side) => timedApply(rig, side, STACK, three(ROUNDS), 0))
  const check = await each((side) => timed(() => side.check(STACK)))

  const row = (title: string, { stock, tofu, ours }: typeof change, goal: number): string[] => {
    return [title, stock.text, tofu.text, ours.text, atLeast(stock.median / ours.median, goal)]
  }
  printTable([
    ['MEDIAN MS (RANGE)', 'STOCK AUTOMATION API', 'OPENTOFU', 'STACKHAND', 'AGAINST STOCK', 'AGAINST OPENTOFU'],
    [...row('three keys change', change, 6), atMost(change.ours.median / change.tofu.median, 0.35)],
    ['and again at once', '', '', next.text, '', (next.median / change.tofu.median).toFixed(2)],
    [...row('no-op apply', noOp, 40), atLeast(check.tofu.median / noOp.ours.median, 30)],
    [...row('check', check, 40), atLeast(check.tofu.median / check.ours.median, 30)],
  ])
}
