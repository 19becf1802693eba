import { asStackhandError, hasCode, StackhandError } from '../../core/errors.ts'
import type { Lease } from '../../core/store/database.ts'
import type { Store } from '../../core/store/store.ts'
import type { Entry } from '../state/entry.ts'
import { lead, type Published, readPublished, type Storage } from '../state/published.ts'

export interface Rebuilt {
  restored: string[]
  unchanged: string[]
  /** What a person has to look at. */
  problems: string[]
}

/** Works out the claims of a state that does not list them. */
export type ClaimKeys = (target: string, entries: Entry[]) => Promise<string[]>

/** Whether Redis seems to have been lost. If so, this fails unless the key opens a state. */
export async function hasForgottenStacks(store: Store, storage: Storage): Promise<boolean> {
  if ((await store.stacks.names()).length > 0) return false
  return opensAnyState(store, storage)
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
export async function rebuild(store: Store, storage: Storage, claimKeys: ClaimKeys): Promise<Rebuilt> {
  const result: Rebuilt = { restored: [], unchanged: [], problems: [] }
  const seen = new Set<string>()
  const clashing: string[] = []

  async function restore(lease: Lease, { entries, sidecar }: Published): Promise<'restored' | 'unchanged'> {
    if (!sidecar) throw new Error('its state was not written by stackhand')
    const { stack, revision } = sidecar
    const keys = sidecar.claims ?? (await claimKeys(stack.target, entries))
    const known = await store.stacks.get(stack.name)
    const ahead = known?.id === stack.id ? lead(sidecar, known) : undefined
    if (known && ahead === undefined) {
      await store.claims.reconcile(lease, known, [])
      await store.stacks.remove(lease, known)
    }
    // A journal belongs to the recorded state, or to the next if a worker died between publishing and recording that.
    if (ahead === 0 || ahead === 1) await store.claims.add(lease, stack, keys)
    else await store.claims.reconcile(lease, stack, keys)
    // Even a record that stays is saved, which makes its entries in the indexes again.
    await store.stacks.save(lease, known && ahead === 0 ? known : stack, ahead === 0 ? undefined : revision)
    const clash = await store.claims.findClash(stack, keys)
    if (clash) throw new StackhandError('claimed', `one of its objects is held by the stack "${clash.holder.name}"`)
    return ahead === 0 ? 'unchanged' : 'restored'
  }

  async function visit(name: string, mayClash: boolean): Promise<void> {
    try {
      await store.leases.holding(name, async (lease) => {
        const state = await readPublished(name, storage, store.db)
        if (!state) return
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

  for (const name of await storage.backend.list()) await visit(name, true)
  // The other stack may have let go of the object since, when its own turn came.
  for (const name of clashing) await visit(name, false)
  for (const name of await store.stacks.names()) {
    if (seen.has(name) || !(await store.stacks.get(name))?.resources.length) continue
    result.problems.push(`${name}: Redis knows it, but it has no state here; if it was destroyed, release it`)
  }
  await store.audit.add({ event: 'stacks.rebuilt', by: 'cli' })
  return result
}
