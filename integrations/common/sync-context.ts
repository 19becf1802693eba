import type { Config } from '../../core/config/schema.ts'
import type { Registry } from '../../stacks/provider/registry.ts'
import type { SyncLease } from '../../store/redis/leases.ts'
import type { Store } from '../../store/store.ts'

/** How many sync tasks of one integration a worker runs at once. A service that is slow or down fills only these. */
export const SLOTS_PER_SERVICE = 4

/** One run of a sync task. */
export interface SyncContext<State, Event = never> {
  config: Config
  registry: Registry
  store: Store
  lease: SyncLease
  /** To be changed in place, and then saved. */
  state: State
  inbox: Event[]
  /** How many runs in a row have failed before this one. */
  failures: number
  /** With `handled`, that many of the inbox are done with. `watches` are requests whose changes schedule it from now on. */
  save(progress?: { handled?: number; watches?: string[] }): Promise<void>
}

/** An integration's worker entry. Says whether the task is over for good. It may be cut off anywhere, and then runs again. */
export type Handler<State, Event = never> = (task: SyncContext<State, Event>) => Promise<'over' | undefined>

/** Ends a run that cannot go on yet. It is no failure, and holds up no other task; an event still starts the next run. */
export class Postponed extends Error {
  readonly ms: number

  /** A `warning` is logged. */
  constructor(ms: number, warning?: string) {
    super(warning)
    this.ms = Math.ceil(ms)
  }
}
