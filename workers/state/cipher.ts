import { pbkdf2 } from 'node:crypto'
import { promisify } from 'node:util'
import { StackhandError } from '../../core/errors.ts'
import { decrypt, encrypt, type Keyring } from '../../core/keyring.ts'

/** Encrypts secrets in a state exactly as Pulumi's passphrase provider does. */
export class StateCipher {
  readonly key: Buffer
  /** Pulumi's `encryptionsalt`: the salt, and a known word by which it checks a passphrase. */
  readonly saltState: string

  private constructor(key: Buffer, salt: Buffer) {
    this.key = key
    this.saltState = `v1:${salt.toString('base64')}:${this.encrypt('pulumi')}`
  }

  /** All stacks share one salt, so that the million rounds are paid once per worker. The passphrase is random anyway. */
  static async derive(keyring: Keyring): Promise<StateCipher> {
    const salt = keyring.derive('state salt', 8)
    return new StateCipher(await promisify(pbkdf2)(keyring.statePassphrase(), salt, 1_000_000, 32, 'sha256'), salt)
  }

  encrypt(text: string): string {
    const { nonce, data } = encrypt(this.key, text)
    return `v1:${nonce.toString('base64')}:${data.toString('base64')}`
  }

  decrypt(ciphertext: string): string {
    const [, nonce = '', data = ''] = ciphertext.split(':')
    try {
      return decrypt(this.key, Buffer.from(nonce, 'base64'), Buffer.from(data, 'base64'))
    } catch {
      throw new StackhandError('state_unreadable', 'a secret in the state was not encrypted with this STACKHAND_KEY')
    }
  }
}
