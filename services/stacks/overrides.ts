import type { Config } from '../../core/config/schema.ts'
import type { Principal } from '../../core/model/identity.ts'
import type { StackBrief } from '../../core/model/stack.ts'
import type { Store } from '../../store/store.ts'
import { enqueue } from '../requests/enqueue.ts'

const AGAIN_AFTER_MS = 3_600_000

/** Sends the scale that clears each of a stack's overrides whose time is up. One that fails is sent again later. */
export async function endOverrides(
  service: { store: Store; config: Pick<Config, 'limits' | 'retention'> },
  { name, target, owner, settings, overrides = [] }: StackBrief,
  principal: Principal,
): Promise<void> {
  for (const { resource, group, until, request: setBy } of overrides) {
    const round = until ? Math.floor((Date.now() - Date.parse(until)) / AGAIN_AFTER_MS) : -1
    if (round < 0) continue
    const request = {
      stack: name,
      action: 'scale' as const,
      target,
      reason: `the override of ${setBy} ended at ${until}`,
      callback: settings.callbackUrl ? { url: settings.callbackUrl } : undefined,
      operation: { resource, group, count: null },
      endsOverride: setBy,
    }
    const sender = { principal, channel: 'expiry', idempotency: { key: `${setBy} ${round}`, body: '' } }
    await enqueue(service, sender, () => ({ request, owner }))
  }
}
