import type { Approval } from '../../core/access/approvals.ts'
import type { Limits } from '../../core/config/limits.ts'
import {
  auditOf,
  type Completion,
  countersOf,
  endOf,
  isSpent,
  type Outcome,
  outcomeOf,
  recordAfter,
  supersededBy,
  writtenBy,
  wrongStatus,
} from '../../core/lifecycle/completion.ts'
import type { Hold } from '../../core/lifecycle/hold.ts'
import { keptAtLeastMs } from '../../core/lifecycle/storage.ts'
import { type Decision, type Failure, isFinal, type RequestRecord, type Status } from '../../core/model/record.ts'
import type { Log } from '../../core/telemetry/log.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { auditLine, auditLineWithReason } from '../audit.ts'
import type { Deliveries, Prepared } from '../outbox/deliveries.ts'
import type { Notifier } from '../outbox/notifier.ts'
import { type Lease, StorePart, versioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import type { Queues } from '../redis/queues.ts'
import { type Events, statusEvent } from './events.ts'
import { messagesOf } from './messages.ts'
import type { TouchedObjects } from './objects.ts'
import { holderOf, sealOutcome } from './outcomes.ts'
import type { Parked, RetryReason, Started } from './request-scripts.ts'
import * as scripts from './request-scripts.ts'
import type { Found, Requests } from './requests.ts'

export interface Attempt extends Omit<Started, 'stack' | 'fence'> {
  lease: Lease
}

export interface Retry {
  reason: RetryReason
  pauseMs: number
  cause: string
}

interface Approving {
  /** The sealed approvals that were read, if there were any. */
  seen?: string
  isEnough: boolean
  channel: string
  limits: Pick<Limits, 'queued'>
}

interface Holding {
  outcome: Outcome
  /** Whether any other plan than this outcome's needs approval from now on. */
  pinsPlan: boolean
  expiresAt: number
}

/** A worker proves its right to complete a request with its lease. Anyone else says what they saw. */
type Right = { lease: Lease } | { from: Status; attempts?: number; unlessSuspended?: boolean }

interface Finishing {
  /** The request as it was read once its run was over. */
  found?: Found
  /** The worker sends the callback itself, and has so long before a sweep gives that to another. */
  holdMs?: number
}

interface Completed {
  /** The status that the request turned out to have, if it was not the one expected. */
  refused?: Status
  held?: Prepared
}

interface Uses {
  requests: Requests
  objects: TouchedObjects
  events: Events
  deliveries: Deliveries
  queues: Queues
  notifier: Notifier
  log: Log
}

/** Every change of a request's status. Each is one script, so that a crash leaves it whole or not begun. */
export class Lifecycle extends StorePart<Uses> {
  async begin(id: string, worker: string, limits: Pick<Limits, 'lease' | 'run'>): Promise<Attempt | undefined> {
    const started = await this.db.run(scripts.BEGIN, {
      id,
      leaseMs: milliseconds(limits.lease),
      runMs: milliseconds(limits.run),
      attempt: versioned({ worker, startedAt: new Date().toISOString() }),
      event: statusEvent('running'),
    })
    if (!started) return undefined
    const { stack, fence, ...counts } = started
    return { lease: { stack, fence }, ...counts }
  }

  /** Says why the run has to stop, if it does. */
  renew(id: string, lease: Lease, leaseMs: number): Promise<'cancelled' | 'overdue' | false> {
    return this.db.run(scripts.RENEW, { id, lease, leaseMs })
  }

  /** Keeps what an approved plan is about to do, for an attempt that may have to finish it. */
  async noteBegun(id: string, lease: Lease, begun: object | undefined): Promise<void> {
    await this.db.run(scripts.NOTE_BEGUN, {
      id,
      lease,
      sealed: begun && this.db.seal(begun, `${KEYS.request(id)} begun`),
    })
  }

  /** Ends an attempt and gives up its lease. Gives the callback, if that is held for the worker to send. */
  async finish(id: string, lease: Lease, completion: Completion, finishing?: Finishing): Promise<Prepared | undefined> {
    return (await this.complete(id, { lease }, completion, finishing)).held
  }

  /** Ends an attempt without a result, for another to follow. */
  async requeue(id: string, lease: Lease, { reason, pauseMs, cause }: Retry): Promise<void> {
    const when = pauseMs > 0 ? ` in ${Math.ceil(pauseMs / 1000)} s` : ''
    const why = this.whyQueued(id, `trying again${when}`, cause)
    await this.uses.queues.dispatch(await this.db.run(scripts.REQUEUE, { id, lease, reason, pauseMs, ...why }))
  }

  /** Stores `approvals`, the last of which is new. Says false if the request has changed since it was read. */
  async approve(
    record: RequestRecord,
    approvals: Approval[],
    { seen, isEnough, channel, limits }: Approving,
  ): Promise<boolean> {
    const { id, stack, target, plan } = record
    const [by, reason] = [approvals.at(-1)?.by.name ?? '', approvals.at(-1)?.reason]
    const { refused, raced, successor, runnable, dueTasks } = await this.db.run(scripts.APPROVE, {
      id,
      stack,
      plan,
      isEnough,
      seen,
      approvals: this.db.seal({ approvals }, `${KEYS.request(id)} approvals`),
      attempts: record.attempts.length,
      queuedMs: milliseconds(limits.queued),
      decision: this.sealDecision(id, { by, at: new Date().toISOString(), reason }),
      approvalEvent: this.uses.events.seal(id, { type: 'approval', by, reason }),
      event: statusEvent('queued'),
      audit: auditLineWithReason(this.db, {
        event: 'request.approved',
        by,
        reason,
        channel,
        stack,
        target,
        request: id,
        plan: plan ?? undefined,
      }),
    })
    if (refused) throw wrongStatus(refused, 'approved')
    if (successor) {
      const ending = supersededBy(successor, true)
      await this.complete(id, { from: 'awaiting_approval' }, ending)
      throw new StackhandError('superseded', ending.error.message)
    }
    await Promise.all([this.uses.queues.dispatch(runnable), this.uses.deliveries.dispatch(dueTasks)])
    return !raced
  }

  /** Ends an attempt that has planned what it may not write yet. The request waits outside its queue. */
  async hold(
    id: string,
    lease: Lease,
    { reason, message }: Hold,
    { outcome, pinsPlan, expiresAt }: Holding,
  ): Promise<void> {
    const { record } = await this.uses.requests.read(id, false, 'none')
    const head = await this.db.run(scripts.HOLD, {
      id,
      lease,
      reason,
      expiresAt,
      fields: await sealOutcome(this.db, holderOf(record), { ...outcome, needs: record.approval?.needs }),
      plan: (pinsPlan && outcome.plan) || undefined,
      ...this.whyQueued(id, 'waiting', message),
    })
    await this.uses.queues.dispatch(head)
  }

  /** The requests that a freeze or their window holds, in order of acceptance. */
  async held(): Promise<Parked[]> {
    return (await this.db.run(scripts.PARKED, { indexes: [KEYS.held] })) || []
  }

  async resume({ id, stack }: Parked, limits: Pick<Limits, 'queued'>): Promise<void> {
    const queuedMs = milliseconds(limits.queued)
    const { successor, runnable } = await this.db.run(scripts.RESUME, { id, stack, queuedMs })
    if (successor) await this.complete(id, { from: 'queued' }, supersededBy(successor, true))
    await this.uses.queues.dispatch(runnable)
  }

  /** Ends the earlier requests that wait outside a stack's queue, since running them now would undo `later`. */
  async supersede(stack: string, later: string, series?: string): Promise<void> {
    const earlier = { indexes: [KEYS.awaiting, KEYS.held], stack, before: later, series }
    for (const { id, status } of (await this.db.run(scripts.PARKED, earlier)) || []) {
      await this.complete(id, { from: status }, supersededBy(later, series !== undefined))
    }
  }

  /** With `attempts`, only if it has not been planned again since it had that many. */
  async reject(id: string, by: string, channel?: string, attempts?: number, reason?: string): Promise<void> {
    const seen = { from: 'awaiting_approval', attempts } as const
    const { refused } = await this.complete(id, seen, { status: 'rejected', by, reason, channel })
    if (refused) throw wrongStatus(refused, 'rejected')
  }

  /** Ends a request that no worker holds at once. A running one stops at its next write, and a suspended one at a look. */
  async cancel({ id, stack, target, status }: RequestRecord, by: string, channel?: string): Promise<void> {
    let now: Status | undefined = status
    while (now !== undefined && now !== 'cancelled') {
      if (isFinal(now)) throw wrongStatus(now, 'cancelled')
      now = (await this.complete(id, { from: now, unlessSuspended: true }, { status: 'cancelled', by, channel }))
        .refused
      if (now !== 'running') continue
      const decision = this.sealDecision(id, { by, at: new Date().toISOString() })
      const audit = auditLine({ event: 'request.cancel', by, channel, stack, target, request: id })
      const runningEvent = statusEvent('running')
      const asked = await this.db.run(scripts.ASK_TO_CANCEL, { id, stack, decision, audit, runningEvent })
      if (asked) return this.uses.queues.dispatch(asked.runnable)
    }
  }

  /** Ends a request that no worker holds, and that must not run. */
  async abandon(
    { id, status }: Pick<RequestRecord, 'id' | 'status'>,
    error: Failure,
    ending: Status = 'failed',
  ): Promise<void> {
    await this.complete(id, { from: status }, { status: ending, error })
  }

  /** Ends the requests that are past their deadline. One that cannot be read holds up no other. */
  async expire(): Promise<void> {
    const failures: unknown[] = []
    for (const overdue of (await this.db.run(scripts.OVERDUE, {})) || []) {
      const { id, status, attempts } = overdue
      await this.complete(id, { from: status, attempts }, endOf(overdue)).catch((error) => failures.push(error))
    }
    if (failures.length > 0) throw failures[0]
  }

  /** Makes again any job that a crash lost. */
  async sweep(): Promise<void> {
    const heads = (await this.db.run(scripts.RUNNABLE_HEADS, {})) || []
    await Promise.all(heads.map((runnable) => this.uses.queues.dispatch(runnable, true)))
  }

  private sealDecision(id: string, decision: Decision): string {
    return this.db.seal(decision, `${KEYS.request(id)} decision`)
  }

  private whyQueued(id: string, what: string, cause: string): object {
    return {
      cause: this.db.seal({ message: cause }, `${KEYS.request(id)} cause`),
      explanation: this.uses.events.seal(id, { type: 'log', message: `${what}: ${cause}` }),
      event: statusEvent('queued'),
    }
  }

  private async complete(
    id: string,
    right: Right,
    completion: Completion,
    { found, holdMs = 0 }: Finishing = {},
  ): Promise<Completed> {
    const { requests, events, deliveries, queues, log } = this.uses
    const { status, by, expiresAt } = completion
    const { record, head, wasSuspended } = found ?? (await requests.read(id, 'from' in right))
    const outcome = await outcomeOf(record, completion, () => events.all(id), wasSuspended)
    const { needs: _, approvals, ...shown }: Partial<Outcome> = outcome ?? {}
    const data = recordAfter(record, { ...completion, outcome })
    const { delivery, messages } = await messagesOf(this.uses, data, head)
    const held = delivery && holdMs ? delivery : undefined
    const attempts = record.attempts.length
    const { refused, runnable, dueTasks } = await this.db.run(scripts.COMPLETE, {
      ...('lease' in right ? right : { from: { ...right, status: right.from, attempts: right.attempts ?? attempts } }),
      id,
      stack: head.stack,
      status,
      expiresAt,
      delivery: delivery && { ...delivery, due: delivery.due + holdMs },
      messages,
      counted: countersOf(data),
      dropsBody: isSpent(data),
      // A rollout reads its requests for as long as it runs.
      keptMs: head.rollout ? undefined : keptAtLeastMs(data),
      fields: {
        finishedAt: data.finishedAt ?? undefined,
        ...(outcome && (await sealOutcome(this.db, holderOf(record), { ...shown, needs: data.approval?.needs }))),
        decision: by && data.decision ? this.sealDecision(id, data.decision) : undefined,
        approvals: approvals && this.db.seal({ approvals }, `${KEYS.request(id)} approvals`),
      },
      event: statusEvent(status),
      audit: auditLineWithReason(this.db, auditOf(data, completion, await this.uses.objects.of(id, writtenBy(data)))),
    })
    if (refused) return { refused }
    // A worker logs the end of its own attempt, of which it knows more.
    if ('from' in right)
      log('info', `request ${status}`, { request: id, stack: head.stack, by, code: data.error?.code })
    await Promise.all([
      delivery && !held && queues.deliver(delivery.id, delivery.due),
      deliveries.dispatch([...messages.filter(({ watches }) => !watches), ...(dueTasks || [])]),
      queues.dispatch(runnable),
      'from' in right && queues.withdraw({ id, target: head.target, attempts }),
    ])
    return { held }
  }
}
