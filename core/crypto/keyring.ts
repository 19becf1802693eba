import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from 'node:crypto'
import { StackhandError } from '../util/errors.ts'
import { pooledRandomBytes } from './random.ts'

const SEAL_VERSION = '1'
const NONCE_BYTES = 12
const TAG_BYTES = 16

export function generateKey(): string {
  return randomBytes(32).toString('base64')
}

export function isSealed(text: string): boolean {
  return /^\d+\.[0-9a-f]{8}\./.test(text)
}

/** Everything that derives from `STACKHAND_KEY`. During a rotation that lists several keys: the first writes, all read. */
export class Keyring {
  /** Tells keys apart without giving anything away. */
  readonly id: string
  /** One for each key, this one first. */
  readonly all: Keyring[]
  private readonly master: Buffer
  private readonly dataKey: Buffer
  private readonly digestKey: Buffer

  constructor(key: string | undefined) {
    const [text = '', ...others] = key?.trim().split(/\s*,\s*/) ?? []
    if (!/^[A-Za-z0-9+/_-]{43}=?$/.test(text)) {
      const fault = key?.trim() ? 'must be 32 bytes in base64' : 'is not set'
      throw new StackhandError('invalid_config', `STACKHAND_KEY ${fault}; make one with "openssl rand -base64 32"`)
    }
    this.master = Buffer.from(text, 'base64')
    this.id = this.derive('key id', 4).toString('hex')
    this.dataKey = this.derive('data')
    this.digestKey = this.derive('digest')
    this.all = [this, ...others.filter(Boolean).map((other) => new Keyring(other))]
  }

  has(id: string): boolean {
    return this.all.some((key) => key.id === id)
  }

  /** Whether this very key, rather than another of `all`, sealed it. */
  hasSealed(sealed: string): boolean {
    return sealed.startsWith(`${SEAL_VERSION}.${this.id}.`)
  }

  derive(purpose: string, bytes = 32): Buffer {
    return Buffer.from(hkdfSync('sha256', this.master, '', `stackhand ${purpose}`, bytes))
  }

  /** What `pulumi` needs as `PULUMI_CONFIG_PASSPHRASE` to read the secrets in a stack's state. */
  statePassphrase(): string {
    return this.derive('state passphrase').toString('base64url')
  }

  digest(text: string): string {
    return createHmac('sha256', this.digestKey).update(text).digest('hex')
  }

  /** The digest under each key, to find what was stored before a rotation. */
  digests(text: string): string[] {
    return this.all.map((key) => key.digest(text))
  }

  /** Encrypts a value for one `place`, so that it cannot be moved to another. */
  seal(value: unknown, place: string): string {
    return this.sealText(JSON.stringify(value), place)
  }

  sealText(text: string, place: string): string {
    const sealed = encrypt(this.dataKey, text, place)
    return `${SEAL_VERSION}.${this.id}.${Buffer.concat([sealed.nonce, sealed.data]).toString('base64')}`
  }

  open<Value>(sealed: string, place: string): Value {
    return JSON.parse(this.openText(sealed, place))
  }

  openText(sealed: string, place: string): string {
    const [version, keyId, encoded = ''] = sealed.split('.')
    const unreadable = (why: string): Error => new StackhandError('state_unreadable', `${place} ${why}`)
    if (!isSealed(sealed)) throw unreadable('is damaged')
    if (version !== SEAL_VERSION) throw unreadable('was written by a newer stackhand')
    const key = this.all.find(({ id }) => id === keyId)
    if (!key) {
      throw new StackhandError('wrong_key', `${place} was encrypted with another STACKHAND_KEY, whose ID is ${keyId}`)
    }
    const bytes = Buffer.from(encoded, 'base64')
    try {
      return decrypt(key.dataKey, bytes.subarray(0, NONCE_BYTES), bytes.subarray(NONCE_BYTES), place)
    } catch {
      throw unreadable('is damaged')
    }
  }
}

/** AES-256-GCM, with the tag at the end of `data`. */
export function encrypt(key: Buffer, text: string, context?: string): { nonce: Buffer; data: Buffer } {
  const nonce = pooledRandomBytes(NONCE_BYTES)
  const cipher = createCipheriv('aes-256-gcm', key, nonce)
  if (context) cipher.setAAD(Buffer.from(context))
  return { nonce, data: Buffer.concat([cipher.update(text, 'utf8'), cipher.final(), cipher.getAuthTag()]) }
}

export function decrypt(key: Buffer, nonce: Buffer, data: Buffer, context?: string): string {
  const decipher = createDecipheriv('aes-256-gcm', key, nonce, { authTagLength: TAG_BYTES })
  if (context) decipher.setAAD(Buffer.from(context))
  decipher.setAuthTag(data.subarray(-TAG_BYTES))
  return Buffer.concat([decipher.update(data.subarray(0, -TAG_BYTES)), decipher.final()]).toString('utf8')
}
