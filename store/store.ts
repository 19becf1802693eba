import type { Redis } from 'ioredis'
import type { Keyring } from '../core/crypto/keyring.ts'
import type { Log } from '../core/telemetry/log.ts'
import { Cache } from './admin/cache.ts'
import { Freezes } from './admin/freezes.ts'
import { Installation } from './admin/installation.ts'
import { Repositories } from './admin/repositories.ts'
import { Sessions } from './admin/sessions.ts'
import { Tokens } from './admin/tokens.ts'
import { Audit } from './audit.ts'
import { Metrics } from './metrics.ts'
import { Deliveries } from './outbox/deliveries.ts'
import { NO_NOTIFIER, type Notifier } from './outbox/notifier.ts'
import { Receipts } from './outbox/receipts.ts'
import { SyncTasks } from './outbox/sync-tasks.ts'
import { Database } from './redis/database.ts'
import { Leases } from './redis/leases.ts'
import { Queues } from './redis/queues.ts'
import { Admission } from './requests/admission.ts'
import { Events } from './requests/events.ts'
import { Fleet } from './requests/fleet.ts'
import { Lifecycle } from './requests/lifecycle.ts'
import { TouchedObjects } from './requests/objects.ts'
import { Requests } from './requests/requests.ts'
import { Suspensions } from './requests/suspensions.ts'
import { Rollouts } from './rollouts/rollouts.ts'
import { Census } from './stacks/census.ts'
import { Checks } from './stacks/checks.ts'
import { Claims } from './stacks/claims.ts'
import { Drift } from './stacks/drift.ts'
import { Publications } from './stacks/publications.ts'
import { Revisions } from './stacks/revisions.ts'
import { Stacks } from './stacks/stacks.ts'

/** Everything that stackhand keeps in Redis. */
export type Store = ReturnType<typeof openStore>

/** The store owns `redis` from here on, and closes it. `onWork` hears of each new job for a worker. */
export function openStore(
  redis: Redis,
  keyring: Keyring,
  onWork: () => void = () => {},
  notifier: Notifier = NO_NOTIFIER,
  log: Log = () => {},
) {
  const db = new Database(redis, keyring)
  const queues = new Queues(db, onWork)
  const events = new Events(db)
  const deliveries = new Deliveries(db, { queues })
  const fleet = new Fleet(db)
  const requests = new Requests(db, { deliveries, fleet })
  const objects = new TouchedObjects(db)
  const metrics = new Metrics(db)
  const stacks = new Stacks(db)
  const tokens = new Tokens(db)
  return {
    db,
    admission: new Admission(db, { queues, tokens, log }),
    audit: new Audit(db, { log }),
    census: new Census(db),
    checks: new Checks(db, { queues }),
    claims: new Claims(db),
    deliveries,
    drift: new Drift(db),
    syncTasks: new SyncTasks(db, { deliveries }),
    events,
    fleet,
    freezes: new Freezes(db),
    installation: new Installation(db),
    leases: new Leases(db),
    lifecycle: new Lifecycle(db, { requests, objects, events, deliveries, queues, notifier, log }),
    receipts: new Receipts(db, { metrics }),
    publications: new Publications(db),
    cache: new Cache(db),
    metrics,
    notifier,
    objects,
    repositories: new Repositories(db),
    requests,
    revisions: new Revisions(db, { stacks }),
    rollouts: new Rollouts(db, { deliveries, notifier }),
    sessions: new Sessions(db),
    stacks,
    suspensions: new Suspensions(db, { requests, events, deliveries, queues, notifier }),
    tokens,
    async close() {
      events.close()
      await queues.close()
      redis.disconnect()
    },
  }
}
