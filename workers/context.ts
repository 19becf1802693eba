import type { Config } from '../core/config/schema.ts'
import type { Log } from '../core/telemetry/log.ts'
import type { Prepared } from '../store/outbox/deliveries.ts'
import type { Store } from '../store/store.ts'
import type { CatchUp } from './maintenance/catch-up.ts'
import type { RunnerPool } from './pulumi/runner-pool.ts'
import type { Storage } from './state/published.ts'

export interface WorkerContext extends Storage {
  /** What a request's attempts call this worker. */
  name: string
  config: Config
  store: Store
  pool: RunnerPool
  catchUp: CatchUp
  /** Sends a callback that the worker has just stored, held for `holdMs`. */
  callbacks: { holdMs: number; send(held: Prepared): void }
  log: Log
  /** It will leave once it is idle. */
  drains: boolean
  /** Fires when the worker is stopping and its running requests are to be requeued. */
  shutdown: AbortSignal
}
