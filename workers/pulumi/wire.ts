import { replaceSecrets, type WithSecrets } from '../../core/crypto/secrets.ts'
import { SECRET_SIGNATURE, SIGNATURE_KEY } from '../../core/model/pulumi.ts'
import { mapChildren, mapValues, type Properties } from '../../core/util/json.ts'
import { encodeCheckpoint } from '../state/checkpoint.ts'
import type { StateCipher } from '../state/cipher.ts'
import type { ResourceState } from '../state/entry.ts'
import type { EngineJob, Registration } from './protocol.ts'

export function toWire(marked: WithSecrets): Properties {
  const values = mapValues(marked.values, wellFormed)
  return replaceSecrets({ ...marked, values }, (value) => ({ [SIGNATURE_KEY]: SECRET_SIGNATURE, value }))
}

/** The engine takes only text. A binary value that was read is in the state for the record, and is never written from it. */
function wellFormed(value: unknown): unknown {
  return typeof value === 'string' ? value.toWellFormed() : mapChildren(value, wellFormed)
}

export function engineJob(entries: ResourceState[], registrations: Registration[], cipher: StateCipher): EngineJob {
  const checkpoint = encodeCheckpoint(undefined, { entries }, cipher)
  return { checkpoint, key: cipher.key.toString('base64'), registrations }
}
