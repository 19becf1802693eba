// How quickly drift is found in a fleet, beside `tofu plan -refresh-only` on the keys of one of its stacks.
import { setTimeout as sleep } from 'node:timers/promises'
import { checkEach } from '../cli/check-all.ts'
import { print, printTable } from '../cli/terminal.ts'
import { spread, timed, verdict } from './figures.ts'
import { keyResources, type Rig } from './rig.ts'
import { startTofu } from './tofu.ts'

const COUNT = Number(process.env.STACKS ?? 1000)
const STACKS = Array.from({ length: COUNT }, (_, at) => `fleet-${at}`)
const [SWEEPS, EDITS, REFRESHES] = [5, 21, 11]

const keysOf = (stack: string): Record<string, string> =>
  Object.fromEntries(['a', 'b', 'c'].map((key) => [`fleet/${stack}/${key}`, 'declared']))

export async function benchDrift(rig: Rig): Promise<void> {
  print(`Making ${COUNT} watched stacks of three keys, which takes some minutes`)
  await makeFleet(rig)
  const tofu = await startTofu(rig.sandbox, 'drift')
  tofu.declare(keysOf('fleet-0'))
  await tofu.run('apply', '-auto-approve')
  await untilQuiet(rig)
  const theirs = spread(
    await rounds(REFRESHES, () => timed(() => tofu.run('plan', '-refresh-only', '-detailed-exitcode'))),
  )
  const sweep = spread(await rounds(SWEEPS, () => sweepOnce(rig)))
  const bulk = spread(await rounds(SWEEPS, () => timed(() => checkThroughApi(rig))))
  const noticed = spread(await rounds(EDITS, (round) => editByHand(rig, STACKS[(round * 47) % COUNT] ?? '')))

  const perStack = (title: string, { median, text }: typeof sweep): string[] => {
    const ratio = theirs.median / (median / COUNT)
    return [title, text, (median / COUNT).toFixed(1), `${ratio.toFixed(0)}x`, verdict('40x', ratio >= 40)]
  }
  printTable([
    ['DRIFT', 'MEDIAN MS (RANGE)', 'PER STACK', 'FASTER', 'GOALS', ''],
    ['tofu plan -refresh-only, one stack', theirs.text, theirs.median.toFixed(0), '', ''],
    [...perStack(`a sweep of ${COUNT} stacks`, sweep), verdict('10 s for 1,000', sweep.median <= COUNT * 10)],
    perStack(`${COUNT} checks through the API`, bulk),
    ['from an edit to its callback', noticed.text, '', '', verdict('under 1 s', noticed.median < 1000)],
  ])
}

/** After one to warm up. */
async function rounds(count: number, measure: (round: number) => Promise<number>): Promise<number[]> {
  const times = []
  for (let round = 0; round <= count; round++) times.push(await measure(round))
  return times.slice(1)
}

async function makeFleet({ client, receiver }: Rig): Promise<void> {
  const waiting = STACKS.values()
  const lane = async (): Promise<void> => {
    for (const stack of waiting) {
      const { error } = await client.run({
        stack,
        resources: keyResources(keysOf(stack)),
        drift: {},
        callback: { url: receiver.url },
      })
      if (error) throw new Error(error.message)
    }
  }
  await Promise.all([lane(), lane()])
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
    Promise.all([receiver.next(answer, stack), consul(`/v1/kv/fleet/${stack}/b`, { method: 'PUT', body })])
  const ms = await timed(() => write('by hand', 'stack.drifted'))
  await write('declared', 'stack.in_sync')
  return ms
}
