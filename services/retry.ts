import { z } from 'zod'
import { Problems } from '../core/input/problems.ts'
import { wrongStatus } from '../core/lifecycle/completion.ts'
import { isFinal } from '../core/model/record.ts'
import { type ChangeRequest, requestSchema } from '../core/model/request.ts'
import { traitsOf } from '../core/model/request-kinds.ts'
import { checkWindow } from '../core/model/window.ts'
import { StackhandError } from '../core/util/errors.ts'
import { canonicalJson } from '../core/util/json.ts'
import { analyzeDocument } from '../stacks/document/analyze.ts'
import type { Queued } from '../store/requests/admission.ts'
import { type Caller, countCall } from './access/caller.ts'
import { visibleRequest } from './access/visibility.ts'
import { submitRepair } from './drift/commands.ts'
import { enqueue } from './requests/enqueue.ts'
import { prepare } from './requests/intake.ts'

const { reason, ifRevision, ifPlan, notBefore, notAfter } = requestSchema.shape

export const retrying = z.strictObject({
  action: z.literal('plan').optional().describe('Only shows what it would do now'),
  reason,
  ifRevision,
  ifPlan,
  notBefore,
  notAfter,
})

/** What held for the first sending alone. */
const UNSENT = {
  ifPlan: undefined,
  notBefore: undefined,
  notAfter: undefined,
  breakGlass: undefined,
  rollout: undefined,
}

/** Queues what a request asked for as a new request of the caller's, with every check that one gets. */
export async function retry(
  caller: Caller,
  id: string,
  fields: z.output<typeof retrying>,
  key?: string,
): Promise<Queued> {
  const { config, registry, access, channel } = caller
  const first = await retriable(caller, id)
  if (first.repair) return submitRepair(caller, first.stack, fields, key)
  await countCall(caller)
  const idempotency = key === undefined ? undefined : { key, body: canonicalJson({ retry: id, ...fields }) }
  return enqueue(caller, { principal: access.principal, channel, idempotency, origin: `retry of ${id}` }, () => {
    // The first request's receiver would take a plan's result for that of the change.
    const asPlan = fields.action && { planOf: first.action as ChangeRequest['planOf'], callback: undefined }
    // A request for a new stack never overwrites one. Any other may be planned anew, and sent for the revision of that plan.
    const ifRevision = first.ifRevision === 0 ? 0 : (fields.ifRevision ?? (asPlan ? undefined : first.ifRevision))
    const request = { ...first, ...UNSENT, ...fields, ...asPlan, ifRevision }
    const { stack, document, needsApproval } = request
    const problems = new Problems()
    checkWindow(request, problems)
    const analysis = document && analyzeDocument(registry, document, stack, problems, { limits: config.limits })
    return prepare(caller, stack, { request, analysis }, { needsApproval }, problems)
  })
}

async function retriable({ store, access }: Caller, id: string): Promise<ChangeRequest> {
  const { record } = await visibleRequest(store, access, id, 'none')
  // A request may hold secrets, which nobody else may send to a stack that they have not reached already.
  if (record.requester !== access.name && (await store.stacks.brief(record.stack))?.halfApplied !== id) {
    throw new StackhandError('forbidden', 'only its requester can retry it, unless it has left its stack half-applied')
  }
  if (!isFinal(record.status) || record.status === 'succeeded') throw wrongStatus(record.status, 'retried')
  const request = await store.requests.body(id)
  if (request && traitsOf(request).writes && !traitsOf(request).isAutomatic) return request
  throw new StackhandError('wrong_status', 'only a change that someone has asked for can be retried')
}
