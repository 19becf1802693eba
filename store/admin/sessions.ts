import { randomBytes } from 'node:crypto'
import type { SignOn } from '../../core/model/identity.ts'
import { StorePart, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { ownKeys } from '../redis/raw.ts'
import { hashOf } from './tokens.ts'

/** How someone signed in. What that allows is worked out anew for each call. */
export type Login = ({ token: string } | SignOn) & { startedAt?: string }

export interface Session {
  /** Of its cookie. */
  hash: string
  login: Login
  expiresAt: string
}

// Leaves a mark in the place of the session, by which a worker tells that from a sign-out. The mark stays, since
// what the session has sent or approved may be scheduled for any time.
// Keys: session. Arguments: hash. Result: none.
const REVOKE = script<false>(`
call('HSET', key.session(a.hash), 'revoked', 1)
call('HDEL', key.session(a.hash), 'login')
call('PERSIST', key.session(a.hash))
`)

// Adds sessions to the index, and drops those that have expired.
// Keys: sessions, session. Arguments: hashes. Result: none.
const INDEX = script<false>(`
call('ZREMRANGEBYSCORE', key.sessions, 0, whole(now()))
for _, hash in ipairs(a.hashes) do
  local ms = call('PTTL', key.session(hash))
  if ms > 0 then call('ZADD', key.sessions, whole(now() + ms), hash) end
end
`)

/** A member of the index, once that has the sessions of format 1 too. */
const COMPLETE = 'complete'

/** Sign-ins to the console. Each is sealed under the hash of its cookie, so Redis alone can neither reveal one nor make one. */
export class Sessions extends StorePart {
  /** Gives the value for the cookie. */
  async start(login: Login, ms: number): Promise<string> {
    const secret = randomBytes(32).toString('base64url')
    const key = KEYS.session(hashOf(secret))
    const sealed = this.db.seal({ ...login, startedAt: new Date().toISOString() }, key)
    // A field of a hash keeps its key's expiry when a rotation seals it again.
    const replies = await this.db.redis.multi().hset(key, 'login', sealed).pexpire(key, ms).exec()
    for (const [error] of replies ?? []) if (error) throw error
    await this.db.run(INDEX, { hashes: [hashOf(secret)] })
    return secret
  }

  async get(hash: string): Promise<Login | undefined> {
    const key = KEYS.session(hash)
    const sealed = await this.db.redis.hget(key, 'login')
    return sealed ? this.db.open(sealed, key) : undefined
  }

  async all(): Promise<Session[]> {
    const hashes = await this.indexed()
    const read = async (hash: string): Promise<Session[]> => {
      const [login, ms] = await Promise.all([this.get(hash), this.db.redis.pttl(KEYS.session(hash))])
      return login && ms > 0 ? [{ hash, login, expiresAt: new Date(Date.now() + ms).toISOString() }] : []
    }
    return (await Promise.all(hashes.map(read))).flat()
  }

  /** A sign-out. It leaves the mark of a revocation alone, which the cookie's holder could otherwise wipe. */
  async end(hash: string): Promise<void> {
    await this.db.redis.hdel(KEYS.session(hash), 'login')
  }

  /** Ends a session, and takes back what it sent or approved that has not begun. */
  async revoke(hash: string): Promise<void> {
    await this.db.run(REVOKE, { hash })
  }

  async isRevoked(hash: string): Promise<boolean> {
    return (await this.db.redis.hexists(KEYS.session(hash), 'revoked')) === 1
  }

  /** The first call looks through all keys, since format 1 has no index. */
  private async indexed(): Promise<string[]> {
    const { redis } = this.db
    const members = await redis.zrange(KEYS.sessions, 0, '-1')
    if (members.includes(COMPLETE)) return members.filter((member) => member !== COMPLETE)
    const hashes = new Set<string>()
    for await (const key of ownKeys(redis, KEYS.session(''))) hashes.add(key.slice(KEYS.session('').length))
    // It only saves work, so a Redis that is full may refuse it.
    await this.db
      .run(INDEX, { hashes: [...hashes] })
      .then(() => redis.zadd(KEYS.sessions, '+inf', COMPLETE))
      .catch(() => {})
    return [...hashes]
  }
}
