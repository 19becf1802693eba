import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from 'node:crypto'
import { StackhandError } from './errors.ts'

const SEAL_VERSION = '1'
const NONCE_BYTES = 12
const TAG_BYTES = 16

export function generateKey(): string {
  return randomBytes(32).toString('base64')
}

/** Everything that derives from `STACKHAND_KEY`. */
export class Keyring {
  /** Tells keys apart without giving anything away. */
  readonly id: string
  private readonly master: Buffer
  private readonly dataKey: Buffer
  private readonly digestKey: Buffer

  constructor(key: string | undefined) {
    const text = key?.trim() ?? ''
    if (!/^[A-Za-z0-9+/_-]{43}=?$/.test(text)) {
      const fault = text ? 'must be 32 bytes in base64' : 'is not set'
      throw new StackhandError('invalid_config', `STACKHAND_KEY ${fault}; make one with "openssl rand -base64 32"`)
    }
    this.master = Buffer.from(text, 'base64')
    this.id = this.derive('key id', 4).toString('hex')
    this.dataKey = this.derive('data')
    this.digestKey = this.derive('digest')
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

  /** Encrypts a value for one `place`, so that it cannot be moved to another. */
  seal(value: unknown, place: string): string {
    const sealed = encrypt(this.dataKey, JSON.stringify(value), place)
    return `${SEAL_VERSION}.${this.id}.${Buffer.concat([sealed.nonce, sealed.data]).toString('base64')}`
  }

  open<Value>(sealed: string, place: string): Value {
    const [version, keyId, encoded = ''] = sealed.split('.')
    const unreadable = (why: string): Error => new StackhandError('state_unreadable', `${place} ${why}`)
    if (version !== SEAL_VERSION) throw unreadable('was written by a newer stackhand')
    if (keyId !== this.id) throw unreadable('was encrypted with another STACKHAND_KEY')
    const bytes = Buffer.from(encoded, 'base64')
    try {
      return JSON.parse(decrypt(this.dataKey, bytes.subarray(0, NONCE_BYTES), bytes.subarray(NONCE_BYTES), place))
    } catch {
      throw unreadable('is damaged')
    }
  }
}

/** AES-256-GCM, with the tag at the end of `data`. */
export function encrypt(key: Buffer, text: string, context?: string): { nonce: Buffer; data: Buffer } {
  const nonce = randomBytes(NONCE_BYTES)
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
