import { BUILT_IN } from '../stacks/built-in.ts'
import { newId } from '../store/redis/database.ts'
import { restoreStack } from '../workers/maintenance/restore-stack.ts'
import { StateCipher } from '../workers/state/cipher.ts'
import { FileBackend } from '../workers/state/file-backend.ts'
import { encodePublished, type Published, readPublished } from '../workers/state/published.ts'
import { inLanes } from './figures.ts'
import type { Rig } from './rig.ts'

/**
 * Copies a stack of the fleet's template under other names, with its state, its claim and its key in Consul.
 * Applying a thousand would take longer than all that is measured.
 */
export async function copyStack({ store, sandbox, consul }: Rig, model: string, names: string[]): Promise<void> {
  const backend = new FileBackend('file://.stackhand/state', sandbox.folder)
  const cipher = await StateCipher.derive(store.db.keyring, store.cache)
  const original = await readPublished(model, { backend, cipher, registry: BUILT_IN }, store.db)
  if (!original?.sidecar) throw new Error(`${model} has no state`)
  const [text, { id }] = [JSON.stringify(original), original.sidecar.stack]
  await inLanes(names, 32, async (name) => {
    const state: Required<Published> = JSON.parse(text.replaceAll(model, name).replaceAll(id, newId('stk')))
    await consul(`/v1/kv/fleet/${name}`, { method: 'PUT', body: '0' })
    await store.leases.holding(name, async (lease) => {
      const writer = await backend.takeOver(lease, () => store.leases.confirm(lease))
      await writer.publish(encodePublished(state.entries, state.sidecar, cipher, store.db))
      await writer.close()
      await restoreStack(store, lease, { inBackend: { state } })
    })
  })
}
