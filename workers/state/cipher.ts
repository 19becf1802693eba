import { pbkdf2 } from 'node:crypto'
import { promisify } from 'node:util'
import { StackhandError } from '../../core/errors.ts'
import { decrypt, encrypt, type Keyring } from '../../core/keyring.ts'

/** Encrypts secrets in a state exactly as Pulumi's passphrase provider does. */
export class StateCipher {
  readonly key: Buffer
  /** Pulumi's `encryptionsalt`: the salt, and a known word by which it checks a passphrase. */
  readonly saltState: string

  private readonly readKeys: Buffer[]

  private constructor(key: Buffer, salt: Buffer, others: Buffer[]) {
    this.key = key
    this.readKeys = [key, ...others]
    this.saltState = `v1:${salt.toString('base64')}:${this.encrypt('pulumi')}`
  }

  /** All stacks share one salt, so that the million rounds are paid once per worker. The passphrase is random anyway. */
  static async derive(keyring: Keyring): Promise<StateCipher> {
    const saltOf = (one: Keyring): Buffer => one.derive('state salt', 8)
    const keyOf = (one: Keyring): Promise<Buffer> =>
      promisify(pbkdf2)(one.statePassphrase(), saltOf(one), 1_000_000, 32, 'sha256')
    const [key, ...others] = await Promise.all([keyOf(keyring), ...keyring.all.slice(1).map(keyOf)])
    return new StateCipher(key, saltOf(keyring), others)
  }

  encrypt(text: string): string {
    const { nonce, data } = encrypt(this.key, text)
    return `v1:${nonce.toString('base64')}:${data.toString('base64')}`
  }

  decrypt(ciphertext: string): string {
    const [, nonce = '', data = ''] = ciphertext.split(':')
    for (const key of this.readKeys) {
      try {
        return decrypt(key, Buffer.from(nonce, 'base64'), Buffer.from(data, 'base64'))
      } catch {
        // Pulumi's format does not say which key it needs.
      }
    }
    throw new StackhandError('wrong_key', 'a secret in the state was not encrypted with this STACKHAND_KEY')
  }
}
