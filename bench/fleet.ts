import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { BUILT_IN } from '../stacks/built-in.ts'
import type { Stored } from '../stacks/consul/kv.ts'
import { newId } from '../store/redis/database.ts'
import { restoreStack } from '../workers/maintenance/restore-stack.ts'
import { LAYOUT } from '../workers/state/backend.ts'
import { StateCipher } from '../workers/state/cipher.ts'
import { FileBackend } from '../workers/state/file-backend.ts'
import { encodePublished, type Published, readPublished } from '../workers/state/published.ts'
import { inLanes } from './figures.ts'
import type { Rig } from './rig.ts'

/** Consul's limit. */
const PER_TRANSACTION = 64

/**
 * Copies a stack under other names, with its state, its claims and its keys in Consul, which start with `fleet/` and
 * its name. Applying a thousand would take longer than all that is measured.
 */
export async function copyStack(rig: Rig, model: string, names: string[]): Promise<void> {
  const { store, sandbox } = rig
  const backend = new FileBackend('file://.stackhand/state', sandbox.folder)
  const cipher = await StateCipher.derive(store.db.keyring, store.cache)
  const original = await readPublished(model, { backend, cipher, registry: BUILT_IN }, store.db)
  if (!original?.sidecar) throw new Error(`${model} has no state`)
  const [text, { id }] = [JSON.stringify(original), original.sidecar.stack]
  await copyKeys(rig, model, names)
  await inLanes(names, 64, async (name) => {
    const state: Required<Published> = JSON.parse(text.replaceAll(model, name).replaceAll(id, newId('stk')))
    await store.leases.holding(name, async (lease) => {
      // Nobody else writes it, and it need not outlive a power cut.
      const file = join(backend.title, LAYOUT.stacks, `${name}.json`)
      writeFileSync(file, encodePublished(state.entries, state.sidecar, cipher, store.db))
      await restoreStack(store, lease, { inBackend: { state } })
    })
  })
}

async function copyKeys({ consul }: Rig, model: string, names: string[]): Promise<void> {
  const keys = await consul<Stored[]>(`/v1/kv/fleet/${model}?recurse`)
  const writes = names.flatMap((name) =>
    keys.map(({ Key, Value }) => ({ KV: { Verb: 'set', Key: Key.replace(model, name), Value } })),
  )
  for (let at = 0; at < writes.length; at += PER_TRANSACTION)
    await consul('/v1/txn', { method: 'PUT', body: JSON.stringify(writes.slice(at, at + PER_TRANSACTION)) })
}
