// How quickly an edit is reported in a large fleet, at rest and while all of it is checked, and what watching costs.
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Queue } from 'bullmq'
import { print, printTable } from '../cli/terminal.ts'
import { checkQueue } from '../store/redis/queue-names.ts'
import { Queues } from '../store/redis/queues.ts'
import { atLeast, inLanes, inRounds, numbered, type Spread, setting, spread, timed, verdict } from './figures.ts'
import { copyStack } from './fleet.ts'
import { residentMb } from './memory.ts'
import type { Rig } from './rig.ts'
import { keyResources, stackhandSide, tofuSide } from './sides.ts'

const COUNT = setting('STACKS', 10_000)
const STACKS = numbered(COUNT, 'fleet-')
const [EDITS, REFRESHES, CREATES, IDLE_SECONDS] = [21, 5, 11, 20]
const [BURST, BURST_GAP_MS] = [20, 40]
const [GOAL_MS, GOAL_MB, SAMPLE_MS] = [300, 500, 250]

const VALUES = ['declared', 'declared', 'declared']

export async function benchDrift(rig: Rig): Promise<void> {
  print(`Making ${COUNT} watched stacks of three keys`)
  await makeFleet(rig)
  const tofu = tofuSide(rig)
  await tofu.prepare?.('drift')
  await tofu.apply('drift', VALUES)
  const { theirs } = await inRounds(REFRESHES, { theirs: () => timed(() => tofu.check('drift')) })

  const checks = new Queues(rig.store.db, () => {}).named(checkQueue('sandbox'))
  const [worker, peakMb] = await startSampledWorker(rig)
  // A new leader may have missed events, so it checks every stack.
  const sweep = await whileAllAreChecked(rig, checks, () => untilSweepIsQueued(checks))
  const idle = await idleCost(rig, worker)
  const atRest = await editsByHand(rig)
  const burst = await alertsForBursts(rig)
  const scheduled = await whileAllAreChecked(rig, checks, async () => {
    // A check that falls due by itself meanwhile cannot be brought forward.
    await inLanes(await checks.getDelayed(), 16, (job) => job.promote().catch(() => {}))
  })
  const peak = await peakMb()
  const { created } = await inRounds(CREATES, {
    created: (round) => timed(() => stackhandSide(rig).apply(`new-${round}`, VALUES)),
  })

  const alert = (title: string, { median, text }: Spread): string[] => {
    return [`from an edit to its alert, ${title}`, `${text} ms`, verdict(`at most ${GOAL_MS}`, median <= GOAL_MS)]
  }
  const all = (title: string, ms: number): string[] => {
    return [title, `${(ms / 1000).toFixed(1)} s`, `against OpenTofu ${atLeast(theirs.median / (ms / COUNT), 40)}`]
  }
  printTable([
    [`DRIFT IN ${COUNT} STACKS`, 'MEDIAN (RANGE)', 'GOAL'],
    alert('at rest', atRest),
    alert('during a sweep', sweep.edits),
    alert('with every schedule due', scheduled.edits),
    [
      `alerts for bursts of edits to ${burst.stacks} stacks`,
      String(burst.alerts),
      verdict('one each', burst.alerts === burst.stacks),
    ],
    [
      'peak memory of the worker and its children',
      `${peak.toFixed(0)} MB`,
      verdict(`under ${GOAL_MB}`, peak < GOAL_MB),
    ],
    ['tofu plan -refresh-only, one stack', `${theirs.text} ms`],
    all('a sweep of all stacks', sweep.ms),
    all('the scheduled checks of all stacks', scheduled.ms),
    ['create one more stack', `${created.text} ms`],
    ...idle,
  ])
}

/** The worker that applies the first stack is stopped, so that the one which is measured starts with the whole fleet. */
async function makeFleet(rig: Rig): Promise<void> {
  const [model = '', ...copies] = STACKS
  const worker = await rig.startWorker()
  const resources = keyResources(`fleet/${model}`, VALUES)
  const { error } = await rig.client.run({ stack: model, resources, drift: {}, callback: { url: rig.receiver.url } })
  if (error) throw new Error(error.message)
  process.kill(worker)
  while ((await residentMb(worker)) > 0) await sleep(50)
  await copyStack(rig, model, copies)
}

/** Gives its process ID, and a call that ends the sampling and gives the most that its process tree has held. */
async function startSampledWorker(rig: Rig): Promise<[number, () => Promise<number>]> {
  const worker = await rig.startWorker()
  let [peak, isOver] = [0, false]
  const sampling = (async () => {
    for (; !isOver; await sleep(SAMPLE_MS, undefined, { ref: false })) {
      // The worker counts with the most that it has ever held, which covers its start and the time between samples.
      const status = readFileSync(`/proc/${worker}/status`, 'utf8')
      const megabytes = (field: string): number => Number(status.split(field)[1]?.split('kB')[0]) * 0.001024
      peak = Math.max(peak, (await residentMb(worker)) - megabytes('VmRSS:') + megabytes('VmHWM:'))
    }
  })()
  const stop = async (): Promise<void> => {
    isOver = true
    await sampling
  }
  rig.own({ stop })
  return [worker, () => stop().then(() => peak)]
}

/** Each feed adds its stacks once it is listening, so all are when the queue has stopped growing. */
async function untilSweepIsQueued(checks: Queue): Promise<void> {
  for (let [before, now] = [0, 0]; now >= before || before < COUNT / 10; await sleep(SAMPLE_MS))
    [before, now] = [now, await checks.getPrioritizedCount()]
}

/** Times the checks that `begin` sets off, and the edits that are made while they run. */
async function whileAllAreChecked(
  rig: Rig,
  checks: Queue,
  begin: () => Promise<void>,
): Promise<{ ms: number; edits: Spread }> {
  const { store, client } = rig
  const startedAt = new Date().toISOString()
  const times: number[] = []
  const ms = await timed(async () => {
    await begin()
    do times.push(await editByHand(rig))
    while (times.length < EDITS && (await checks.getPrioritizedCount()) > 0)
    while (await store.checks.isDue('sandbox')) await sleep(50)
  })
  const checked = (await client.stacks()).filter(
    ({ drift }) => drift.status === 'in_sync' && String(drift.checkedAt) > startedAt,
  )
  if (checked.length !== COUNT) throw new Error(`only ${checked.length} stacks were checked`)
  return { ms, edits: spread(times) }
}

async function editsByHand(rig: Rig): Promise<Spread> {
  const times: number[] = []
  while (times.length < EDITS) times.push(await editByHand(rig))
  return spread(times)
}

let edits = 0

/** Each edit is to another stack, from all over the fleet. */
async function editByHand(rig: Rig): Promise<number> {
  const stack = STACKS[(++edits * 3571) % COUNT] ?? ''
  const ms = await timed(() => Promise.all([rig.receiver.next('stack.drifted', stack), write(rig, stack, 'by hand')]))
  await undoEdit(rig, stack)
  return ms
}

/** Five stacks from all over the fleet are each edited again and again, at the same time. */
async function alertsForBursts(rig: Rig): Promise<{ stacks: number; alerts: number }> {
  const { receiver, store } = rig
  const startedAt = new Date().toISOString()
  const stacks = STACKS.filter((_, at) => (at + 1) % Math.ceil(COUNT / 5) === 0)
  const each = stacks.map(async (stack) => {
    const alert = receiver.next('stack.drifted', stack)
    for (const value of numbered(BURST)) await Promise.all([write(rig, stack, value), sleep(BURST_GAP_MS)])
    await alert
    await undoEdit(rig, stack)
    const record = await store.stacks.brief(stack)
    const history = record ? (await store.drift.history(record, { limit: BURST })).items : []
    return history.filter(({ at, status }) => status === 'drifted' && at > startedAt)
  })
  return { stacks: stacks.length, alerts: (await Promise.all(each)).flat().length }
}

function undoEdit(rig: Rig, stack: string): Promise<unknown> {
  return Promise.all([rig.receiver.next('stack.in_sync', stack), write(rig, stack, 'declared')])
}

function write({ consul }: Rig, stack: string, body: string): Promise<unknown> {
  return consul(`/v1/kv/fleet/${stack}/1`, { method: 'PUT', body })
}

/** With nothing to do but the hourly checks. */
async function idleCost({ store }: Rig, worker: number): Promise<string[][]> {
  const read = async (): Promise<number[]> => {
    const info = await store.db.redis.info()
    const stat = (name: string): number => Number(info.split(`\n${name}:`)[1]?.split('\r')[0])
    // In hundredths of a second, and so in per cent of one.
    const [user, system] = readFileSync(`/proc/${worker}/stat`, 'utf8').split(') ')[1]?.split(' ').slice(11) ?? []
    return [
      Number(user) + Number(system),
      (stat('used_cpu_user') + stat('used_cpu_sys')) * 100,
      (stat('total_net_input_bytes') + stat('total_net_output_bytes')) / 1000,
    ]
  }
  const before = await read()
  await sleep(IDLE_SECONDS * 1000)
  const [cpu, redisCpu, kB] = (await read()).map((now, at) => ((now - (before[at] ?? 0)) / IDLE_SECONDS).toFixed(1))
  return [
    ['at rest, the worker uses', `${cpu}% of a core`],
    ['at rest, Redis uses', `${redisCpu}% of a core, ${kB} kB/s`],
  ]
}
