import { StackhandError } from '../../core/util/errors.ts'
import type { Claim } from './claim.ts'

/** What one look at an object has found, when that is not ready yet. */
export interface Unready {
  /** Completes "waiting for …". */
  what: string
  /** How far it has come. It leads with the reason, if it is stuck. */
  progress?: string
  /** What to try if the wait times out. */
  advice?: string
  /** The object whose events call for the next look. Without one, it is polled. */
  watch?: { provider: string; claim: Claim }
  /** It may become ready this soon with no event. */
  withinMs?: number
  /** When the server itself will give up on it. */
  failsAt?: number
  /** Only a person can take it further. */
  awaitsPromotion?: boolean
  /** For an action: other requests may change the stack meanwhile. */
  freesStack?: boolean
}

/** Suspends the request, which then holds no worker. The code that threw this is run again at the next look. */
export class NotReady extends StackhandError {
  readonly found: Unready

  constructor(found: Unready) {
    super('internal', `it is still waiting for ${found.what}`)
    this.found = found
  }
}
