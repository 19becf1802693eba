// Large stored items, and what reading them costs by Redis's own counters.

import { limitsSchema, retentionSchema } from '../core/config/limits.ts'
import { firstState } from '../core/model/drift-state.ts'
import type { Change } from '../core/model/record.ts'
import type { StackRecord } from '../core/model/stack.ts'
import { newId } from '../store/redis/database.ts'
import type { Store } from '../store/store.ts'
import { numbered } from './figures.ts'

export interface Size {
  resources: number
  revisions: number
  /** Of each revision's document. */
  bytes: number
}

const CONFIG = { limits: limitsSchema.parse({}), retention: retentionSchema.parse({}) }

/** Bytes that Redis may send for an answer of this length. Encryption adds a third, and a page looks one item ahead. */
export const allowanceFor = (answered: number): number => 3 * answered + 16 * 1024

/** Stores a copy of a real stack's record, since applying thousands would take an hour, and a cancelled request for it. */
export async function storeCopy(store: Store, model: StackRecord, own: { name: string; owner: string }): Promise<void> {
  const { name, owner } = own
  await store.leases.holding(name, (lease) => store.stacks.save(lease, { ...model, ...own, id: newId('stk') }))
  // No worker takes this target.
  const request = { stack: name, action: 'check' as const, target: 'elsewhere' }
  const sender = { principal: { name: owner, roles: [] }, channel: 'api', owner }
  const { id } = await store.admission.submit(request, sender, CONFIG)
  await store.lifecycle.cancel(await store.requests.get(id), owner, 'api')
}

/** Stores a drifted stack like `model`, with as many entries in its drift history and the audit log as it has revisions. */
export async function storeLargeStack(store: Store, model: string, name: string, size: Size): Promise<void> {
  const small = await store.stacks.get(model)
  const first = small && (await store.stacks.revision(small))
  if (!small || !first) throw new Error(`there is no stack "${model}"`)
  const type = small.resources[0]?.type ?? ''
  const resources = numbered(size.resources, 'resource-').map((one) => ({ name: one, type, id: `${name}/${one}` }))
  const stack = {
    ...small,
    id: `stk_${name}`,
    name,
    resources,
    expiresAt: new Date(Date.now() + 7_200_000).toISOString(),
  }
  const changes = resources.map(({ name, id }): Change => {
    return { op: 'update', type, name, diff: [{ path: 'keys[0].value', object: id, from: 'by hand', to: '1' }] }
  })
  for (let number = 1; number <= size.revisions; number++) {
    const value = numbered(size.bytes / 10, `${number}:`)
      .join('')
      .padEnd(size.bytes, '.')
      .slice(0, size.bytes)
    const large = { type: 'consul:Keys', properties: { keys: [{ path: name, value }] } }
    const revision = { ...first, number, document: { ...first.document, resources: { large } } }
    await store.leases.holding(name, (lease) => store.stacks.save(lease, { ...stack, revision: number }, revision))
    const snapshot = await store.drift.snapshot(name)
    const at = new Date().toISOString()
    const state = { ...firstState(stack.id), status: 'drifted' as const, checkedAt: at, changes, entries: number }
    const entry = { at, status: state.status, changes, cause: null, request: null }
    if (snapshot) await store.drift.write(snapshot, { state, entry })
    await store.audit.add({
      event: 'request.succeeded',
      by: 'large',
      stack: name,
      objects: resources.map(({ id }) => id),
    })
  }
}

/** What Redis sends and how many commands it runs, those of scripts included, while `work` does. Nothing else may use it. */
export async function costOf<Result>(
  { db: { redis } }: Store,
  work: () => Promise<Result>,
): Promise<{ result: Result; bytes: number; commands: number }> {
  const before = await redis.info('stats')
  const result = await work()
  const after = await redis.info('stats')
  const counter = (info: string, name: string): number => Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(info)?.[1])
  const rise = (name: string): number => counter(after, name) - counter(before, name)
  return {
    result,
    bytes: rise('total_net_output_bytes') - before.length,
    commands: rise('total_commands_processed') - 1,
  }
}
