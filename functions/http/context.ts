import type { Context } from 'hono'
import type { Config } from '../../core/config/schema.ts'
import type { Keyring } from '../../core/crypto/keyring.ts'
import type { Log } from '../../core/telemetry/log.ts'
import type { Registry } from '../../stacks/provider/registry.ts'
import type { Store } from '../../store/store.ts'

/** What an entry gives the app with each HTTP request. */
export interface Services {
  config: Config
  registry(store: () => Store): Promise<Registry>
  keyring: Keyring
  log: Log
  /** Called only by routes that need Redis. */
  store(): Store
}

export type HttpContext = Context<{ Bindings: Services }>
