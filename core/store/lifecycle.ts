import { StackhandError } from '../errors.ts'
import type { Principal } from '../identity.ts'
import { isFinal, type RequestRecord, type Status } from '../record.ts'
import type { ChangeRequest } from '../request.ts'
import { auditLine } from './audit.ts'
import { type Database, type Lease, newId, readVersioned, versioned } from './database.ts'
import type { Deliveries } from './deliveries.ts'
import type { Events } from './events.ts'
import { FORMAT, KEYS } from './keys.ts'
import type { Queues } from './queues.ts'
import { APPROVE, ASK_TO_CANCEL, BEGIN, NOTE_BEGUN, RENEW, SETTLE, SUBMIT, WAITING_TURNS } from './request-scripts.ts'
import type { Outcome, RequestHead, Requests } from './requests.ts'

const IDEMPOTENCY_SECONDS = 7 * 24 * 3600

export interface Idempotency {
  key: string
  /** Stands for the body, to tell a retry from a reuse of the key. */
  fingerprint: string
}

interface Settlement {
  status: Status
  outcome?: Outcome
  /** Who decided, if it was not the worker or the clock. */
  by?: string
  expiresAt?: number
}

/** Every change of a request's status. Each is one script, so that a crash leaves it whole or not begun. */
export class Lifecycle {
  private readonly db: Database
  private readonly requests: Requests
  private readonly events: Events
  private readonly deliveries: Deliveries
  private readonly queues: Queues

  constructor(db: Database, parts: { requests: Requests; events: Events; deliveries: Deliveries; queues: Queues }) {
    this.db = db
    this.requests = parts.requests
    this.events = parts.events
    this.deliveries = parts.deliveries
    this.queues = parts.queues
  }

  /** The request that this principal sent with this key before, if any. */
  async earlier(principal: Principal, idempotency: Idempotency): Promise<string | undefined> {
    const stored = await this.db.redis.get(KEYS.idempotency(this.idempotencyKey(principal, idempotency)))
    return stored ? sameRequest(stored, idempotency) : undefined
  }

  /** Gives the ID of the new request, or of the earlier one with the same key. */
  async submit(
    request: ChangeRequest,
    principal: Principal,
    channel: string,
    idempotency?: Idempotency,
  ): Promise<string> {
    const id = newId('req')
    const { stack, action, target, reason, callback } = request
    const createdAt = new Date().toISOString()
    const head: RequestHead = {
      stack,
      action,
      target,
      principal,
      channel,
      reason,
      callbackUrl: callback?.url,
      createdAt,
    }
    const { earlier, turn } = await this.db.run(SUBMIT, {
      v: FORMAT,
      id,
      stack,
      target,
      head: this.db.seal(head, `${KEYS.request(id)} head`),
      body: this.db.seal(request, `${KEYS.request(id)} body`),
      event: this.events.seal(id, { type: 'status', status: 'queued' }),
      audit: auditLine({ event: `request.${action}`, by: principal.name, stack, request: id }),
      idempotency: idempotency && {
        key: this.idempotencyKey(principal, idempotency),
        value: versioned({ id, fingerprint: idempotency.fingerprint }),
        seconds: IDEMPOTENCY_SECONDS,
      },
    })
    if (earlier && idempotency) return sameRequest(earlier, idempotency)
    await this.queues.dispatch(turn)
    return id
  }

  async begin(id: string, worker: string, leaseMs: number): Promise<{ lease: Lease; attempt: number } | undefined> {
    const begun = await this.db.run(BEGIN, {
      id,
      leaseMs,
      attempt: versioned({ worker, startedAt: new Date().toISOString() }),
      event: this.events.seal(id, { type: 'status', status: 'running' }),
    })
    return begun ? { lease: { stack: begun.stack, fence: begun.fence }, attempt: begun.attempt } : undefined
  }

  async renew(id: string, lease: Lease, leaseMs: number): Promise<{ cancel: boolean }> {
    return { cancel: await this.db.run(RENEW, { id, lease, leaseMs }) }
  }

  /** Keeps what an approved plan is about to do, for an attempt that may have to finish it. */
  async noteBegun(id: string, lease: Lease, begun: object): Promise<void> {
    await this.db.run(NOTE_BEGUN, { id, lease, sealed: this.db.seal(begun, `${KEYS.request(id)} begun`) })
  }

  /** Ends an attempt and gives up its lease. */
  async finish(id: string, lease: Lease, settlement: Settlement): Promise<void> {
    await this.settle(id, { lease }, settlement)
  }

  async approve(record: RequestRecord, by: string): Promise<void> {
    const { id, stack, plan } = record
    const { refused, turn } = await this.db.run(APPROVE, {
      id,
      stack,
      plan,
      attempts: record.attempts.length,
      decision: versioned({ by, at: new Date().toISOString() }),
      event: this.events.seal(id, { type: 'status', status: 'queued' }),
      audit: auditLine({ event: 'request.approved', by, stack, request: id }),
    })
    if (refused) throw wrongStatus(refused, 'approved')
    await this.queues.dispatch(turn)
  }

  async reject(id: string, by: string): Promise<void> {
    const refused = await this.settle(id, { from: 'awaiting_approval' }, { status: 'rejected', by })
    if (refused) throw wrongStatus(refused, 'rejected')
  }

  /** Ends a waiting request at once. A running one stops at its next write or wait. */
  async cancel({ id, stack, status }: RequestRecord, by: string): Promise<void> {
    let now: Status | undefined = status
    while (now !== undefined && now !== 'cancelled') {
      if (isFinal(now)) throw wrongStatus(now, 'cancelled')
      if (now !== 'running') now = await this.settle(id, { from: now }, { status: 'cancelled', by })
      else {
        const decision = versioned({ by, at: new Date().toISOString() })
        const audit = auditLine({ event: 'request.cancel', by, stack, request: id })
        const asked = await this.db.run(ASK_TO_CANCEL, { id, decision, audit })
        now = asked ? undefined : ((await this.requests.status(id)) ?? undefined)
      }
    }
  }

  /** Makes again any job that a crash lost, and expires what has waited too long for approval. */
  async sweep(): Promise<void> {
    for (const turn of (await this.db.run(WAITING_TURNS, {})) || []) await this.queues.dispatch(turn, true)
    for (const id of await this.db.redis.zrangebyscore(KEYS.awaiting, 0, Date.now())) {
      await this.settle(id, { from: 'awaiting_approval' }, { status: 'expired' })
    }
  }

  /** Gives the status that the request turned out to have, if it was not the one expected. */
  private async settle(
    id: string,
    right: { lease: Lease } | { from: Status },
    { status, outcome, by, expiresAt }: Settlement,
  ): Promise<Status | undefined> {
    const { record, head } = await this.requests.read(id)
    const at = new Date().toISOString()
    const finishedAt = isFinal(status) ? at : undefined
    const decision = by ? { by, at } : undefined
    const data = {
      ...record,
      ...outcome,
      status,
      finishedAt: finishedAt ?? null,
      decision: decision ?? record.decision,
    }
    const delivery = head.callbackUrl && this.deliveries.prepare(head.callbackUrl, `request.${status}`, data)
    const { refused, turn } = await this.db.run(SETTLE, {
      ...right,
      id,
      stack: head.stack,
      status,
      expiresAt,
      delivery,
      fields: {
        finishedAt,
        outcome: outcome && this.db.seal(outcome, `${KEYS.request(id)} outcome`),
        decision: decision && versioned(decision),
      },
      event: this.events.seal(id, { type: 'status', status }),
      audit: auditLine({ event: `request.${status}`, by: by ?? record.requester, stack: head.stack, request: id }),
    })
    if (refused) return refused
    await Promise.all([delivery && this.queues.deliver(delivery.id, delivery.due), this.queues.dispatch(turn)])
    return undefined
  }

  private idempotencyKey(principal: Principal, { key }: Idempotency): string {
    return this.db.keyring.digest(JSON.stringify([principal.name, key]))
  }
}

function sameRequest(stored: string, { fingerprint }: Idempotency): string {
  const earlier = readVersioned<{ id: string; fingerprint: string }>(stored, 'an idempotency key')
  if (earlier.fingerprint === fingerprint) return earlier.id
  throw new StackhandError('idempotency_conflict', `this Idempotency-Key was used for ${earlier.id}, with another body`)
}

export function wrongStatus(status: Status, wanted: string): StackhandError {
  return new StackhandError('wrong_status', `the request's status is ${status}, so it cannot be ${wanted}`)
}
