import type { OperationName } from '../../core/model/operation.ts'
import type { Properties } from '../../core/util/json.ts'
import type { Claim } from './claim.ts'
import type { Comparison, ReadContext, WriteContext } from './context.ts'
import type { Instance, Live, Removal } from './instance.ts'
import type { Operator } from './operation.ts'

// How a resource's object is replaced, deleted, waited for and operated.

/** Another object, which the server ties this one to by identity although the inputs give only its name. */
export interface Link {
  types: string[]
  /** It may still be unknown. */
  name: unknown
  /** Deleting that object deletes this one too, not just the link. */
  cascades?: boolean
}

export interface Lifecycle<Inputs, Outputs, Raw> {
  /** It is protected unless its options say otherwise. */
  protect?: boolean
  /** Its replacement is written over it, since deleting it first would lose more than it. */
  overwrites?: boolean
  /** Its replacement may have its name, though nothing tells, so it is always deleted first. */
  deletesFirst?: boolean
  /** It may still be there after its delete, which is then noted and is no failure. */
  mayOutlast?: boolean
  /** The objects inside it, which go when it does. */
  contents?(instance: Instance<Inputs, Outputs>): Claim[]
  /** The server forgets it once it has finished, so whatever is seen of its outputs has to be kept. */
  garbageCollected?: boolean
  /** What can be done to its object while it runs, without a change to the document. */
  operations?: Record<OperationName, Operator<object, NoInfer<Inputs>, NoInfer<Raw>>>
  /** How long a write may wait, where that is not the usual time. */
  timeout?: string
  /** `remove` can leave some of its objects, and asks `keeps` about each. Otherwise the gate asks, about its first claim. */
  removesInPart?: boolean
  /** The objects that it is tied to. Any of these inputs may be unknown. */
  links?(inputs: Properties): Link[]
  /** The objects that writing these inputs over `live` would delete. */
  erases?(inputs: Inputs, live: Live<Inputs, Outputs, Raw>): Claim[]
  /**
   * Whether `remove` leaves its objects in place by its own settings, or else which of its `parts`, by their import IDs.
   * `successor` is what replaces it under another ID.
   */
  spares?(inputs: Inputs, successor?: Inputs): boolean | string[]
  /** Whether the successor has the same claim and yet is elsewhere, so that the object is not the wanted one. */
  hasMoved?(removal: Removal<Inputs, Outputs, Raw>): boolean
  /** Whether it is the normal end of this object for the server to forget it. */
  isTransient?(instance: Instance<Inputs, Outputs>, context: ReadContext): Promise<boolean>
  /** For a transient object that is forgotten, whether new inputs ask only for the work that it has done. */
  asksTheSame?(before: Inputs, now: Inputs, context: ReadContext): Promise<boolean>
  /** For an object that is gone, what it has left behind for `remove` to clear away, if anything. */
  readRemains?(
    instance: Instance<Inputs, Outputs>,
    context: ReadContext,
  ): Promise<NoInfer<Live<Inputs, Outputs, Raw>> | undefined>
  /**
   * Looks at what `write` has left `pending`, and gives the outputs, or throws `NotReady` to be called again later. That
   * may be by another worker, so whatever it has to remember goes into `pending`.
   */
  awaitReady?(
    instance: Instance<Inputs, Outputs>,
    pending: Properties,
    context: WriteContext,
  ): Promise<Partial<Outputs> | undefined>
  /** Takes further what `awaitReady` has found to await promotion. */
  promote?(instance: Instance<Inputs, Outputs>, pending: Properties, context: WriteContext): Promise<void>
  /** Nobody will wait for it any more. With `stops`, it is to be stopped. Says what becomes of it, if that is known. */
  abandon?(
    instance: Instance<Inputs, Outputs>,
    pending: Properties,
    ending: { stops: boolean; hasFailed: boolean },
    context: WriteContext,
  ): Promise<string | undefined>
  /** `remove` may wait long for others to finish with it, and finds out whether they have before it writes. */
  removalWaits?: boolean
  /** What the server foresees will keep a write of these inputs from becoming ready. */
  foresee?(
    inputs: Inputs,
    live: Live<Inputs, Outputs, Raw> | undefined,
    context: ReadContext & Comparison,
  ): Promise<string | undefined>
}
