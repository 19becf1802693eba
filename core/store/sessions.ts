import { randomBytes } from 'node:crypto'
import type { Database } from './database.ts'
import { KEYS } from './keys.ts'
import { hashOf } from './tokens.ts'

/** How someone signed in. What that allows is worked out anew for each call. */
export type Login = { token: string } | { issuer: string; email: string; groups: string[] }

/** Sign-ins to the console. Each is sealed under the hash of its cookie, so Redis alone can neither reveal one nor make one. */
export class Sessions {
  private readonly db: Database

  constructor(db: Database) {
    this.db = db
  }

  /** Gives the value for the cookie. */
  async start(login: Login, ms: number): Promise<string> {
    const secret = randomBytes(32).toString('base64url')
    const key = KEYS.session(hashOf(secret))
    // A field of a hash keeps its key's expiry when a rotation seals it again.
    const replies = await this.db.redis.multi().hset(key, 'login', this.db.seal(login, key)).pexpire(key, ms).exec()
    for (const [error] of replies ?? []) if (error) throw error
    return secret
  }

  async get(secret: string): Promise<Login | undefined> {
    const key = KEYS.session(hashOf(secret))
    const sealed = await this.db.redis.hget(key, 'login')
    return sealed ? this.db.open(sealed, key) : undefined
  }

  async end(secret: string): Promise<void> {
    await this.db.redis.del(KEYS.session(hashOf(secret)))
  }
}
