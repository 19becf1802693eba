import type { Properties } from '../../../core/util/json.ts'
import type { Resource } from '../../../stacks/provider/resource.ts'

/** An object of Terraform's as one of our resources. Its properties are plain values, and not yet a document's text. */
export interface Conversion {
  resource: Resource
  importId: string
  properties: Properties
  /** Whether its `importedState` has a secret. */
  hasSecretState?: boolean
  note?: string
}

/** Terraform's providers store what was never set as one of these. */
export function isBlank(value: unknown): boolean {
  return !value || (typeof value === 'object' && Object.keys(value).length === 0)
}
