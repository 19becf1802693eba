import type { Properties } from '../../core/json.ts'
import { SECRET_SIGNATURE, SIGNATURE_KEY } from '../../core/pulumi.ts'
import { type Marked, replaceSecrets } from '../../core/secrets.ts'
import { encodeCheckpoint } from '../state/checkpoint.ts'
import type { StateCipher } from '../state/cipher.ts'
import type { Entry } from '../state/entry.ts'
import type { EngineJob, Registration } from './protocol.ts'

export function toWire(marked: Marked): Properties {
  return replaceSecrets(marked, (value) => ({ [SIGNATURE_KEY]: SECRET_SIGNATURE, value }))
}

export function engineJob(entries: Entry[], registrations: Registration[], cipher: StateCipher): EngineJob {
  const checkpoint = encodeCheckpoint(undefined, { entries }, cipher)
  return { checkpoint, key: cipher.key.toString('base64'), registrations }
}
