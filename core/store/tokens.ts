import { createHash, randomBytes } from 'node:crypto'
import { roleNames } from '../access/roles.ts'
import { milliseconds } from '../duration.ts'
import { StackhandError } from '../errors.ts'
import { GROUP_NAME, GROUP_RULE, PRINCIPAL_NAME, type Principal } from '../identity.ts'
import { suggest } from '../input/suggest.ts'
import { isSealed } from '../keyring.ts'
import type { TokenView } from '../record.ts'
import { auditLine } from './audit.ts'
import { type Database, readVersioned, script } from './database.ts'
import { KEYS } from './keys.ts'

interface TokenInfo extends Principal {
  createdAt: string
  expiresAt?: string
}

interface Maker {
  by?: string
  channel?: string
}

interface TokenOptions extends Maker {
  groups?: string[]
  /** A duration. */
  expires?: string
  /** The roles that exist. */
  known?: string[]
}

/** Does nothing if the token has been revoked meanwhile. */
const MOVE = script<false>(`
if call('HDEL', key.tokens, a.from) == 1 then call('HSET', key.tokens, a.to, a.sealed) end
`)

/**
 * Bearer tokens. Each is a sealed record under the token's hash, so Redis alone can neither reveal one nor make one,
 * and they outlive a change of key. The first form was a plain record under an HMAC; using such a token converts it.
 */
export class Tokens {
  private readonly db: Database

  constructor(db: Database) {
    this.db = db
  }

  async create(name: string, roles: string[], options: TokenOptions = {}): Promise<string> {
    const { groups = [], expires, known = roleNames({}), by = 'cli', channel = 'cli' } = options
    if (!groups.every((group) => GROUP_NAME.test(group)))
      throw new StackhandError('bad_request', `a group ${GROUP_RULE}`)
    const expiry = expires === undefined ? undefined : new Date(Date.now() + milliseconds(expires))
    if (Number.isNaN(expiry?.getTime()))
      throw new StackhandError('bad_request', 'the expiry must be a duration such as 8h or 90d')
    if (!PRINCIPAL_NAME.test(name)) {
      throw new StackhandError('bad_request', "a token's name must be up to 100 letters, digits, '_', '.', '@' or '-'")
    }
    const unknown = roles.find((role) => !known.includes(role))
    if (unknown !== undefined) {
      throw new StackhandError('bad_request', `unknown role "${unknown}"${suggest(unknown, known)}`)
    }
    const token = `sh_${randomBytes(32).toString('base64url')}`
    const hash = hashOf(token)
    await this.db.redis.hset(
      KEYS.tokens,
      hash,
      this.seal(hash, { name, roles, groups, createdAt: new Date().toISOString(), expiresAt: expiry?.toISOString() }),
    )
    await this.db.redis.rpush(
      KEYS.audit,
      auditLine({ event: 'token.created', by, channel, token: name, detail: roles.join(', ') }),
    )
    return token
  }

  async principalOf(token: string): Promise<Principal | undefined> {
    const hash = hashOf(token)
    const macs = this.db.keyring.digests(`token ${token}`)
    const [sealed, ...plain] = await this.db.redis.hmget(KEYS.tokens, hash, ...macs)
    const at = plain.findIndex(Boolean)
    if (!sealed && at < 0) return undefined
    const info = sealed ? this.open(hash, sealed) : readVersioned<TokenInfo>(plain[at] ?? '', KEYS.tokens)
    if (!sealed) await this.db.run(MOVE, { from: macs[at], to: hash, sealed: this.seal(hash, info) })
    return unlessExpired(info, hash)
  }

  /** For a session, which keeps only the hash of the token that it began with. */
  async principalOfHash(hash: string): Promise<Principal | undefined> {
    const sealed = await this.db.redis.hget(KEYS.tokens, hash)
    return sealed ? unlessExpired(this.open(hash, sealed), hash) : undefined
  }

  /** A token that has only expired since does not undo what it sent. */
  async isRevoked({ token }: Principal): Promise<boolean> {
    return token !== undefined && !(await this.db.redis.hexists(KEYS.tokens, token))
  }

  async list(): Promise<TokenView[]> {
    const views = (await this.all()).map(({ info: { name, roles, groups = [], createdAt, expiresAt = null } }) => ({
      name,
      roles,
      groups,
      createdAt,
      expiresAt,
    }))
    return views.sort((a, b) => a.createdAt.localeCompare(b.createdAt))
  }

  /** The names of the tokens that are still in the first form, and so work only with the key that made them. */
  async tiedToKey(): Promise<string[]> {
    return (await this.all()).flatMap(({ info, sealed }) => (sealed ? [] : info.name))
  }

  /** Revokes every token of this name, and says how many there were. */
  async revoke(name: string, { by = 'cli', channel = 'cli' }: Maker = {}): Promise<number> {
    const hashes = (await this.all()).filter(({ info }) => info.name === name).map(({ hash }) => hash)
    if (hashes.length === 0) return 0
    await this.db.redis.hdel(KEYS.tokens, ...hashes)
    await this.db.redis.rpush(KEYS.audit, auditLine({ event: 'token.revoked', by, channel, token: name }))
    return hashes.length
  }

  private async all(): Promise<{ hash: string; info: TokenInfo; sealed: boolean }[]> {
    return Object.entries(await this.db.redis.hgetall(KEYS.tokens)).map(([hash, stored]) => {
      const sealed = isSealed(stored)
      return { hash, sealed, info: sealed ? this.open(hash, stored) : readVersioned(stored, KEYS.tokens) }
    })
  }

  private seal(hash: string, info: TokenInfo): string {
    return this.db.seal(info, `${KEYS.tokens} ${hash}`)
  }

  private open(hash: string, sealed: string): TokenInfo {
    return this.db.open(sealed, `${KEYS.tokens} ${hash}`)
  }
}

function unlessExpired({ name, roles, groups, expiresAt }: TokenInfo, hash: string): Principal {
  if (Date.parse(expiresAt ?? '') <= Date.now())
    throw new StackhandError('unauthorized', `the token expired at ${expiresAt}`)
  return { name, roles, groups, token: hash }
}

export function hashOf(token: string): string {
  return createHash('sha256').update(token).digest('hex')
}
