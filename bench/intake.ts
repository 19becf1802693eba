// How many requests `serve` accepts a second, with no worker, beside a handler that only queues them.
import { join } from 'node:path'
import { Pool } from 'undici'
import { printTable } from '../cli/terminal.ts'
import { atLeast, inLanes, inRounds, numbered, setting, timed } from './figures.ts'
import type { Rig } from './rig.ts'
import { keyResources } from './sides.ts'

const ROUNDS = setting('ROUNDS', 5)
const STORED = setting('STORED', 100_000)
const [EACH_ROUND, CONNECTIONS] = [2000, 32]
const GOAL = 0.4
/** What two runs of the same thing differ by. */
const NOISE = 0.9

export async function benchIntake(rig: Rig): Promise<void> {
  const bare = await rig.startNode<{ url: string }>(
    'bare',
    [join(import.meta.dirname, 'bare-intake.ts'), rig.redisUrl],
    'listening',
  )
  let sent = 0
  /** Each is for a stack of its own, so that each makes a job. */
  async function rate(url: string, count = EACH_ROUND): Promise<number> {
    const pool = new Pool(url, { connections: CONNECTIONS })
    const headers = { authorization: `Bearer ${rig.token}`, 'content-type': 'application/json' }
    const post = async (): Promise<void> => {
      const stack = `intake-${sent++}`
      const body = JSON.stringify({ stack, resources: keyResources(stack, ['a', 'b', 'c']) })
      const answer = await pool.request({ method: 'POST', path: '/v1/requests', headers, body })
      const text = await answer.body.text()
      if (answer.statusCode !== 202) throw new Error(text)
    }
    const ms = await timed(() => inLanes(numbered(count), CONNECTIONS, post))
    await pool.close()
    return (count * 1000) / ms
  }
  const both = () => inRounds(ROUNDS, { bare: () => rate(bare.url), ours: () => rate(rig.url) })
  for (const url of [bare.url, rig.url]) await rate(url)
  const few = await both()
  await rate(rig.url, STORED)
  const many = await both()
  printTable([
    ['REQUESTS A SECOND', 'HONO AND QUEUE.ADD', 'STACKHAND', 'AGAINST THAT', 'AGAINST FEW STORED'],
    ['few stored', few.bare.text, few.ours.text, atLeast(few.ours.median / few.bare.median, GOAL), ''],
    [
      `${STORED} more stored`,
      many.bare.text,
      many.ours.text,
      atLeast(many.ours.median / many.bare.median, GOAL),
      atLeast(many.ours.median / few.ours.median, NOISE),
    ],
  ])
}
