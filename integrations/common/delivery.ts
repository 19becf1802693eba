import type { Config } from '../../core/config/schema.ts'
import type { Log } from '../../core/telemetry/log.ts'
import type { Registry } from '../../stacks/provider/registry.ts'
import type { Receipt } from '../../store/outbox/receipts.ts'
import type { Store } from '../../store/store.ts'
import type { Raw } from './verify.ts'

/** One call of a hook: all that its handler needs. */
export interface Delivery extends Raw {
  /** Of the hook. */
  name: string
  /** Where the sender reached us. */
  origin: string
  config: Config
  registry: Registry
  store: Store
  log: Log
  /** Says what became of it, for the list of recent deliveries. */
  note(receipt: Omit<Receipt, 'at' | 'source'>): Promise<void>
}
