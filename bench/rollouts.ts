// One change over a fleet: how long its plan takes, and its throughput beside that of separate requests.
import { printTable } from '../cli/terminal.ts'
import type { RolloutRecord } from '../core/model/rollout.ts'
import { atLeast, inLanes, inRounds, numbered, setting, spread, timed, verdict } from './figures.ts'
import { copyStack } from './fleet.ts'
import { FLEET_TEMPLATE, type Rig } from './rig.ts'

const STACKS = numbered(setting('STACKS', 1000), 'fleet-')
/** Each apply takes the engine, so the rounds that compare them use only some of the stacks. */
const APPLIED = Math.min(setting('APPLIED', 80), STACKS.length)
const ROUNDS = setting('ROUNDS', 3)
const PLANS = 3
const PLAN_GOAL_S = 15

export async function benchRollouts(rig: Rig): Promise<void> {
  const { client } = rig
  await rig.startWorker()
  const stacks = STACKS.map((name, at) => (at < APPLIED ? `${name}.applied` : name))
  const applied = stacks.slice(0, APPLIED)
  const [model = ''] = stacks
  succeeded(await client.run({ stack: model, template: FLEET_TEMPLATE }))
  await copyStack(rig, model, stacks.slice(1))

  const planTimes = []
  for (const share of numbered(PLANS, 'planned ')) {
    const plan = async (): Promise<void> => {
      const { groups } = succeeded(
        await client.runRollout({ template: FLEET_TEMPLATE, set: { share }, action: 'plan' }),
      )
      const ops = groups.flatMap(({ changes }) => changes.map(({ op }) => op))
      if (groups.length !== 1 || ops.join() !== 'update') throw new Error('the plan is not one update for all')
    }
    planTimes.push((await timed(plan)) / 1000)
  }

  /** Gives the changes a minute, once Consul has been seen to have them all. `change` says how long it took. */
  async function rate(share: string, change: (set: { share: string }) => Promise<number>): Promise<number> {
    const ms = await change({ share })
    const keys = await rig.consul<{ Value: string }[]>('/v1/kv/fleet/?recurse')
    const written = keys.filter(({ Value }) => Buffer.from(Value, 'base64').toString() === share).length
    if (written !== APPLIED) throw new Error(`${written} of ${APPLIED} stacks were changed`)
    return (APPLIED * 60_000) / ms
  }
  const separately = (set: object): Promise<number> =>
    timed(() => inLanes(applied, APPLIED, async (stack) => succeeded(await client.run({ stack, set }))))
  /** From its first wave to its end, since its plan is timed above. */
  async function together(set: { share: string }): Promise<number> {
    const { stacks: members, finishedAt } = succeeded(await client.runRollout({ stacks: '*.applied', set }))
    const first = await client.request(members[0]?.request ?? '')
    return Date.parse(finishedAt ?? '') - Date.parse(first.createdAt)
  }
  const rates = await inRounds(ROUNDS, {
    separate: (round) => rate(`separate ${round}`, separately),
    rollout: (round) => rate(`rollout ${round}`, together),
  })

  const planned = spread(planTimes, 1)
  const goal = verdict(`under ${PLAN_GOAL_S} s for 1,000`, planned.median < (PLAN_GOAL_S * stacks.length) / 1000)
  printTable([
    ['ROLLOUT', 'MEDIAN (RANGE)', 'GOAL'],
    [`seconds to plan ${stacks.length} stacks`, planned.text, goal],
    [`changes a minute by ${APPLIED} separate requests`, rates.separate.text, ''],
    [
      'by one rollout, from its first wave',
      rates.rollout.text,
      atLeast(rates.rollout.median / rates.separate.median, 1),
    ],
  ])
}

function succeeded<Result extends Pick<RolloutRecord, 'status' | 'error'>>(result: Result): Result {
  if (result.status !== 'succeeded') throw new Error(result.error?.message ?? result.status)
  return result
}
