import { setTimeout as sleep } from 'node:timers/promises'
import { parseDuration } from '../../core/util/duration.ts'
import { hasCode, StackhandError } from '../../core/util/errors.ts'
import { withRetries } from '../../core/util/retry.ts'
import { type Call, Refusal } from '../../stacks/provider/api.ts'

const RETRY_PAUSES_MS = [100, 300, 900]
const LONGEST_RETRY_AFTER_MS = 10_000
/** How long a wait puts up with a target that does not answer, as during a leader election. */
const OUTAGE_MS = 30_000

/** Tries again, after growing pauses, for as long as `mayRepeat` allows it. */
export function retryCall<Result>(
  call: () => Promise<Result>,
  mayRepeat: (error: unknown) => boolean,
): Promise<Result> {
  return withRetries(RETRY_PAUSES_MS, call, (error, pause) => {
    const asked = (error instanceof Refusal && error.retryAfterMs) || 0
    return mayRepeat(error) && asked <= LONGEST_RETRY_AFTER_MS && Math.max(asked, pause * (0.75 + Math.random() / 2))
  })
}

/** A rate limit turns a call away before anything is done. */
export function wasTurnedAway(error: unknown): boolean {
  return error instanceof Refusal && error.status === 429 && error.code === 'target_unreachable'
}

/** A write that got no answer is never repeated, since the first may still be on its way. */
export function mayRepeatWrite({ repeatable = false }: Call, error: unknown): boolean {
  return wasTurnedAway(error) || (repeatable && error instanceof Refusal && error.code === 'target_unreachable')
}

/** Lets so many calls go in a second, and a twentieth of them at once, since timers are too coarse for less. */
export function pacer(
  callsPerSecond: number,
  clock = { now: () => performance.now(), sleep: (ms: number) => sleep(ms) },
): () => Promise<void> {
  let next = 0
  return async () => {
    const now = clock.now()
    const slot = Math.max(next, now - 50)
    next = slot + 1000 / callsPerSecond
    if (slot > now) await clock.sleep(slot - now)
  }
}

/** Polls until `probe` gives something, `signal` fires, or the time is up. */
export async function poll<Result>(
  probe: () => Promise<Result | undefined>,
  { what, limit, since = Date.now(), signal }: { what: string; limit: string; since?: number; signal: AbortSignal },
): Promise<Result> {
  let answeredAt = Date.now()
  for (let pause = 20; ; pause = Math.min(pause * 1.5, 500)) {
    signal.throwIfAborted()
    try {
      const result = await probe()
      if (result !== undefined) return result
      answeredAt = Date.now()
    } catch (error) {
      if (!hasCode(error, 'target_unreachable') || Date.now() - answeredAt > OUTAGE_MS) throw error
    }
    if (Date.now() >= since + parseDuration(limit)) {
      throw new StackhandError('timed_out', `gave up after ${limit} waiting for ${what}`)
    }
    await sleep(pause)
  }
}
