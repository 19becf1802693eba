export interface Spread {
  median: number
  /** Such as `25 (18 to 46)`. */
  text: string
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now()
  await work()
  return performance.now() - started
}

export function spread(values: number[] = [], digits = 0): Spread {
  const sorted = values.toSorted((a, b) => a - b)
  const median = sorted[Math.floor(sorted.length / 2)] ?? Number.NaN
  const [middle, least, most] = [median, sorted[0], sorted.at(-1)].map((value) => value?.toFixed(digits))
  return { median, text: `${middle} (${least} to ${most})` }
}

/** A goal that is missed fails the command. */
export function verdict(goal: string, isMet: boolean): string {
  if (!isMet) process.exitCode = 1
  return `${goal}: ${isMet ? 'met' : 'MISSED'}`
}
