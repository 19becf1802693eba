import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../client/client.ts'
import type { RequestRecord } from '../core/model/record.ts'
import { hasCode } from '../core/util/errors.ts'

const AT_ONCE = 16

export async function forEachConcurrently<Item>(items: Item[], action: (item: Item) => Promise<void>): Promise<void> {
  const waiting = items.values()
  const lane = async (): Promise<void> => {
    for (const item of waiting) await action(item)
  }
  await Promise.all(Array.from({ length: AT_ONCE }, lane))
}

/** Runs a request, and waits whenever the API asks for that. */
export async function runWithBackoff(client: Client, request: object): Promise<RequestRecord> {
  for (;;) {
    try {
      return await client.run(request)
    } catch (error) {
      if (!hasCode(error, 'rate_limited', 'queue_full')) throw error
      await sleep((error.retryAfter ?? 1) * 1000)
    }
  }
}
