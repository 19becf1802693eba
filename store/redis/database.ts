import { createHash } from 'node:crypto'
import type { Redis } from 'ioredis'
import type { Keyring } from '../../core/crypto/keyring.ts'
import { pooledRandomBytes } from '../../core/crypto/random.ts'
import { messageOf, StackhandError } from '../../core/util/errors.ts'
import { wellFormedJson } from '../../core/util/json.ts'
import { isOutage } from './connection.ts'
import { FORMAT, READABLE_FORMATS } from './keys.ts'
import { luaSource } from './lua.ts'

/** The right to change one stack. A later holder always has a higher fence. */
export interface Lease {
  stack: string
  fence: number
}

/** A Lua script. It gets its arguments as the JSON object `a`, names its keys with `key` (KEYS), and returns JSON. */
export interface Script<Reply> {
  source: string
  sha: string
  reply?: Reply
}

export function script<Reply>(body: string): Script<Reply> {
  const source = luaSource(body)
  return { source, sha: createHash('sha1').update(source).digest('hex') }
}

/** A script that does nothing unless `a.lease` is still held; otherwise `Database.run` throws `lease_lost`. */
export function fencedScript<Reply>(body: string): Script<Reply> {
  return script(`if not holds(a.lease) then return 'lease_lost' end\n${body}`)
}

export function leaseLost(): StackhandError {
  return new StackhandError('lease_lost', 'this worker no longer holds the stack')
}

export function redisUnavailable(error: unknown): StackhandError {
  return new StackhandError('unavailable', `Redis is ${/\bOOM\b/.test(messageOf(error)) ? 'full' : 'not available'}`)
}

/** Sorts by time of making, and holds nothing that a URL, a file name or a BullMQ job ID minds. */
export function newId(kind: string): string {
  return `${kind}_${Date.now().toString(36)}${pooledRandomBytes(8).toString('hex')}`
}

export function timeOfId(id: string): number {
  return Number.parseInt(id.slice(id.indexOf('_') + 1, -16), 36)
}

/** Redis, together with the key for what is kept in it. */
export class Database {
  readonly redis: Redis
  readonly keyring: Keyring

  constructor(redis: Redis, keyring: Keyring) {
    this.redis = redis
    this.keyring = keyring
  }

  /** The script finds `texts` from `ARGV[2]` on. They are for what it only stores, and are spared the way through JSON. */
  async run<Reply>({ source, sha }: Script<Reply>, args: object, texts: string[] = []): Promise<Reply> {
    // Lua refuses half a surrogate pair.
    const json = wellFormedJson(args)
    const text = await this.redis
      .evalsha(sha, 0, json, ...texts)
      .catch((error) =>
        messageOf(error).startsWith('NOSCRIPT') ? this.redis.eval(source, 0, json, ...texts) : Promise.reject(error),
      )
      .catch((error) => Promise.reject(isOutage(error) ? redisUnavailable(error) : error))
    const reply = JSON.parse(String(text))
    if (reply === 'lease_lost') throw leaseLost()
    return reply
  }

  seal(value: object, place: string): string {
    return this.keyring.seal({ v: FORMAT, ...value }, place)
  }

  open<Value>(sealed: string, place: string): Value {
    return checkFormat(this.keyring.open(sealed, place), place)
  }
}

/** `Uses` names the other parts of the store that this one needs. */
export abstract class StorePart<Uses = void> {
  protected readonly db: Database
  protected readonly uses: Uses

  constructor(db: Database, uses: Uses) {
    this.db = db
    this.uses = uses
  }
}

export function versioned(value: object): string {
  return JSON.stringify({ v: FORMAT, ...value })
}

export function readVersioned<Value>(json: string, place: string): Value {
  return checkFormat(JSON.parse(json), place)
}

export function checkFormat<Value>({ v, ...value }: { v?: unknown }, place: string): Value {
  if (READABLE_FORMATS.includes(v as string)) return value as Value
  throw new StackhandError(
    'state_unreadable',
    `${place} has format ${v}, and this stackhand reads ${FORMAT}; upgrade it`,
  )
}
