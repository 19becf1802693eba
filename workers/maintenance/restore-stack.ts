import type { StackRecord } from '../../core/model/stack.ts'
import type { Log } from '../../core/telemetry/log.ts'
import type { Lease } from '../../store/redis/database.ts'
import type { Store } from '../../store/store.ts'
import {
  type BackendStatus,
  isKnownToRedis,
  leftObjectsOf,
  publisherOf,
  supersededError,
} from '../state/backend-status.ts'
import { serialsAhead } from '../state/published.ts'

/** What the state backend says of a stack, and Redis's record of it. */
export type Copies = { inBackend: BackendStatus; record?: StackRecord }
export type Reporter = { store: Store; log: Log }

/** No token or person can have this name. */
const RECOVERY_ACTOR = '(recovery)'

/**
 * Makes Redis say of one stack what the backend says: its record, its current revision, its claims and what it has
 * left behind. The record comes last, so whatever is cut off here is found again.
 */
export async function restoreStack(store: Store, lease: Lease, { inBackend, record }: Copies): Promise<void> {
  const { claims, stacks } = store
  const sidecar = inBackend.state?.sidecar
  const isKnown = await isKnownToRedis(inBackend, store)
  if (!isKnown) await expireSuperseded(store, lease.stack, inBackend)
  await claims.leave(lease, leftObjectsOf(inBackend))
  if (record && record.id !== sidecar?.stack.id) {
    await claims.reconcile(lease, record, [])
    await stacks.remove(lease, record)
  }
  if (!sidecar) return
  const { stack, revision } = sidecar
  const ahead = record?.id === stack.id ? serialsAhead(sidecar, record) : undefined
  // A journal belongs to the recorded state, or to the next if a worker died between publishing and recording that.
  if (ahead === 0 || (ahead === 1 && isKnown)) await claims.add(lease, stack, sidecar.claims)
  else await claims.reconcile(lease, stack, sidecar.claims)
  // Even a record that stays is saved, which makes its entries in the indexes again.
  await stacks.save(lease, record && ahead === 0 ? record : stack, revision)
}

/** The same for a worker, which also says so, unless it only finishes what another began before it died. */
export async function restoreAndReport({ store, log }: Reporter, lease: Lease, copies: Copies): Promise<void> {
  const { inBackend, record } = copies
  await restoreStack(store, lease, copies)
  if (record && (await isKnownToRedis(inBackend, store))) return
  const stack = inBackend.state?.sidecar?.stack
  const detail = stack ? `revision ${stack.revision} is taken from the state` : 'it has been destroyed or released'
  log('warn', `Redis was older than the state backend: ${detail}`, { stack: lease.stack })
  const { target } = stack ?? record ?? {}
  await store.audit.add({ event: 'stack.recovered', by: RECOVERY_ACTOR, stack: lease.stack, target, detail })
}

async function expireSuperseded(store: Store, stack: string, inBackend: BackendStatus): Promise<void> {
  const publisher = publisherOf(inBackend)
  if (publisher) await store.publications.continueAfter(publisher)
  for (const request of await store.publications.openRequests(stack)) {
    const onlyReads = request.action === 'plan' || request.action === 'check'
    const reason = !onlyReads && (await supersededError(inBackend, request, store))
    if (!reason) continue
    const error = { code: reason.code, message: reason.message, resource: null }
    await store.lifecycle.abandon(await store.requests.get(request.id), error, 'expired')
  }
}
