import type { Config } from '../../core/config/schema.ts'
import { type StorageBound, storageFull } from '../../core/lifecycle/storage.ts'
import { describeWaiting } from '../../core/lifecycle/waiting.ts'
import type { Principal } from '../../core/model/identity.ts'
import { purposeOf } from '../../core/model/purpose.ts'
import type { Need, RequestRecord } from '../../core/model/record.ts'
import type { ChangeRequest } from '../../core/model/request.ts'
import { traitsOf } from '../../core/model/request-kinds.ts'
import type { StackBrief } from '../../core/model/stack.ts'
import type { Log } from '../../core/telemetry/log.ts'
import { currentTraceparent, describeSpan } from '../../core/telemetry/trace.ts'
import { milliseconds } from '../../core/util/duration.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { type Tokens, unknownToken } from '../admin/tokens.ts'
import { auditLineWithReason } from '../audit.ts'
import { sealInChunks } from '../chunks/chunks.ts'
import { type Database, newId, readVersioned, StorePart, script, versioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import type { SyncLease } from '../redis/leases.ts'
import type { Queues } from '../redis/queues.ts'
import { COUNT_IN_WINDOW } from '../redis/rates.ts'
import { BRIEF_KINDS, openBriefed, STORED, type Stored } from '../stacks/briefs.ts'
import { nameReserved, tooManyStacks } from '../stacks/reservations.ts'
import { statusEvent } from './events.ts'
import { newRecord } from './new-record.ts'
import type { Approved, RequestHead } from './requests.ts'
import { SUBMIT } from './submit-script.ts'

export interface Idempotency {
  key: string
  /** The body in a canonical form, to tell a retry from a reuse of the key. */
  body: string
}

export interface Sender {
  principal: Principal
  channel: string
  /** Of the stack, if it exists. */
  owner?: string
  idempotency?: Idempotency
  /** Without it, the request is accepted however much its sender has in Redis. */
  storage?: StorageBound
  /** For the audit log. */
  summary?: string
  /** A request that has stepped out of its queue does not run after a later one of its series. */
  series?: string
  /** Of the sync task that sends it, so that a worker which has lost that sends nothing. */
  syncLease?: SyncLease
  /** What its rollout's approvers have given it. */
  approved?: Approved & { needs: Need[] }
  /** For a change to a stack that does not exist yet. */
  naming?: {
    /** The sender may change others' stacks, and so queue behind someone else's first apply. */
    mayFollow: boolean
    mostStacks?: number
  }
}

/** A stack and `Requests.pendingTarget` at one instant, so that a first apply which is ending shows in one of them. */
export interface LookedUp {
  name: string
  stack?: StackBrief
  pending?: string
}

export interface Queued {
  id: string
  /** Saves reading a new request back. A repeat of an earlier one has none. */
  record?: RequestRecord
}

type Found = { stored?: Stored[]; pending?: string | false }

const WHEN_FULL = { retryAfter: 10 }

// Counts a call unless its token's record has changed or gone, looks a stack up, or both.
// Keys: tokens, rate, stackQueue, request, and those of STORED. Arguments: token, record, caller and most, name and kinds.
// Result: isOutdated, or for a call that is one too many the ms left of the minute. Otherwise what is stored of the
// stack, and the target of the last request in its queue.
const COUNT_AND_LOOK_UP = script<Found & { isOutdated?: true; waitMs?: number }>(`${COUNT_IN_WINDOW}${STORED}
if a.token and call('HGET', key.tokens, a.token) ~= a.record then return { isOutdated = true } end
if a.caller and countInWindow(a.caller, 60000) > a.most then return { waitMs = math.max(1, call('PTTL', key.rate(a.caller))) } end
if not a.name then return {} end
local last = call('LINDEX', key.stackQueue(a.name), '-1')
return { stored = stored(a.name, a.kinds), pending = last and call('HGET', key.request(last), 'target') }
`)

/** Lets new requests in: once each, and within their caller's limits. */
export class Admission extends StorePart<{ queues: Queues; tokens: Tokens; log: Log }> {
  /** Throws if it is one too many, or its token is revoked. With `stack`, it looks that up in the same call to Redis. */
  async countCall(principal: Principal, most: number, stack?: string): Promise<LookedUp | undefined> {
    const [{ name, token }, { tokens }] = [principal, this.uses]
    const record = token && tokens.lastRecordOf(token)
    const found = await this.db.run(COUNT_AND_LOOK_UP, {
      token,
      record,
      caller: name,
      most,
      name: stack,
      kinds: BRIEF_KINDS,
    })
    if (token && found.isOutdated) {
      // A rotation of the key seals the record anew, and a process that lacks the new key must then accept nothing.
      if (!(await tokens.principalOfHash(token))) throw unknownToken()
      return this.countCall(principal, most, stack)
    }
    // A stack that cannot be read is reported by `lookUp`, if it turns out to matter.
    if (!found.waitMs) return stack === undefined ? undefined : this.opened(stack, found).catch(() => undefined)
    const message = `"${name}" has sent more than ${most} requests in a minute (limits.requestsPerMinute)`
    throw new StackhandError('rate_limited', message, { retryAfter: Math.ceil(found.waitMs / 1000) })
  }

  async lookUp(name: string): Promise<LookedUp> {
    return this.opened(name, await this.db.run(COUNT_AND_LOOK_UP, { name, kinds: BRIEF_KINDS }))
  }

  /** How many bytes count against a caller's `limits.storage`. */
  async usedBytes({ name }: Pick<Principal, 'name'>): Promise<number> {
    return Number(await this.db.redis.hget(KEYS.usage, name))
  }

  /** The request that this principal sent with this key before, if any. */
  async earlier(principal: Principal, idempotency: Idempotency): Promise<string | undefined> {
    const places = this.db.keyring.digests(keyText(principal, idempotency)).map(KEYS.idempotency)
    const stored = (await this.db.redis.mget(places)).find(Boolean)
    return stored ? this.sameRequest(stored, idempotency) : undefined
  }

  /** Gives the new request, or the earlier one with the same key. */
  async submit(request: ChangeRequest, sender: Sender, config: Pick<Config, 'limits' | 'retention'>): Promise<Queued> {
    const { db } = this
    const { principal, channel, owner, idempotency, summary, syncLease } = sender
    const { limits, retention } = config
    const { stack, action, target, reason, callback, breakGlass } = request
    const [id, createdAt] = [newId('req'), new Date().toISOString()]
    const head: RequestHead = {
      stack,
      action,
      purpose: purposeOf(request),
      target,
      principal,
      channel,
      owner,
      breakGlass,
      reason,
      callbackUrl: callback?.url,
      rollout: request.rollout?.id,
      createdAt,
      trace: currentTraceparent(),
    }
    const about = { by: principal.name, channel, stack, target, request: id }
    const body = sealInChunks(db, request, `${KEYS.request(id)} body`, principal.name)
    const fields = fieldsOf(db, id, request, sender)
    const texts = [
      db.seal(head, `${KEYS.request(id)} head`),
      body.sealed,
      statusEvent('queued', createdAt),
      auditLineWithReason(db, { event: `request.${action}`, ...about, reason, detail: summary }),
    ]
    const args = {
      id,
      stack,
      target,
      caller: principal.name,
      fields,
      syncLease,
      naming: sender.naming,
      mostOpen: limits.openRequests,
      storage: sender.storage,
      queuedMs: milliseconds(limits.queued),
      reference: body.reference,
      alarm: breakGlass ? auditLineWithReason(db, { event: 'request.break_glass', ...about, reason }) : undefined,
      idempotency: idempotency && this.entryFor(principal, idempotency, id, retention),
    }
    const { earlier, full, usedBytes, taken, tooMany, hasJob, runnable, deadline, waiting } = await db.run(
      SUBMIT,
      args,
      texts,
    )
    if (earlier && idempotency) return { id: this.sameRequest(earlier, idempotency) }
    if (full) {
      const message = `"${principal.name}" has ${limits.openRequests} requests that are not final (limits.openRequests)`
      throw new StackhandError('queue_full', `${message}; wait for some, or cancel them`, WHEN_FULL)
    }
    if (usedBytes) throw storageFull(principal.name, usedBytes, config)
    if (taken) throw nameReserved(stack)
    if (tooMany) throw tooManyStacks(principal.name, sender.naming?.mostStacks)
    this.uses.log('info', 'request accepted', { ...about, action })
    describeSpan({ 'stackhand.request': id, 'stackhand.stack': stack })
    if (hasJob) this.uses.queues.onWork()
    else await this.uses.queues.dispatch(runnable)
    if (!deadline) return { id }
    const record = newRecord(id, head, { deadline, notBefore: fields.notBefore, notAfter: fields.notAfter })
    if (waiting) record.waiting = describeWaiting(waiting, { target })
    return { id, record }
  }

  /** What a script stores, so that a retry with this key gets `id`. */
  entryFor(principal: Principal, idempotency: Idempotency, id: string, retention: Config['retention']): object {
    const { db } = this
    return {
      key: db.keyring.digest(keyText(principal, idempotency)),
      value: versioned({ id, fingerprint: db.keyring.digest(idempotency.body) }),
      // A key must not outlive the record that it stands for.
      ms: Math.min(milliseconds(retention.idempotency), milliseconds(retention.requests)),
    }
  }

  private async opened(name: string, { stored = [], pending }: Found): Promise<LookedUp> {
    return { name, stack: (await openBriefed(this.db, name, stored))?.brief, pending: pending || undefined }
  }

  private sameRequest(stored: string, { body }: Idempotency): string {
    const { id, fingerprint } = readVersioned<{ id: string; fingerprint: string }>(stored, 'an idempotency key')
    if (this.db.keyring.digests(body).includes(fingerprint)) return id
    throw new StackhandError('idempotency_conflict', `this Idempotency-Key was used for ${id}, with another body`)
  }
}

/** The fields of its record that SUBMIT stores as they are. */
function fieldsOf(
  db: Database,
  id: string,
  request: ChangeRequest,
  sender: Sender,
): Record<string, string | undefined> {
  const [{ action, set, move, notBefore, notAfter }, { principal, owner, series, approved }] = [request, sender]
  return {
    action,
    owner: owner ?? principal.name,
    check: action === 'check' ? '1' : undefined,
    notBefore: notBefore && String(Date.parse(notBefore)),
    notAfter: notAfter && String(Date.parse(notAfter)),
    series,
    passes: traitsOf(request).passes,
    sets: set && action !== 'plan' ? JSON.stringify(Object.keys(set)) : undefined,
    movesTo: move?.to,
    approved: approved?.plan,
    approvals: approved && db.seal({ approvals: approved.approvals }, `${KEYS.request(id)} approvals`),
    outcome: approved && db.seal({ needs: approved.needs }, `${KEYS.request(id)} outcome`),
  }
}

function keyText({ name }: Principal, { key }: Idempotency): string {
  return JSON.stringify([name, key])
}
