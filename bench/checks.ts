// Checks that are sent through the API all at once, beside `tofu plan -refresh-only` on the keys of one stack.
import { printTable } from '../cli/terminal.ts'
import { atLeast, inLanes, inRounds, numbered, setting, timed } from './figures.ts'
import type { Rig } from './rig.ts'
import { runToCallback, stackhandSide, timedApply, tofuSide } from './sides.ts'

const ROUNDS = setting('ROUNDS', 11)
const STACKS = numbered(setting('STACKS', 50), 'checked-')
/** A worker lives long, so it is measured once Node has compiled its code. */
const WARM_UP_ROUNDS = 20
const VALUES = ['declared', 'declared', 'declared']

export async function benchChecks(rig: Rig): Promise<void> {
  await rig.startWorker()
  const [ours, tofu] = [stackhandSide(rig), tofuSide(rig)]
  await inLanes(STACKS, 2, (stack) => timedApply(rig, ours, stack, VALUES, VALUES.length))
  await tofu.prepare?.('checked')
  await tofu.apply('checked', VALUES)
  for (let round = 0; round < WARM_UP_ROUNDS; round++) await checkAll(rig, round)
  const { theirs, all } = await inRounds(ROUNDS, {
    theirs: () => timed(() => tofu.check('checked')),
    all: (round) => checkAll(rig, round),
  })
  const perStack = all.median / STACKS.length
  printTable([
    ['CHECKS', 'MEDIAN MS (RANGE)', 'PER STACK', 'AGAINST OPENTOFU'],
    ['tofu plan -refresh-only, one stack', theirs.text, theirs.median.toFixed(0)],
    [`${STACKS.length} at once through the API`, all.text, perStack.toFixed(1), atLeast(theirs.median / perStack, 50)],
  ])
}

/** Gives the ms from the first POST to the last callback. One stack has a key edited by hand, and only it may differ. */
async function checkAll(rig: Rig, round: number): Promise<number> {
  const edited = STACKS[round % STACKS.length]
  const write = (body: string): Promise<unknown> => rig.consul(`/v1/kv/stackhand/${edited}/1`, { method: 'PUT', body })
  async function check(stack: string): Promise<void> {
    const changes = await runToCallback(rig, { stack, action: 'check' })
    if (changes !== (stack === edited ? 1 : 0)) throw new Error(`the check of ${stack} found ${changes} changes`)
  }
  await write('by hand')
  const ms = await timed(() => Promise.all(STACKS.map(check)))
  await write('declared')
  return ms
}
