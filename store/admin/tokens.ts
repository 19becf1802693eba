import { hash as digest, randomBytes } from 'node:crypto'
import { checkNewToken, type NewToken } from '../../core/access/new-token.ts'
import type { Principal } from '../../core/model/identity.ts'
import type { TokenView } from '../../core/model/record.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { unique } from '../../core/util/json.ts'
import { auditLine } from '../audit.ts'
import { StorePart } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'

interface TokenInfo extends Principal {
  createdAt: string
  expiresAt?: string
}

interface Actor {
  by?: string
  channel?: string
}

interface TokenOptions extends Actor, NewToken {
  /** Who makes it through the API. It never counts as a second person beside them. */
  maker?: Principal
}

const MOST_SEEN = 1000

/**
 * Bearer tokens. Each is a sealed record under the token's hash, so Redis alone can neither reveal one nor make one,
 * and they outlive a change of key.
 */
export class Tokens extends StorePart {
  /** By hash. It spares the decryption, and never the question to Redis. */
  private readonly seen = new Map<string, { sealed: string; info: TokenInfo }>()

  async create(name: string, roles: string[], options: TokenOptions = {}): Promise<string> {
    const { groups = [], maker, by = maker?.name ?? 'cli', channel = 'cli' } = options
    const expiry = checkNewToken(name, roles, options)
    const token = `sh_${randomBytes(32).toString('base64url')}`
    const hash = hashOf(token)
    const makers = maker && unique([maker.name, ...(maker.makers ?? [])])
    const times = { createdAt: new Date().toISOString(), expiresAt: expiry?.toISOString() }
    const info: TokenInfo = { name, roles, groups, makers, ...times }
    await this.db.redis.hset(KEYS.tokens, hash, this.db.seal(info, `${KEYS.tokens} ${hash}`))
    const audit = auditLine({ event: 'token.created', by, channel, token: name, detail: roles.join(', ') })
    await this.db.redis.rpush(KEYS.audit, audit)
    return token
  }

  principalOf(token: string): Promise<Principal | undefined> {
    return this.principalOfHash(hashOf(token))
  }

  /** For a session, which keeps only the hash of the token that it began with. */
  async principalOfHash(hash: string): Promise<Principal | undefined> {
    const sealed = await this.db.redis.hget(KEYS.tokens, hash)
    const known = this.seen.get(hash)
    if (known?.sealed !== sealed) this.seen.delete(hash)
    if (!sealed) return undefined
    const info = known?.sealed === sealed ? known.info : this.open(hash, sealed)
    if (this.seen.size === MOST_SEEN) this.seen.clear()
    this.seen.set(hash, { sealed, info })
    return unlessExpired(info, hash)
  }

  /** Whose a token was when it was last seen here. `Admission.countCall` finds out whether that still holds. */
  lastPrincipalOf(token: string): Principal | undefined {
    const hash = hashOf(token)
    const info = this.seen.get(hash)?.info
    return info && !hasExpired(info) ? principalFrom(info, hash) : undefined
  }

  /** The record by which `lastPrincipalOf` goes. */
  lastRecordOf(hash: string): string | undefined {
    return this.seen.get(hash)?.sealed
  }

  /** A token that has only expired since does not undo what it sent. */
  async isRevoked({ token }: Principal): Promise<boolean> {
    return token !== undefined && !(await this.db.redis.hexists(KEYS.tokens, token))
  }

  async list(): Promise<TokenView[]> {
    const views = (await this.all()).map(({ hash, info }) => {
      const { name, roles, groups = [], makers = [], createdAt, expiresAt = null } = info
      return { id: publicId('tok', hash), name, roles, groups, madeBy: makers[0] ?? null, createdAt, expiresAt }
    })
    return views.sort((a, b) => a.createdAt.localeCompare(b.createdAt))
  }

  /** Revokes the token with this ID, or else every token of this name, and says how many there were. */
  async revoke(nameOrId: string, { by = 'cli', channel = 'cli' }: Actor = {}): Promise<number> {
    const all = await this.all()
    const one = all.find(({ hash }) => publicId('tok', hash) === nameOrId)
    const hashes = (one ? [one] : all.filter(({ info }) => info.name === nameOrId)).map(({ hash }) => hash)
    if (hashes.length === 0) return 0
    await this.db.redis.hdel(KEYS.tokens, ...hashes)
    const [token, detail] = [one?.info.name ?? nameOrId, hashes.map((hash) => publicId('tok', hash)).join(', ')]
    await this.db.redis.rpush(KEYS.audit, auditLine({ event: 'token.revoked', by, channel, token, detail }))
    return hashes.length
  }

  private async all(): Promise<{ hash: string; info: TokenInfo }[]> {
    const stored = Object.entries(await this.db.redis.hgetall(KEYS.tokens))
    return stored.map(([hash, sealed]) => ({ hash, info: this.open(hash, sealed) }))
  }

  private open(hash: string, sealed: string): TokenInfo {
    return this.db.open(sealed, `${KEYS.tokens} ${hash}`)
  }
}

function unlessExpired(info: TokenInfo, hash: string): Principal {
  if (hasExpired(info)) throw new StackhandError('unauthorized', `the token expired at ${info.expiresAt}`)
  return principalFrom(info, hash)
}

function hasExpired({ expiresAt }: TokenInfo): boolean {
  return expiresAt !== undefined && Date.parse(expiresAt) <= Date.now()
}

function principalFrom({ name, roles, groups, makers }: TokenInfo, hash: string): Principal {
  return { name, roles, groups, makers, token: hash }
}

export function unknownToken(): StackhandError {
  return new StackhandError('unauthorized', 'the token is unknown or revoked')
}

/** Names a token or a session in lists. It is part of a hash, and so opens nothing. */
export function publicId(kind: 'tok' | 'ses', hash: string): string {
  return `${kind}_${hash.slice(0, 16)}`
}

export function hashOf(token: string): string {
  return digest('sha256', token, 'hex')
}
