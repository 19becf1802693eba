import type { Config } from '../../core/config/schema.ts'
import { hasCode } from '../../core/errors.ts'
import type { Status } from '../../core/record.ts'
import type { Outcome } from '../../core/store/requests.ts'
import type { OpenStack } from './open-stack.ts'
import type { Run } from './run.ts'

/**
 * What a request's end means for others. It comes before the final status is stored, and can be repeated, so that a
 * crash in between loses none of it.
 */
export async function followUp(
  run: Run,
  stack: OpenStack,
  status: Status,
  outcome: Outcome,
  config: Config,
): Promise<void> {
  const { id, request, principal, store } = run
  if (request.action === 'plan' || request.action === 'check') return
  const hasChanged = stack.revision?.request === id || request.action === 'destroy' || request.action === 'release'
  if (status === 'succeeded' && hasChanged) await store.lifecycle.supersede(request.stack, id)
  if (status !== 'failed' || request.onFailure !== 'rollback' || !stack.revision) return

  const hasBegun = (await store.events.all(id)).some(({ type }) => type === 'step')
  if (!hasBegun) return
  const { target, callback, breakGlass } = request
  const { number } = stack.revision
  const rollback = {
    stack: request.stack,
    action: 'rollback' as const,
    target,
    callback,
    breakGlass,
    reason: `${id} failed`,
    revision: number,
    ifRevision: number,
    restores: true,
  }
  const sender = {
    principal,
    channel: 'onFailure',
    owner: stack.record.owner,
    idempotency: { key: `rollback ${id}`, body: '' },
  }
  const note = await store.admission.submit(rollback, sender, config).then(
    (next) => `going back to revision ${number} with the request ${next}`,
    (error) => (hasCode(error, 'queue_full') ? `it is not rolled back: ${error.message}` : Promise.reject(error)),
  )
  outcome.notes = [...outcome.notes, note]
}
