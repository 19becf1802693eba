import { asStackhandError, hasCode, StackhandError } from '../../core/util/errors.ts'
import { unique } from '../../core/util/json.ts'
import type { Lease } from '../../store/redis/database.ts'
import type { Store } from '../../store/store.ts'
import { isAhead, readBackendStatus } from '../state/backend-status.ts'
import { type Published, readPublished, type Storage, serialsAhead } from '../state/published.ts'
import { restoreStack } from './restore-stack.ts'

export interface Rebuilt {
  restored: string[]
  unchanged: string[]
  /** What a person has to look at. */
  problems: string[]
}

/** Where Redis seems to have been lost, this fails unless the key opens a state. */
export async function tryKeyOnState(store: Store, storage: Storage): Promise<void> {
  if ((await store.stacks.names()).length === 0) await opensAnyState(store, storage)
}

/** Says whether there is a stack in the backend, and fails if there are some and the key opens none. */
export async function opensAnyState({ db }: Store, storage: Storage): Promise<boolean> {
  let refusal: StackhandError | undefined
  for (const name of await storage.backend.list()) {
    try {
      if ((await readPublished(name, storage, db))?.sidecar) return true
    } catch (error) {
      if (hasCode(error, 'wrong_key')) refusal ??= error
      else if (!hasCode(error, 'state_unreadable')) throw error
    }
  }
  if (!refusal) return false
  throw new StackhandError('wrong_key', `STACKHAND_KEY is not the key of ${storage.backend.title}: ${refusal.message}`)
}

/** Makes Redis agree with the state backend on each stack there: its record, current revision and claims. */
export async function rebuild(store: Store, storage: Storage): Promise<Rebuilt> {
  const result: Rebuilt = { restored: [], unchanged: [], problems: [] }
  const seen = new Set<string>()
  const clashing: string[] = []

  async function restore(lease: Lease, state: Published): Promise<'restored' | 'unchanged'> {
    if (!state.sidecar) throw new Error('its state was not written by stackhand')
    const { stack, claims } = state.sidecar
    const known = await store.stacks.get(stack.name)
    await restoreStack(store, lease, { inBackend: { state }, record: known })
    const clash = await store.claims.findClash(stack, claims)
    if (clash) throw new StackhandError('claimed', `one of its objects is held by the stack "${clash.holder.name}"`)
    return known?.id === stack.id && serialsAhead(state.sidecar, known) === 0 ? 'unchanged' : 'restored'
  }

  async function visit(name: string, mayClash: boolean): Promise<void> {
    try {
      await store.leases.holding(name, async (lease) => {
        const inBackend = await readBackendStatus(name, storage, store)
        const { state } = inBackend
        if (!state) {
          const known = await store.stacks.get(name)
          if (await isAhead(inBackend, known, store)) await restoreStack(store, lease, { inBackend, record: known })
          return
        }
        seen.add(name)
        const outcome = await restore(lease, state)
        result[mayClash ? outcome : 'restored'].push(name)
      })
    } catch (thrown) {
      const error = asStackhandError(thrown)
      if (error.code === 'unavailable') throw error
      seen.add(name)
      if (error.code === 'claimed' && mayClash) clashing.push(name)
      else result.problems.push(`${name}: ${error.message}`)
    }
  }

  for (const name of unique([...(await storage.backend.list()), ...(await store.stacks.names())]))
    await visit(name, true)
  // The other stack may have let go of the object since, when it was restored itself.
  for (const name of clashing) await visit(name, false)
  for (const name of await store.stacks.names()) {
    if (seen.has(name) || !(await store.stacks.get(name))?.resources.length) continue
    result.problems.push(`${name}: Redis knows it, but it has no state here; if that is lost, release it`)
  }
  await store.audit.add({ event: 'stacks.rebuilt', by: 'cli' })
  return result
}
