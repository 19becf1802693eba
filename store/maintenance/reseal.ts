import { resealAudit } from '../audit.ts'
import { type Database, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { ownKeys, readKey } from '../redis/raw.ts'

// Replaces each value unless it has changed since it was read, in which case the current key has sealed it.
// Keys: the one given. Arguments: key, type, values as [place, before, after]. Result: none.
const REPLACE = script<false>(`
for _, one in ipairs(a.values) do
  local at, before, after = one[1], one[2], one[3]
  if a.type == 'string' and call('GET', a.key) == before then call('SET', a.key, after, 'KEEPTTL') end
  if a.type == 'hash' and call('HGET', a.key, at) == before then call('HSET', a.key, at, after) end
  if a.type == 'list' and call('LINDEX', a.key, at) == before then call('LSET', a.key, at, after) end
end
`)

/** Seals again, with the current key, whatever another key has sealed. Says how many values there were. */
export async function reseal(db: Database): Promise<number> {
  const { keyring, redis } = db
  const older = keyring.all.filter(({ id }) => id !== keyring.id)
  let count = await resealAudit(db)
  for await (const key of ownKeys(redis)) {
    if (key === KEYS.audit) continue
    const { type, values: all } = await readKey(redis, key)
    const values = all
      .filter(([, text]) => older.some((old) => old.hasSealed(text)))
      .map(([at, text]) => {
        const place = key === KEYS.tokens || key.startsWith(KEYS.request('')) ? `${key} ${at}` : key
        return [at, text, keyring.sealText(keyring.openText(text, place), place)]
      })
    if (values.length > 0) await db.run(REPLACE, { key, type, values })
    count += values.length
  }
  return count
}
