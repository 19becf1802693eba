import { cpus } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'

export interface Spread {
  median: number
  /** Such as `25 (18 to 46)`. */
  text: string
}

export const setting = (name: string, usual: number): number => Number(process.env[name] ?? usual)

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now()
  await work()
  return performance.now() - started
}

export function spread(values: number[], digits = 0): Spread {
  const sorted = values.toSorted((a, b) => a - b)
  const median = sorted[Math.floor(sorted.length / 2)] ?? Number.NaN
  const [middle, least, most] = [median, sorted[0], sorted.at(-1)].map((value) => value?.toFixed(digits))
  return { median, text: `${middle} (${least} to ${most})` }
}

const QUIET = { lookMs: 50, looks: 60, busyMs: 10 }

/** A worker starts its next engine after a change, which must not slow down the peer that opens the next round. */
export async function untilMachineIsQuiet(): Promise<void> {
  const busyMs = (): number => cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0)
  for (let look = 0; look < QUIET.looks; look++) {
    const before = busyMs()
    await sleep(QUIET.lookMs)
    if (busyMs() - before <= QUIET.busyMs) return
  }
}

/** Takes the measures in turn, so that a slow spell of the machine hits them all. Round 0 only warms up. */
export async function inRounds<Name extends string>(
  rounds: number,
  measures: Record<Name, (round: number) => Promise<number>>,
  digits = 0,
): Promise<Record<Name, Spread>> {
  const all = Object.entries<(round: number) => Promise<number>>(measures).map(([name, measure]) => {
    return { name, measure, values: [] as number[] }
  })
  for (let round = 0; round <= rounds; round++) {
    await untilMachineIsQuiet()
    for (const { measure, values } of all) values.push(await measure(round))
  }
  return Object.fromEntries(all.map(({ name, values }) => [name, spread(values.slice(1), digits)])) as Record<
    Name,
    Spread
  >
}

/** Works through the items, so many at a time. */
export async function inLanes<Item>(
  items: Item[],
  lanes: number,
  work: (item: Item) => Promise<unknown>,
): Promise<void> {
  const waiting = items.values()
  const lane = async (): Promise<void> => {
    for (const item of waiting) await work(item)
  }
  await Promise.all(Array.from({ length: lanes }, lane))
}

export const numbered = (count: number, stem = ''): string[] => Array.from({ length: count }, (_, at) => stem + at)

/** A goal that is missed fails the command. */
export function verdict(goal: string, isMet: boolean): string {
  if (!isMet) process.exitCode = 1
  return `${goal}: ${isMet ? 'met' : 'MISSED'}`
}

export function atLeast(ratio: number, goal: number): string {
  return `${ratio.toFixed(ratio < 1 ? 2 : 1)}x, ${verdict(`at least ${goal}`, ratio >= goal)}`
}

export function atMost(share: number, goal: number): string {
  return `${share.toFixed(2)}, ${verdict(`at most ${goal}`, share <= goal)}`
}
