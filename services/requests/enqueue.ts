import type { Config } from '../../core/config/schema.ts'
import { storageBoundOf } from '../../core/lifecycle/storage.ts'
import type { ChangeRequest } from '../../core/model/request.ts'
import { describeWindow } from '../../core/model/window.ts'
import type { Queued, Sender } from '../../store/requests/admission.ts'
import type { Store } from '../../store/store.ts'

/** `origin` is for the audit log: where the request came from, such as a commit. */
export type Source = Omit<Sender, 'summary' | 'storage'> & { origin?: string }
export type Prepared = { request: ChangeRequest } & Pick<Sender, 'owner' | 'naming'>

/**
 * The one way into a stack's queue, for people, hooks and stackhand itself. A retry is not prepared
 * again: it must get its answer even if the request could no longer be made, as after a destroy.
 */
export async function enqueue(
  { store, config }: { store: Store; config: Pick<Config, 'limits' | 'retention'> },
  sender: Source,
  prepare: () => Prepared | Promise<Prepared>,
): Promise<Queued> {
  const earlier = sender.idempotency && (await store.admission.earlier(sender.principal, sender.idempotency))
  if (earlier) return { id: earlier }
  const { request, ...found } = await prepare()
  const summary = summaryOf(request, sender.origin)
  const storage = storageBoundOf(request, config.limits)
  const queued = await store.admission.submit(request, { ...sender, ...found, summary, storage }, config)
  if (sender.series) await store.lifecycle.supersede(request.stack, queued.id, sender.series)
  return queued
}

/** How a request said what it wants. It names no value, since any may be secret. */
function summaryOf(
  {
    planOf,
    move,
    adopt,
    template,
    set,
    upgrade,
    revision,
    ttl,
    drift,
    snooze,
    repair,
    notBefore,
    notAfter,
  }: ChangeRequest,
  origin?: string,
): string | undefined {
  const parts = [
    origin,
    planOf && `plan of ${planOf}`,
    template && `${template.pinned ? 'promote' : 'template'} ${template.name}`,
    set && Object.keys(set).length > 0 && `set ${Object.keys(set).join(' ')}`,
    upgrade && 'upgrade',
    adopt && 'adopt',
    move && `${move.resource} to ${move.to}`,
    revision && `revision ${revision}`,
    ttl !== undefined && `ttl ${ttl}`,
    drift !== undefined && (drift ? `drift.remediate ${drift.remediate}` : `drift ${drift}`),
    snooze && `snooze ${snooze}`,
    repair && `repair of revision ${repair.revision}`,
    describeWindow({ notBefore, notAfter }),
  ]
  return parts.filter(Boolean).join(', ') || undefined
}
