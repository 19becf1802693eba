import type { Config } from '../../core/config/schema.ts'
import { freezeOn } from '../../core/model/freeze.ts'
import type { Principal } from '../../core/model/identity.ts'
import type { Freeze } from '../../core/model/record.ts'
import type { Store } from '../../store/store.ts'
import { messagesAbout } from '../notifications/notify.ts'
import { enqueue } from '../requests/enqueue.ts'
import { endOverrides } from './overrides.ts'

/** Who asks when a stack's time is up. No token or person can have this name. */
const EXPIRY_PRINCIPAL: Principal = { name: '(expiry)', roles: [] }

/** A destroy that fails is asked for again this much later. */
const AGAIN_AFTER_MS = 3_600_000

type Settings = Pick<Config, 'freezes' | 'limits' | 'retention'>

/** What falls due by the clock: the ends of freezes, overrides and stacks, and windows. Anyone may run it, at any time. */
export async function runScheduledTasks(store: Store, config: Settings): Promise<void> {
  const freezes = await store.freezes.current(config.freezes)
  for (const held of await store.lifecycle.held()) {
    // A scheduled request that meets a freeze is held again by its next attempt, which then says so.
    const isDue = held.opensAt === undefined ? !freezeOn(freezes, held) : held.opensAt <= Date.now()
    if (isDue) await store.lifecycle.resume(held, config.limits)
  }
  const work = [
    ...(await store.stacks.due('warnings')).map((name) => warn(store, name)),
    ...(await store.stacks.due('expiries')).map((name) => expire(store, config, freezes, name)),
    ...(await store.stacks.due('overrideEnds')).map(async (name) => {
      const stack = await store.stacks.brief(name)
      if (stack && !freezeOn(freezes, { stack: name, target: stack.target }))
        await endOverrides({ store, config }, stack, EXPIRY_PRINCIPAL)
    }),
  ]
  // One stack that cannot be read holds up no other.
  for (const result of await Promise.allSettled(work)) if (result.status === 'rejected') throw result.reason
}

async function warn(store: Store, name: string): Promise<void> {
  const stack = await store.stacks.get(name)
  if (!stack?.expiresAt) return
  const messages = messagesAbout(store, stack, 'stack.expiring', { expiresAt: stack.expiresAt })
  if (await store.stacks.noteWarned(stack, EXPIRY_PRINCIPAL.name, messages)) await store.deliveries.dispatch(messages)
}

async function expire(store: Store, config: Settings, freezes: Freeze[], name: string): Promise<void> {
  const stack = await store.stacks.brief(name)
  if (!stack?.expiresAt || freezeOn(freezes, { stack: name, target: stack.target })) return
  const { id, target, owner, expiresAt, settings } = stack
  const round = Math.floor((Date.now() - Date.parse(expiresAt)) / AGAIN_AFTER_MS)
  if (round < 0) return
  const request = {
    stack: name,
    action: 'destroy' as const,
    target,
    reason: `it expired at ${expiresAt}`,
    callback: settings.callbackUrl ? { url: settings.callbackUrl } : undefined,
    expiry: { id, at: expiresAt },
  }
  const idempotency = { key: `${id} ${expiresAt} ${round}`, body: '' }
  const sender = { principal: EXPIRY_PRINCIPAL, channel: 'expiry', idempotency }
  await enqueue({ store, config }, sender, () => ({ request, owner }))
}
