// Many deployments that wait at once on one worker: its memory, its traffic to Nomad, and a small change beside them.
import { setTimeout as sleep } from 'node:timers/promises'
import { printTable } from '../cli/terminal.ts'
import { atMost, inLanes, inRounds, numbered, setting, timed, verdict } from './figures.ts'
import { residentMb } from './memory.ts'
import type { Rig } from './rig.ts'
import { stackhandSide } from './sides.ts'

const DEPLOYMENTS = setting('DEPLOYMENTS', 200)
const ROUNDS = setting('ROUNDS', 11)
const QUIET_MS = 10_000
const SAMPLED_EVERY_MS = 200

/** No node has room for it, so its deployment stays under way and costs the machine no task. */
const stuckJob = (id: string): string => `job "${id}" {
  update { progress_deadline = "1h" }
  group "main" {
    task "work" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      resources { memory = 9000000 }
    }
  }
}`

export async function benchWaiting(rig: Rig): Promise<void> {
  const { client, nomadRelay } = rig
  const worker = await rig.startWorker()
  const side = stackhandSide(rig)
  let changes = 0
  const change = (): Promise<number> => timed(() => side.apply('one-key', [String(changes++)]))
  const ids: string[] = []
  let peakMb = 0

  async function deploy(name: string): Promise<void> {
    const resources = { job: { type: 'nomad:Job', properties: { jobspec: stuckJob(name) } } }
    const { id } = await client.submit({ stack: name, resources })
    for (
      let record = await client.request(id);
      !record.waiting?.message.includes('cannot be placed');
      await sleep(250)
    ) {
      if (record.finishedAt) throw new Error(`${name} has ended: ${record.error?.message}`)
      record = await client.request(id)
    }
    ids.push(id)
  }

  async function measure(waiting: number) {
    const sampling = setInterval(async () => {
      const mb = await residentMb(worker)
      peakMb = Math.max(peakMb, mb)
    }, SAMPLED_EVERY_MS)
    await inLanes(numbered(waiting, 'stuck-').slice(ids.length), 16, deploy).finally(() => clearInterval(sampling))
    const { change: times } = await inRounds(ROUNDS, { change })
    const before = nomadRelay.traffic().calls
    await sleep(QUIET_MS)
    const { calls, connections } = nomadRelay.traffic()
    return { waiting, times, calls: calls - before, connections, mb: await residentMb(worker) }
  }

  await inLanes(numbered(10), 1, change)
  const [idle, few, many] = [await measure(0), await measure(Math.ceil(DEPLOYMENTS / 10)), await measure(DEPLOYMENTS)]
  const records = await Promise.all(ids.map((id) => client.request(id)))
  if (records.some(({ status }) => status !== 'running')) throw new Error('a deployment has stopped waiting')
  printTable([
    ['WAITING', 'ONE-KEY CHANGE, MS', 'RESIDENT MB', 'CALLS TO NOMAD IN 10 S', 'CONNECTIONS'],
    ...[idle, few, many].map((one) =>
      [one.waiting, one.times.text, one.mb.toFixed(0), one.calls, one.connections].map(String),
    ),
  ])
  printTable([
    ['GOAL', 'RESULT'],
    ['time of the change, against idle', atMost(many.times.median / idle.times.median, 2)],
    ['memory while they wait', `${many.mb.toFixed(0)} MB, ${verdict('under 500', many.mb < 500)}`],
    ['most memory seen while they began', `${peakMb.toFixed(0)} MB`],
    // Every 10 s one request is looked at in case an event was lost, which takes six calls.
    ['calls', verdict('no more than two looks', many.calls <= 12)],
  ])
}
