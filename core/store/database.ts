import { createHash, randomBytes } from 'node:crypto'
import { Redis, type RedisOptions } from 'ioredis'
import { messageOf, StackhandError } from '../errors.ts'
import type { Keyring } from '../keyring.ts'
import { FORMAT, KEYS } from './keys.ts'

/** The right to change one stack. A later holder always has a higher fence. */
export interface Lease {
  stack: string
  fence: number
}

/** A Lua script. It gets one JSON argument as `a`, names its keys with `key`, and returns JSON. */
export interface Script<Reply> {
  source: string
  sha: string
  reply?: Reply
}

const LUA_KEYS = Object.entries(KEYS).map(([name, key]) =>
  typeof key === 'string' ? `${name} = '${key}'` : `${name} = function(id) return '${key('')}' .. id end`,
)

const PRELUDE = `
local a = cjson.decode(ARGV[1])
local call = redis.call
local key = { ${LUA_KEYS.join(', ')} }
local function holds(lease) return tonumber(call('GET', key.lease(lease.stack))) == lease.fence end
`

export function script<Reply>(body: string): Script<Reply> {
  const source = `${PRELUDE}local function run()\n${body}\nend\nreturn cjson.encode(run() or false)`
  return { source, sha: createHash('sha1').update(source).digest('hex') }
}

/** A script that does nothing unless `a.lease` is still held. */
export function fencedScript<Reply>(body: string): Script<Reply> {
  return script(`if not holds(a.lease) then return 'lease_lost' end\n${body}`)
}

export function leaseLost(): StackhandError {
  return new StackhandError('lease_lost', 'this worker no longer holds the stack')
}

/** Sorts by time of making, and holds nothing that a URL, a file name or a BullMQ job ID minds. */
export function newId(kind: string): string {
  return `${kind}_${Date.now().toString(36)}${randomBytes(8).toString('hex')}`
}

export function connect(url: string | undefined, options: RedisOptions = {}): Redis {
  if (!url || !/^rediss?:$/.test(URL.parse(url)?.protocol ?? '')) {
    const fault = url ? 'must look like redis://:password@host:6379' : 'is not set'
    throw new StackhandError('invalid_config', `STACKHAND_REDIS_URL ${fault}`)
  }
  const redis = new Redis(url, {
    maxRetriesPerRequest: 2,
    connectTimeout: 5000,
    retryStrategy: (tries) => Math.min(tries * 100, 1000),
    ...options,
  } as Omit<RedisOptions, 'replyMapping'>)
  // Each command reports its own failure.
  redis.on('error', () => {})
  return redis
}

/** Redis, together with the key for what is kept in it. */
export class Database {
  readonly redis: Redis
  readonly keyring: Keyring

  constructor(redis: Redis, keyring: Keyring) {
    this.redis = redis
    this.keyring = keyring
  }

  async run<Reply>({ source, sha }: Script<Reply>, args: object): Promise<Reply> {
    const json = JSON.stringify(args, (_key, value) => (typeof value === 'string' ? value.toWellFormed() : value))
    const text = await this.redis.evalsha(sha, 0, json).catch((error) => {
      if (!messageOf(error).startsWith('NOSCRIPT')) throw error
      return this.redis.eval(source, 0, json)
    })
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

  /** Fails unless this Redis is empty or was filled by a stackhand with the same key and format. */
  async verify(): Promise<void> {
    const mine = versioned({ key: this.keyring.id })
    await this.redis.set(KEYS.installation, mine, 'NX')
    const { key } = readVersioned<{ key: string }>((await this.redis.get(KEYS.installation)) ?? mine, 'this Redis')
    if (key !== this.keyring.id) {
      throw new StackhandError('invalid_config', 'STACKHAND_KEY is not the key that this Redis was first used with')
    }
  }
}

export function versioned(value: object): string {
  return JSON.stringify({ v: FORMAT, ...value })
}

export function readVersioned<Value>(json: string, place: string): Value {
  return checkFormat(JSON.parse(json), place)
}

export function checkFormat<Value>({ v, ...value }: { v?: unknown }, place: string): Value {
  if (v === FORMAT) return value as Value
  throw new StackhandError(
    'state_unreadable',
    `${place} has format ${v}, and this stackhand reads ${FORMAT}; upgrade it`,
  )
}
