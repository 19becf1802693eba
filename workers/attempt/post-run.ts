import type { Config } from '../../core/config/schema.ts'
import type { Outcome } from '../../core/lifecycle/completion.ts'
import type { Hold } from '../../core/lifecycle/hold.ts'
import type { Finding } from '../../core/model/drift-state.ts'
import type { Status } from '../../core/model/record.ts'
import { traitsOf } from '../../core/model/request-kinds.ts'
import { hasCode } from '../../core/util/errors.ts'
import { observeUnder } from '../../services/drift/observe.ts'
import { enqueue } from '../../services/requests/enqueue.ts'
import { withDrift } from '../../store/stacks/briefs.ts'
import type { DriftSnapshot } from '../../store/stacks/drift.ts'
import { changedUpstreams } from '../drift/upstreams.ts'
import type { AttemptContext } from './context.ts'
import type { OpenStack } from './open-stack.ts'
import { checkReaders } from './readers.ts'
import { tellRollout } from './rollout.ts'

/** How an attempt went. It may have failed before it had a context or a stack. */
export interface Performed {
  context?: AttemptContext
  stack?: OpenStack
  status: Status
  outcome: Outcome
  hold?: Hold
  /** As the attempt found it. */
  snapshot?: DriftSnapshot
  /** Resolves when the stack is closed and all progress is stored. */
  closed: Promise<unknown>
  /** It has not ended, but waits for its target. */
  isSuspended: boolean
}

/**
 * What a request's end means for others. It comes before the final status is stored, and can be repeated, so that a
 * crash in between loses none of it.
 */
export async function postRun(context: AttemptContext, performed: Performed, config: Config): Promise<void> {
  const { stack, status, outcome } = performed
  const { id, request, principal, store } = context
  await tellRollout(context, status)
  const { supersedes, writes } = traitsOf(request)
  const outdates = supersedes === 'always' || (supersedes === 'ifRevised' && stack?.revision?.request === id)
  if (status === 'succeeded' && outdates) await store.lifecycle.supersede(request.stack, id)
  const finding = findingOf(context, performed)
  if (finding)
    await Promise.all([
      finding.kind === 'applied' && checkReaders(context),
      noteFinding(context, performed, finding, config),
    ])
  if (status !== 'failed' || !writes || request.onFailure !== 'rollback' || !stack?.revision) return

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
  const sender = { principal, channel: 'onFailure', idempotency: { key: `rollback ${id}`, body: '' } }
  const note = await enqueue({ store, config }, sender, () => ({ request: rollback, owner: stack.record.owner })).then(
    (next) => `going back to revision ${number} with the request ${next.id}`,
    (error) => (hasCode(error, 'queue_full') ? `it is not rolled back: ${error.message}` : Promise.reject(error)),
  )
  outcome.notes = [...outcome.notes, note]
}

async function noteFinding(
  context: AttemptContext,
  performed: Performed,
  finding: Finding,
  config: Config,
): Promise<void> {
  const { request, lease, store } = context
  if (finding.kind === 'applied' && (await isBehind(context, performed.stack)))
    await store.checks.add(request.target, [request.stack], 'event')
  else await observeUnder(lease, store, config, finding, snapshotAfter(performed))
}

/** After a failure, the record in hand may be one that was never stored. */
function snapshotAfter({ snapshot, stack, status }: Performed): DriftSnapshot | undefined {
  if (status !== 'succeeded' || !stack || snapshot?.stack.id !== stack.record.id) return undefined
  return { ...snapshot, stack: withDrift(stack.record, snapshot.state) }
}

/** Whether a stack that it reads has moved on, before a remediation or during any apply. It is then not in sync. */
async function isBehind(context: AttemptContext, stack: OpenStack | undefined): Promise<boolean> {
  if (!stack?.revision) return false
  return changedUpstreams(context, stack.revision).then(
    (changed) => changed.length > 0,
    (error) => hasCode(error, 'not_found') || Promise.reject(error),
  )
}

/** What a request's end says about its stack's drift. */
function findingOf(context: AttemptContext, { stack, status, outcome }: Performed): Finding | undefined {
  const { id, request, upstreamDrift: upstream } = context
  const { changes, error } = outcome
  if (request.action === 'check') {
    if (status === 'succeeded') return { kind: 'checked', changes, upstream, request: id }
    const saysNothing =
      !error || ['cancelled', 'forbidden', 'stale_revision'].includes(error.code) || (stack && !stack.revision)
    return saysNothing ? undefined : { kind: 'unreadable', cause: error.message, request: id }
  }
  if (stack?.record.halfApplied === id) return { kind: 'half_applied', request: id }
  if (status !== 'succeeded' || !traitsOf(request).endsDrift) return undefined
  return { kind: 'applied', request: id, isAutomatic: request.repair?.isAutomatic ?? false }
}
