import type { Redis } from 'ioredis'
import { sameJson, unique } from '../../core/util/json.ts'
import type { Note } from '../chunks/chunks.ts'
import { CHUNK_OVERHEAD } from '../chunks/usage.ts'
import { readVersioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import type { Row } from './snapshot.ts'

/**
 * A holder's own rows, and those of its references and of the chunks that are not `saved` yet. The counts are made anew
 * from these, so they are right for whatever a backup has caught.
 */
export async function withChunks(
  redis: Redis,
  holder: string,
  saved: Set<string>,
  readOwn: () => Promise<Row[]>,
): Promise<Row[]> {
  const key = KEYS.references(holder)
  const [references, own] = await Promise.all([redis.hgetall(key), readOwn()])
  const notes = Object.values(references).map((note) => readVersioned<Note>(note, key))
  const ids = unique(notes.flatMap(({ chunks }) => chunks)).filter((id) => !saved.has(id))
  const texts = ids.length > 0 ? await redis.mget(ids.map(KEYS.chunk)) : []
  // A worker may have replaced a value, and freed its chunks, between these reads.
  if (!sameJson(references, await redis.hgetall(key))) return withChunks(redis, holder, saved, readOwn)
  if (own.length === 0 || notes.length === 0) return own

  const unsaved = new Map(ids.map((id, at) => [id, texts[at]]))
  const rows: Row[] = [...own, ['HSET', key, ...Object.entries(references).flat()]]
  for (const { caller, bytes, chunks } of notes) {
    let added = bytes
    for (const id of chunks) {
      rows.push(['HINCRBY', KEYS.chunkCounts, id, '1'])
      const text = !saved.has(id) && unsaved.get(id)
      if (!text) continue
      saved.add(id)
      rows.push(['SET', KEYS.chunk(id), text])
      added += text.length + CHUNK_OVERHEAD
    }
    if (added > 0) rows.push(['HINCRBY', KEYS.usage, caller, String(added)])
  }
  return rows
}
