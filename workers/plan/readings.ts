import { createHash } from 'node:crypto'
import type { WithSecrets } from '../../core/crypto/secrets.ts'
import { canonicalJson, mapValues, type Properties, sameJson } from '../../core/util/json.ts'

/** What a data source answered. */
export interface Reading extends WithSecrets {
  /** A digest of its arguments and of the IDs of the resources that it follows. An older revision has none. */
  basis?: string
}

export type Readings = Record<string, Reading>

/** What a data source is about to be asked. */
export interface Question {
  given: Properties
  /** Of the resources that it follows. One with a new ID is another object, even under the same name. */
  ids: unknown[]
  /** Whether anything that its arguments come from can be different by now. */
  mayDiffer: boolean
}

export function basisOf({ given, ids }: Question): string {
  return createHash('sha256')
    .update(canonicalJson([given, ids]))
    .digest('base64url')
}

/** Whether a reading was made for this very question. Without a basis, the arguments that it repeats have to tell. */
export function answers({ basis, values }: Reading, question: Question): boolean {
  if (basis !== undefined) return basis === basisOf(question)
  return !question.mayDiffer || Object.entries(question.given).every(([field, value]) => sameJson(value, values[field]))
}

export function sameReadings(a: Readings, b: Readings): boolean {
  const results = (readings: Readings): unknown => mapValues(readings, ({ values, secrets }) => [values, secrets])
  return sameJson(results(a), results(b))
}
