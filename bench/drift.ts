// How quickly drift is found in a fleet, beside `tofu plan -refresh-only` on the keys of one of its stacks.
import { setTimeout as sleep } from 'node:timers/promises'
import { checkEach } from '../cli/check-all.ts'
import { print, printTable } from '../cli/terminal.ts'
import { atLeast, inLanes, inRounds, numbered, type Spread, setting, timed, verdict } from './figures.ts'
import type { Rig } from './rig.ts'
import { keyResources, tofuSide } from './sides.ts'

const COUNT = setting('STACKS', 1000)
const STACKS = numbered(COUNT, 'fleet-')
const [SWEEPS, EDITS, REFRESHES] = [5, 21, 11]

const VALUES = ['declared', 'declared', 'declared']

export async function benchDrift(rig: Rig): Promise<void> {
  print(`Making ${COUNT} watched stacks of three keys, which takes some minutes`)
  await rig.startWorker()
  await makeFleet(rig)
  const tofu = tofuSide(rig)
  await tofu.prepare?.('drift')
  await tofu.apply('drift', VALUES)
  await untilQuiet(rig)
  const { theirs } = await inRounds(REFRESHES, { theirs: () => timed(() => tofu.check('drift')) })
  const { sweep, bulk } = await inRounds(SWEEPS, {
    sweep: () => sweepOnce(rig),
    bulk: () => timed(() => checkThroughApi(rig)),
  })
  const { noticed } = await inRounds(EDITS, { noticed: (round) => editByHand(rig, STACKS[(round * 47) % COUNT] ?? '') })

  const perStack = (title: string, { median, text }: Spread): string[] => {
    return [title, text, (median / COUNT).toFixed(1), atLeast(theirs.median / (median / COUNT), 40)]
  }
  printTable([
    ['DRIFT', 'MEDIAN MS (RANGE)', 'PER STACK', 'AGAINST OPENTOFU', 'GOAL'],
    ['tofu plan -refresh-only, one stack', theirs.text, theirs.median.toFixed(0)],
    [...perStack(`a sweep of ${COUNT} stacks`, sweep), verdict('10 s for 1,000', sweep.median <= COUNT * 10)],
    perStack(`${COUNT} checks through the API`, bulk),
    ['from an edit to its callback', noticed.text, '', '', verdict('under 1 s', noticed.median < 1000)],
  ])
}

function makeFleet({ client, receiver }: Rig): Promise<void> {
  return inLanes(STACKS, 4, async (stack) => {
    const resources = keyResources(`fleet/${stack}`, VALUES)
    const { error } = await client.run({ stack, resources, drift: {}, callback: { url: receiver.url } })
    if (error) throw new Error(error.message)
  })
}

async function untilQuiet({ store }: Rig): Promise<void> {
  while (await store.checks.isDue('sandbox')) await sleep(10)
}

/** What a worker does when a feed has had a gap. A schedule makes the same jobs. */
async function sweepOnce(rig: Rig): Promise<number> {
  const startedAt = new Date().toISOString()
  const ms = await timed(() => rig.store.checks.add('sandbox', STACKS, 'sweep').then(() => untilQuiet(rig)))
  const checked = (await rig.client.stacks()).filter(
    ({ drift }) => drift.status === 'in_sync' && String(drift.checkedAt) > startedAt,
  )
  if (checked.length !== COUNT) throw new Error(`the sweep checked ${checked.length} stacks`)
  return ms
}

function checkThroughApi({ client }: Rig): Promise<void> {
  return checkEach(client, STACKS, { action: 'check' }, ({ stack, status }) => {
    if (status !== 'in_sync') throw new Error(`${stack} is ${status}`)
  })
}

async function editByHand({ consul, receiver }: Rig, stack: string): Promise<number> {
  const write = (body: string, answer: string): Promise<unknown> =>
    Promise.all([receiver.next(answer, stack), consul(`/v1/kv/fleet/${stack}/1`, { method: 'PUT', body })])
  const ms = await timed(() => write('by hand', 'stack.drifted'))
  await write('declared', 'stack.in_sync')
  return ms
}
