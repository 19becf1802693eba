import type { Redis } from 'ioredis'
import type { Keyring } from '../keyring.ts'
import { Audit } from './audit.ts'
import { Claims } from './claims.ts'
import { Database } from './database.ts'
import { Deliveries } from './deliveries.ts'
import { Events } from './events.ts'
import { Lifecycle } from './lifecycle.ts'
import { Queues } from './queues.ts'
import { Requests } from './requests.ts'
import { Stacks } from './stacks.ts'
import { Tokens } from './tokens.ts'

/** Everything that stackhand keeps in Redis. */
export interface Store {
  db: Database
  audit: Audit
  claims: Claims
  deliveries: Deliveries
  events: Events
  lifecycle: Lifecycle
  requests: Requests
  stacks: Stacks
  tokens: Tokens
  close(): Promise<void>
}

/** The store owns `redis` from here on, and closes it. */
export function openStore(redis: Redis, keyring: Keyring): Store {
  const db = new Database(redis, keyring)
  const queues = new Queues(redis)
  const events = new Events(db)
  const deliveries = new Deliveries(db, queues)
  const requests = new Requests(db, deliveries)
  return {
    db,
    audit: new Audit(db),
    claims: new Claims(db),
    deliveries,
    events,
    lifecycle: new Lifecycle(db, { requests, events, deliveries, queues }),
    requests,
    stacks: new Stacks(db),
    tokens: new Tokens(db),
    async close() {
      events.close()
      await queues.close()
      redis.disconnect()
    },
  }
}
