import type { Redis } from 'ioredis'
import { PREFIX } from './keys.ts'
import { QUEUE_PREFIX } from './queue-names.ts'

const FIELDS_AT_ONCE = 500

/** Our keys that start with `prefix`, apart from BullMQ's. One may come twice. */
export async function* ownKeys(redis: Redis, prefix = `${PREFIX}:`): AsyncGenerator<string> {
  for await (const keys of redis.scanStream({ match: `${prefix}*`, count: 1000 })) {
    yield* (keys as string[]).filter((key) => !key.startsWith(QUEUE_PREFIX))
  }
}

/** The content of a key as pairs of field or index and text. Indexes, which are sets, come without any. */
export async function readKey(redis: Redis, key: string): Promise<{ type: string; values: [string, string][] }> {
  const type = await redis.type(key)
  if (type === 'hash') return { type, values: await readHash(redis, key) }
  if (type === 'list') return { type, values: Object.entries(await redis.lrange(key, 0, -1)) }
  const text = type === 'string' ? await redis.get(key) : null
  return { type, values: text === null ? [] : [['', text]] }
}

/** A long hash is read in steps, so that it does not hold Redis up. */
async function readHash(redis: Redis, key: string): Promise<[string, string][]> {
  if ((await redis.hlen(key)) <= FIELDS_AT_ONCE) return Object.entries(await redis.hgetall(key))
  const fields = new Map<string, string>()
  for await (const flat of redis.hscanStream(key, { count: FIELDS_AT_ONCE })) {
    for (let at = 0; at < flat.length; at += 2) fields.set(flat[at], flat[at + 1])
  }
  return [...fields]
}
