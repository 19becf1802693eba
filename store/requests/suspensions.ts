import type { Limits } from '../../core/config/limits.ts'
import { auditOf, type Outcome, outcomeSoFar, recordAfter, wrongStatus } from '../../core/lifecycle/completion.ts'
import type { RequestRecord, Status } from '../../core/model/record.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { auditLine, auditLineWithReason } from '../audit.ts'
import type { Deliveries } from '../outbox/deliveries.ts'
import type { Notifier } from '../outbox/notifier.ts'
import { type Lease, readVersioned, StorePart, versioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import type { Queues } from '../redis/queues.ts'
import { type Events, statusEvent } from './events.ts'
import { messagesOf } from './messages.ts'
import { holderOf, sealOutcome } from './outcomes.ts'
import type { Requests } from './requests.ts'
import * as scripts from './suspension-scripts.ts'

/** What a suspended request has to be woken for. */
export interface Watched {
  target: string
  /** The cluster keys of the objects whose events concern it. An empty one is an object that has to be polled. */
  keys: string[]
}

export interface Suspending {
  status: 'running' | 'awaiting_promotion'
  /** All that the next look needs. */
  suspension: object
  begun?: object
  outcome: Outcome
  /** What it waits for, in words. */
  cause: string
  watched: Watched
  freesStack: boolean
  /** When it is looked at even with no event, and when it fails unless it has moved on. */
  lookInMs?: number
  failsInMs?: number
  /** How many promotions the worker has seen asked for. */
  promotions: number
}

interface Uses {
  requests: Requests
  events: Events
  deliveries: Deliveries
  queues: Queues
  notifier: Notifier
}

/** Requests that have begun and wait for their target. They keep their place in the queue, and no worker has them. */
export class Suspensions extends StorePart<Uses> {
  /** Ends an attempt and gives up its lease. Says whether the request's status has changed. */
  async suspend(id: string, lease: Lease, given: Suspending, limits: Limits): Promise<boolean> {
    const { requests, events, deliveries, queues } = this.uses
    const { status, suspension, begun, outcome: latest, cause, watched, freesStack, ...times } = given
    const { record, head } = await requests.read(id, false, 'none')
    const outcome = await outcomeSoFar(record, latest, () => events.all(id))
    const approvalMs = milliseconds(limits.approval)
    const tells = status === 'awaiting_promotion' && record.status !== status
    const data = recordAfter(record, { status, outcome, expiresAt: Date.now() + approvalMs })
    const { delivery, messages } = tells ? await messagesOf(this.uses, data, head) : { messages: [] }
    const seal = (field: string, value: object): string => this.db.seal(value, `${KEYS.request(id)} ${field}`)
    const { runnable, dueTasks, hasChanged } = await this.db.run(scripts.SUSPEND, {
      ...times,
      ...this.running(id, limits),
      lease,
      status,
      approvalMs,
      delivery,
      messages,
      mode: freesStack ? 'aside' : 'holds',
      watched: versioned(watched),
      fields: {
        suspension: seal('suspension', suspension),
        begun: begun && seal('begun', begun),
        ...(await sealOutcome(this.db, holderOf(record), { ...outcome, needs: record.approval?.needs })),
        cause: seal('cause', { message: cause }),
      },
      event: statusEvent(status),
      audit: tells ? auditLineWithReason(this.db, auditOf(data, { status })) : undefined,
    })
    const sent = hasChanged ? messages.filter(({ watches }) => !watches) : []
    await Promise.all([
      hasChanged && delivery && queues.deliver(delivery.id, delivery.due),
      deliveries.dispatch([...sent, ...(dueTasks || [])]),
      queues.dispatch(runnable),
    ])
    return hasChanged
  }

  /** For a request that no longer awaits promotion, and goes on in this attempt. */
  async goOn(id: string, lease: Lease, limits: Pick<Limits, 'run'>): Promise<void> {
    await this.db.run(scripts.GO_ON, { lease, ...this.running(id, limits) })
  }

  async promote(record: RequestRecord, by: string, channel: string, limits: Pick<Limits, 'run'>): Promise<void> {
    const { id, stack, target, plan } = record
    const audit = auditLine({
      event: 'request.promoted',
      by,
      channel,
      stack,
      target,
      request: id,
      plan: plan ?? undefined,
    })
    const { refused, runnable } = await this.db.run(scripts.PROMOTE, { stack, audit, ...this.running(id, limits) })
    if (refused) throw wrongStatus(refused, 'promoted')
    await this.uses.queues.dispatch(runnable)
  }

  async wake(ids: string[]): Promise<void> {
    const heads = (ids.length > 0 && (await this.db.run(scripts.WAKE, { ids }))) || []
    await Promise.all(heads.map((head) => this.uses.queues.dispatch(head)))
  }

  /** By the ID of the request. */
  async watched(): Promise<Map<string, Watched>> {
    const all = Object.entries(await this.db.redis.hgetall(KEYS.watched))
    return new Map(all.map(([id, json]) => [id, readVersioned<Watched>(json, KEYS.watched)]))
  }

  async ahead(id: string, stack: string): Promise<{ id: string; status: Status }[]> {
    return (await this.db.run(scripts.AHEAD, { id, stack })) || []
  }

  /** Says whether a suspended request holds the stack. The stack is then checked once that has ended. */
  deferCheck(stack: string): Promise<boolean> {
    return this.db.run(scripts.DEFER_CHECK, { stack })
  }

  private running(id: string, limits: Pick<Limits, 'run'>): object {
    const runningEvent = statusEvent('running')
    return { id, runMs: milliseconds(limits.run), runningEvent }
  }
}
