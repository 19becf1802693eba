import { randomBytes } from 'node:crypto'
import { StackhandError } from '../errors.ts'
import { PRINCIPAL_NAME, type Principal, ROLES } from '../identity.ts'
import { suggest } from '../input/suggest.ts'
import { auditLine } from './audit.ts'
import { type Database, readVersioned, versioned } from './database.ts'
import { KEYS } from './keys.ts'

export interface TokenInfo extends Principal {
  createdAt: string
}

/** Bearer tokens. Only a keyed hash is kept, so Redis alone can neither reveal one nor make one. */
export class Tokens {
  private readonly db: Database

  constructor(db: Database) {
    this.db = db
  }

  async create(name: string, roles: string[]): Promise<string> {
    if (!PRINCIPAL_NAME.test(name)) {
      throw new StackhandError('bad_request', "a token's name must be up to 100 letters, digits, '_', '.', '@' or '-'")
    }
    const unknown = roles.find((role) => !Object.hasOwn(ROLES, role))
    if (unknown !== undefined) {
      throw new StackhandError('bad_request', `unknown role "${unknown}"${suggest(unknown, Object.keys(ROLES))}`)
    }
    const token = `sh_${randomBytes(32).toString('base64url')}`
    await this.db.redis.hset(
      KEYS.tokens,
      this.hash(token),
      versioned({ name, roles, createdAt: new Date().toISOString() }),
    )
    await this.db.redis.rpush(KEYS.audit, auditLine({ event: 'token.created', by: 'cli', token: name }))
    return token
  }

  async principalOf(token: string): Promise<Principal | undefined> {
    const stored = await this.db.redis.hget(KEYS.tokens, this.hash(token))
    if (!stored) return undefined
    const { name, roles } = readVersioned<TokenInfo>(stored, KEYS.tokens)
    return { name, roles }
  }

  async list(): Promise<TokenInfo[]> {
    return (await this.all()).map(([, info]) => info).sort((a, b) => a.createdAt.localeCompare(b.createdAt))
  }

  /** Revokes every token of this name, and says how many there were. */
  async revoke(name: string): Promise<number> {
    const hashes = (await this.all()).filter(([, info]) => info.name === name).map(([hash]) => hash)
    if (hashes.length === 0) return 0
    await this.db.redis.hdel(KEYS.tokens, ...hashes)
    await this.db.redis.rpush(KEYS.audit, auditLine({ event: 'token.revoked', by: 'cli', token: name }))
    return hashes.length
  }

  private async all(): Promise<[string, TokenInfo][]> {
    const stored = await this.db.redis.hgetall(KEYS.tokens)
    return Object.entries(stored).map(([hash, json]) => [hash, readVersioned(json, KEYS.tokens)])
  }

  private hash(token: string): string {
    return this.db.keyring.digest(`token ${token}`)
  }
}
