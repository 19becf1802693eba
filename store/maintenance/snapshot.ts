import type { Redis } from 'ioredis'
import { interruptRollout } from '../../core/lifecycle/rollout-record.ts'
import { isFinal, type RequestRecord } from '../../core/model/record.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { LINES_AT_ONCE } from '../audit-index.ts'
import { timeOfId } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { ownKeys, readKey } from '../redis/raw.ts'
import type { Store } from '../store.ts'
import { withChunks } from './chunk-rows.ts'

/** A Redis command that puts back some of what was read. */
export type Row = [
  command: 'SET' | 'HSET' | 'RPUSH' | 'ZADD' | 'HINCRBY' | 'PEXPIREAT',
  key: string,
  ...values: string[],
]

const BATCH = 500

// Keys: audit, auditDropped. Arguments: a position. Result: the first position from there that is kept, and its lines.
const NEXT_AUDIT_LINES = `
local dropped = tonumber(redis.call('GET', '${KEYS.auditDropped}')) or 0
local first = math.max(0, ARGV[1] - dropped)
return { dropped + first, redis.call('LRANGE', '${KEYS.audit}', first, first + ${LINES_AT_ONCE - 1}) }
`

/**
 * Reads what is worth keeping, beside running workers. Lines, leases and jobs are not: a request that was waiting then
 * must not run days later. Nor are claims, which the state has.
 */
export async function* snapshot(redis: Redis): AsyncGenerator<Row[]> {
  const savedChunks = new Set<string>()
  for (let after = '-inf'; ; ) {
    const flat = await redis.zrangebyscore(KEYS.requests, after, '+inf', 'WITHSCORES', 'LIMIT', 0, BATCH)
    if (flat.length === 0) break
    for (let at = 0; at < flat.length; at += 2) {
      const [id, place] = [String(flat[at]), String(flat[at + 1])]
      yield await withChunks(redis, id, savedChunks, () => requestRows(redis, id, place))
    }
    after = `(${flat.at(-1)}`
  }
  for (const id of await redis.zrange(KEYS.rollouts, 0, '-1')) yield await rolloutRows(redis, id)
  for (const expiring of [KEYS.idempotency, KEYS.seen, KEYS.syncTask, KEYS.receipts, KEYS.removed]) {
    for await (const key of ownKeys(redis, expiring(''))) {
      const [rows, ms] = await Promise.all([rowsOf(redis, key), redis.pttl(key)])
      if (ms > 0) yield [...rows, ['PEXPIREAT', key, String(Date.now() + ms)]]
    }
  }
  for await (const key of ownKeys(redis, KEYS.stack(''))) {
    const rows = await rowsOf(redis, key)
    if (rows.length > 0) yield [...rows, ['ZADD', KEYS.stacks, '0', key.slice(KEYS.stack('').length)]]
  }
  // Once each, since their references are counted.
  const revisions = new Set<string>()
  for await (const key of ownKeys(redis, KEYS.revisions(''))) revisions.add(key)
  for (const key of revisions) {
    yield await withChunks(redis, key.slice(KEYS.revisions('').length), savedChunks, () => rowsOf(redis, key))
  }
  for (const prefix of [KEYS.journal(''), KEYS.drift(''), KEYS.driftHistory('')]) {
    for await (const key of ownKeys(redis, prefix)) yield await rowsOf(redis, key)
  }
  for (const row of await rowsOf(redis, KEYS.drifted)) yield [row]
  yield* auditRows(redis)
  // Tokens come last, so that nobody can send a request while a restore is under way.
  for (const key of [KEYS.sequence, KEYS.leftBehind, KEYS.freezes, KEYS.repositories, KEYS.tokens]) {
    for (const row of await rowsOf(redis, key)) yield [row]
  }
}

async function requestRows(redis: Redis, id: string, place: string): Promise<Row[]> {
  const fields = await redis.hgetall(KEYS.request(id))
  if (!fields.stack) return []
  return [
    ['HSET', KEYS.request(id), ...Object.entries(fields).flat()],
    ['ZADD', KEYS.requests, place, id],
    ['ZADD', KEYS.requestsOf(fields.stack), place, id],
    ...usageRows(fields),
    ...expendableRows(id, fields),
    ...(await rowsOf(redis, KEYS.events(id))),
    ...(await deliveryRows(redis, fields.deliveries)),
  ]
}

async function rolloutRows(redis: Redis, id: string): Promise<Row[]> {
  const fields = await redis.hgetall(KEYS.rollout(id))
  if (!fields.state) return []
  return [
    ['HSET', KEYS.rollout(id), ...Object.entries(fields).flat()],
    ['ZADD', KEYS.rollouts, String(timeOfId(id)), id],
    ...usageRows(fields),
    ...(await deliveryRows(redis, fields.deliveries)),
  ]
}

function usageRows({ caller, bytes }: Record<string, string>): Row[] {
  return caller && bytes ? [['HINCRBY', KEYS.usage, caller, bytes]] : []
}

function expendableRows(id: string, { caller, expendableAt }: Record<string, string>): Row[] {
  return caller && expendableAt ? [['ZADD', KEYS.expendable(caller), expendableAt, id]] : []
}

async function deliveryRows(redis: Redis, ids: string | undefined): Promise<Row[]> {
  const rows: Row[] = []
  for (const delivery of ids?.split('\n') ?? []) {
    rows.push(...(await rowsOf(redis, KEYS.delivery(delivery))))
    const due = await redis.zscore(KEYS.outbox, delivery)
    if (due !== null) rows.push(['ZADD', KEYS.outbox, String(due), delivery])
  }
  return rows
}

/** A few lines at a time, by their positions, which pruning does not shift. */
async function* auditRows(redis: Redis): AsyncGenerator<Row[]> {
  for (let [position, saved] = [0, 0]; ; ) {
    const [first, lines] = (await redis.eval(NEXT_AUDIT_LINES, 0, position)) as [number, string[]]
    if (lines.length > 0) yield [['RPUSH', KEYS.audit, ...lines]]
    ;[position, saved] = [first + lines.length, saved + lines.length]
    if (lines.length === LINES_AT_ONCE) continue
    // Whatever was pruned before it could be read counts as dropped, so the later entries keep their positions.
    if (position > saved) yield [['SET', KEYS.auditDropped, String(position - saved)]]
    return
  }
}

async function rowsOf(redis: Redis, key: string): Promise<Row[]> {
  const { type, values } = await readKey(redis, key)
  const rows: Row[] = []
  for (let at = 0; at < values.length; at += BATCH) {
    const some = values.slice(at, at + BATCH)
    const texts = some.map(([, text]) => text)
    rows.push(type === 'hash' ? ['HSET', key, ...some.flat()] : [type === 'list' ? 'RPUSH' : 'SET', key, ...texts])
  }
  return rows
}

/** Fills an empty Redis, or one in which a restore was cut off. Gives the IDs of all that it had to fail. */
export async function restoreSnapshot(
  store: Store,
  keysInUse: string[],
  batches: AsyncIterable<Row[]>,
): Promise<string[]> {
  const { db, installation, requests, lifecycle } = store
  if (!(await installation.isEmpty()) && !(await installation.isRestoring())) {
    throw new StackhandError('conflict', 'this Redis holds tokens or requests already; restore into an empty one')
  }
  const [worker] = await store.fleet.alive()
  if (worker) throw new StackhandError('conflict', `the worker ${worker.name} is running; stop all workers first`)
  await installation.stamp(keysInUse, true)
  for await (const key of ownKeys(db.redis)) if (key !== KEYS.installation) await db.redis.del(key)

  const unfinished: RequestRecord[] = []
  for await (const rows of batches) {
    await Promise.all(rows.map(([command, ...args]) => db.redis.call(command, args)))
    const key = rows[0]?.[1] ?? ''
    const record = key.startsWith(KEYS.request('')) && (await requests.get(key.slice(KEYS.request('').length)))
    if (record && !isFinal(record.status)) unfinished.push(record)
  }
  const message = 'Redis was restored from a backup made before it ended; check the stack, and send it again if need be'
  for (const record of unfinished) await lifecycle.abandon(record, { code: 'interrupted', message, resource: null })
  const failed = unfinished.map(({ id }) => id)
  for (const id of await db.redis.zrange(KEYS.rollouts, 0, '-1')) {
    const loaded = await store.rollouts.load(id)
    if (!loaded || isFinal(loaded.rollout.status)) continue
    interruptRollout(loaded.rollout, { code: 'interrupted', message, resource: null })
    if (await store.rollouts.save(loaded)) failed.push(id)
  }
  await installation.stamp(keysInUse)
  return failed
}
