import type { Override } from '../../core/model/operation.ts'
import type { ReadApi, WriteApi } from './api.ts'
import type { Claim } from './claim.ts'

// What a worker lends to a resource or a data source for one call.

export interface ReadContext {
  api: ReadApi
  /** The counts that `scale` has set in this stack. */
  overrides?: Override[]
  /** Whether a value is, or has among its items, a credential from the target's config. */
  isCredential?(value: unknown): boolean
  /** Does something once per run. */
  once<Result>(key: string, make: () => Promise<Result>): Promise<Result>
  /** Polls until `probe` gives something, for `limit` or as long as the step may take. A cancel ends it early. */
  waitFor<Result>(what: string, probe: () => Promise<Result | undefined>, limit?: string): Promise<Result>
}

export interface Comparison {
  /** Whether `ignoreChanges` covers an input. */
  ignores(input: string): boolean
  /** The last write began and was not seen to succeed. */
  unfinished: boolean
  /** It is being read back to prove a write, so only what a write promises counts. */
  justWritten?: boolean
}

export interface WriteContext extends ReadContext, Comparison {
  api: WriteApi
  /** Whether any input is secret. */
  hasSecrets: boolean
  /** How long the step may take. */
  timeout: string
  /** Whether the stack still wants an object, or one under it, so that it must not be deleted. */
  keeps(claim: Claim): boolean
  /** Whether the stack held an object when this run began. */
  holds(claim: Claim): boolean
  /** Shows progress while the request runs. */
  log(message: string): void
  /** Adds a remark to the request's record. */
  note(message: string): void
  /** This context for putting back what the step has taken away, which neither a cancel nor the step's time limit stops. */
  forRollback(): WriteContext
}
