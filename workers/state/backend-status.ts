import type { StackRecord } from '../../core/model/stack.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { readVersioned, timeOfId } from '../../store/redis/database.ts'
import type { LeftObjects } from '../../store/stacks/claims.ts'
import type { Publisher } from '../../store/stacks/publications.ts'
import type { Store } from '../../store/store.ts'
import { type Published, readPublished, type Storage, serialsAhead } from './published.ts'

/** Stays in the backend after a stack's state has gone, so that an older Redis can tell "removed" from "lost". */
export interface Removal {
  stackId: string
  at: string
  by?: Publisher
  left?: LeftObjects
}

/** What the backend says about a stack: it has a state, or was removed, or neither. */
export interface BackendStatus {
  state?: Published
  removal?: Removal
  /** Of the state that was read, even if that was only left over from a removal. */
  digest?: string
}

export async function readBackendStatus(name: string, storage: Storage, { db }: Store): Promise<BackendStatus> {
  const read = (): Promise<Published | undefined> => readPublished(name, storage, db)
  // Finding nothing counts only if the backend is there both before and after.
  const state = (await read()) ?? (await storage.backend.confirm().then(read))
  const digest = state?.digest
  if (state?.entries.length) return { state, digest }
  const text = await storage.backend.removal(name)
  if (!state) await storage.backend.confirm()
  const removal = text === undefined ? undefined : readRemoval(name, text)
  const stack = state?.sidecar?.stack
  const isLeftOver = stack && removal?.stackId === stack.id && removal.at >= stack.updatedAt
  return state && !isLeftOver ? { state, digest } : { removal, digest }
}

function readRemoval(name: string, text: string): Removal {
  try {
    return readVersioned(text, `the note that "${name}" was removed`)
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error
    throw new StackhandError('state_unreadable', `the note in the state backend that "${name}" was removed is damaged`)
  }
}

export function publisherOf({ state, removal }: BackendStatus): Publisher | undefined {
  return state?.sidecar?.by ?? removal?.by
}

export function leftObjectsOf({ state, removal }: BackendStatus): LeftObjects {
  return state?.sidecar?.left ?? removal?.left ?? {}
}

/** Whether Redis has the attempt that last changed the stack in the backend. */
export async function isKnownToRedis(inBackend: BackendStatus, { publications }: Store): Promise<boolean> {
  const publisher = publisherOf(inBackend)
  return publisher === undefined || publications.knows(publisher)
}

/** Whether the backend knows a later form of the stack than `record`, which is what Redis has. */
export async function isAhead(
  inBackend: BackendStatus,
  record: StackRecord | undefined,
  store: Store,
): Promise<boolean> {
  const { state, removal } = inBackend
  const sidecar = state?.sidecar
  if (sidecar && !record) return !(await store.publications.wasRemoved(sidecar.stack.id))
  if (sidecar && record)
    return sidecar.stack.id === record.id
      ? serialsAhead(sidecar, record) > 0
      : sidecar.stack.createdAt > record.createdAt
  if (!removal || !record || removal.at < record.updatedAt) return false
  return removal.stackId === record.id || !(await isKnownToRedis(inBackend, store))
}

/**
 * Why a request must not run, if it comes from an older Redis and a later request has changed the stack since.
 * One that was accepted after that change may have an early place too, where Redis has begun to count again.
 */
export async function supersededError(
  inBackend: BackendStatus,
  { id, place }: { id: string; place: number },
  store: Store,
): Promise<StackhandError | undefined> {
  const publisher = publisherOf(inBackend)
  const changedAt = Date.parse(inBackend.state?.sidecar?.stack.updatedAt ?? inBackend.removal?.at ?? '')
  const isEarlier = publisher && publisher.request !== id && place < publisher.place && timeOfId(id) < changedAt
  if (!isEarlier) return undefined
  const mayComeLater = publisher.passes || (await store.publications.mayHaveStoodAside(id))
  if (mayComeLater && (await isKnownToRedis(inBackend, store))) return undefined
  const message = `Redis has gone back to an older copy, and the later request ${publisher.request} has changed the stack`
  return new StackhandError('superseded', `${message}; this one may have run before that, and is not run again`)
}
