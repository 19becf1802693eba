import type { Access } from '../../core/access/access.ts'
import type { Config } from '../../core/config/schema.ts'
import type { AuditEntry } from '../../core/model/record.ts'
import { hasCode } from '../../core/util/errors.ts'
import type { Registry } from '../../stacks/provider/registry.ts'
import type { LookedUp } from '../../store/requests/admission.ts'
import type { Store } from '../../store/store.ts'

/** Someone who asks for something, with what it takes to answer. */
export interface Caller {
  config: Config
  registry: Registry
  store: Store
  access: Access
  channel: string
  /** What the audit log calls a refused call, in place of the use case's name. */
  operation?: string
  /** Throws once their token or session has ended, which ends a wait. */
  reauthenticate?(): Promise<unknown>
}

/** Counts a call against the caller's rate, and throws if it is one too many. It can look a stack up on the way. */
export function countCall({ store, config, access }: Caller, stack?: string): Promise<LookedUp | undefined> {
  return store.admission.countCall(access.principal, config.limits.requestsPerMinute, stack)
}

export async function audit(
  { store, access, channel }: Caller,
  event: string,
  about: Partial<AuditEntry>,
): Promise<void> {
  await store.audit.add({ event, by: access.name, channel, ...about })
}

const audited = new WeakSet<Error>()

/** Does something for a caller, and audits it once if it is forbidden. */
export async function auditingDenial<Result>(
  caller: Caller,
  about: { operation: string; stack?: string; request?: string },
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work()
  } catch (error) {
    if (!hasCode(error, 'forbidden') || audited.has(error)) throw error
    audited.add(error)
    await countCall(caller)
    await caller.store.audit.addDenial({
      by: caller.access.name,
      channel: caller.channel,
      stack: (error.about ?? about.stack)?.slice(0, 100),
      request: about.request?.slice(0, 100),
      detail: `${caller.operation ?? about.operation}: ${error.message}`,
    })
    throw error
  }
}
