import type { Redis } from 'ioredis'
import { PREFIX } from './keys.ts'
import { QUEUE_PREFIX } from './queues.ts'

/** Our keys that start with `prefix`, apart from BullMQ's. One may come twice. */
export async function* ownKeys(redis: Redis, prefix = `${PREFIX}:`): AsyncGenerator<string> {
  for await (const keys of redis.scanStream({ match: `${prefix}*`, count: 1000 })) {
    yield* (keys as string[]).filter((key) => !key.startsWith(QUEUE_PREFIX))
  }
}

/** The content of a key as pairs of field or index and text. Indexes, which are sets, come without any. */
export async function readKey(redis: Redis, key: string): Promise<{ type: string; values: [string, string][] }> {
  const type = await redis.type(key)
  if (type === 'hash') return { type, values: Object.entries(await redis.hgetall(key)) }
  if (type === 'list') return { type, values: Object.entries(await redis.lrange(key, 0, -1)) }
  const text = type === 'string' ? await redis.get(key) : null
  return { type, values: text === null ? [] : [['', text]] }
}
