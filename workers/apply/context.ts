import type { Progress } from '../../core/model/record.ts'
import type { Properties } from '../../core/util/json.ts'
import type { Lease } from '../../store/redis/database.ts'
import type { Store } from '../../store/store.ts'
import type { PlanContext } from '../plan/context.ts'
import type { Wait } from './wait.ts'

/** What writing needs besides: the stack's lease, and somewhere to report. */
export interface ApplyContext extends PlanContext {
  store: Store
  lease: Lease
  /** What the request is waiting for. The gate adds to it. */
  waits: Wait[]
  /** Plain data that is kept while the request is suspended. */
  memo: Properties
  /** The resources that an earlier pass of the request has written. */
  writtenEarlier: Set<string>
  /** Extends the lease, and throws the signal's reason if the request is cancelled or the lease is lost. */
  confirm(): Promise<void>
  report(progress: Progress): void
}
