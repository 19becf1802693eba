import type { StackhandError } from '../../core/util/errors.ts'
import type { Properties } from '../../core/util/json.ts'
import type { Claim } from './claim.ts'

// What a resource's `read`, `write` and `remove` take and give.

/** One resource of a stack: what was asked for, and what is known about the object. */
export interface Instance<Inputs = Properties, Outputs = Properties> {
  id: string
  inputs: Inputs
  outputs: Partial<Outputs>
  /** A write that was cut off may have made the object anew, so the outputs cannot tell it from someone else's. */
  unfinished?: boolean
}

/** An object that exists on the server. */
export interface Found {
  claim: Claim
  /** Changes when someone else makes the object anew. */
  mark: string
  /** What the `import` option may call it, the usual form first. */
  importIds: string[]
  /** It always exists, so taking it needs no `import` option. */
  isShared?: boolean
}

export interface Live<Inputs = Properties, Outputs = Properties, Raw = unknown> {
  /** The inputs that would give what is there. Those that the server does not keep are passed through. */
  inputs: Inputs
  outputs: Partial<Outputs>
  objects: Found[]
  /** It is what the target's config logs in with, so no stack may import, change or delete it. */
  isCredential?: boolean
  /** Worth telling even when nothing differs. */
  remark?: string
  /** Whatever `write` and `remove` need for a check-and-set. */
  raw: Raw
}

export interface Write<Inputs, Outputs, Raw> {
  desired: Instance<Inputs, Outputs>
  /** What is at the desired place now. It is the stack's to overwrite. */
  found: Live<Inputs, Outputs, Raw> | undefined
  /** For an update, what the stack asked for before, and what is at that place now. */
  previous: { inputs: Inputs; live: Live<Inputs, Outputs, Raw> | undefined } | undefined
  /** The resource as the state has it, for an update or for a replacement that has not deleted it first. */
  earlier: Instance<Inputs, Outputs> | undefined
}

/** `id` is given where the server picked it, and `pending` if there is something to wait for. With `failure`, it has made the object only in part. */
export type Written<Outputs = Properties> = {
  failure?: StackhandError
  id?: string
  outputs?: Partial<Outputs>
  pending?: Properties
}

export interface Removal<Inputs, Outputs, Raw> {
  instance: Instance<Inputs, Outputs>
  live: Live<Inputs, Outputs, Raw>
  /** The resource that replaces it. */
  successor: Instance<Inputs, Outputs> | undefined
}
