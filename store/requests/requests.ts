import { type Approval, approvalView } from '../../core/access/approvals.ts'
import type { Outcome } from '../../core/lifecycle/completion.ts'
import { describeWaiting } from '../../core/lifecycle/waiting.ts'
import type { Principal } from '../../core/model/identity.ts'
import type { Purpose } from '../../core/model/purpose.ts'
import { type Decision, isSettled, type Page, type RequestRecord, type Status } from '../../core/model/record.ts'
import type { Action, ChangeRequest } from '../../core/model/request.ts'
import { hasCode, StackhandError } from '../../core/util/errors.ts'
import { openWhole, readWhole } from '../chunks/chunks.ts'
import type { Deliveries } from '../outbox/deliveries.ts'
import { checkFormat, readVersioned, StorePart } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { type RequestPrefilter, scanByScore, scanRequests, search } from '../search.ts'
import type { Fleet } from './fleet.ts'
import { newRecord } from './new-record.ts'
import { type Extent, type OpenedOutcome, openOutcome } from './outcomes.ts'
import { LOADED, type Started } from './request-scripts.ts'

/** What is fixed when a request is accepted, apart from its document. */
export interface RequestHead {
  stack: string
  action: Action
  purpose?: Purpose
  target: string
  principal: Principal
  channel: string
  /** Of its stack, if that existed. */
  owner?: string
  breakGlass?: boolean
  reason?: string
  callbackUrl?: string
  rollout?: string
  createdAt: string
  /** The W3C `traceparent` of the span in which it was accepted. */
  trace?: string
}

export type Found = { record: RequestRecord; head: RequestHead; wasSuspended: boolean }

export interface Approved {
  plan: string
  approvals: Approval[]
}

interface Loaded<Begun, Suspension> {
  request: ChangeRequest
  principal: Principal
  channel: string
  approved?: Approved
  begun?: Begun
  suspension?: Suspension
  promotions: number
  /** What it had done when it was suspended. */
  outcome: Outcome
}

interface RequestFilter extends RequestPrefilter {
  limit: number
  after?: string
  /** By default, `brief`. */
  extent?: Extent
  /** The page ends before the request whose outcome would take it past this, unless that is its first. */
  mostBytes?: number
}

/** Its record still lacks the bulk of a large outcome. */
type Opened = Found & Omit<OpenedOutcome, 'outcome'>

const unknownRequest = (id: string): StackhandError => new StackhandError('not_found', `there is no request "${id}"`)

const unlessNotFound = (error: unknown): Promise<never> | undefined =>
  hasCode(error, 'not_found') ? undefined : Promise.reject(error)

const VIEWED =
  'v status head outcome history decision deliveries finishedAt deadline cause held approvals notBefore notAfter lookedAt'

/** Reads requests. `Lifecycle` changes them. */
export class Requests extends StorePart<{ deliveries: Deliveries; fleet: Fleet }> {
  async get(id: string): Promise<RequestRecord> {
    return (await this.read(id)).record
  }

  /** Without `explains`, `waiting` is left null, which saves asking why. */
  async read(id: string, explains = true, extent: Extent = 'details'): Promise<Found> {
    const opened = await this.open(id, explains, extent)
    return { record: await this.withBulk(opened), head: opened.head, wasSuspended: opened.wasSuspended }
  }

  private async open(id: string, explains: boolean, extent: Extent): Promise<Opened> {
    const key = KEYS.request(id)
    const stored = await this.fields(id, extent === 'none' ? VIEWED : `${VIEWED} ${extent}`)
    const { v, status, head: sealedHead, history, decision, deliveries, cause, held } = stored
    if (!sealedHead) throw unknownRequest(id)
    checkFormat({ v }, key)
    const head = this.db.open<RequestHead>(sealedHead, `${key} head`)
    const { outcome, length, readBulk } = openOutcome(this.db, id, stored, extent)
    const { needs, ...result } = outcome
    const given = this.openApprovals(id, stored.approvals).map(approvalView)
    const { stack, target } = head
    const isOpen = explains && !isSettled(status as Status)
    const running = status === 'running'
    const hold = held && { reason: held === 'scheduled' ? ('scheduled' as const) : ('frozen' as const) }
    const why = isOpen && (hold || (await this.uses.fleet.whyWaiting({ id, stack, target, running })))
    const said = why && cause ? this.db.open<{ message: string }>(cause, `${key} cause`) : undefined
    const initial = newRecord(id, head, stored)
    const record: RequestRecord = {
      ...initial,
      status: status as Status,
      waiting: why ? describeWaiting(why, { target, cause: said?.message }) : null,
      ...result,
      approval: needs ? { needs, given } : null,
      decision: decision ? this.openDecision(key, decision) : null,
      attempts: (history?.split('\n') ?? []).map((line, index) => ({
        number: index + 1,
        ...readVersioned<{ worker: string; startedAt: string }>(line, key),
      })),
      callback: initial.callback && {
        ...initial.callback,
        deliveries: await this.uses.deliveries.views(deliveries?.split('\n') ?? []),
      },
      finishedAt: stored.finishedAt ?? null,
    }
    return { record, head, wasSuspended: Boolean(stored.lookedAt), length, readBulk }
  }

  /** What a worker needs to run a request. `known` has its fields as the script that began the attempt gave them. */
  async load<Begun, Suspension = unknown>(id: string, known?: Started['stored']): Promise<Loaded<Begun, Suspension>> {
    const key = KEYS.request(id)
    const stored = known ?? (await this.fields(id, LOADED))
    const { head, body, approved: plan, approvals, begun, suspension } = stored
    const soFar = openOutcome(this.db, id, suspension ? stored : {}, 'details')
    const { needs: _, ...outcome } = { ...soFar.outcome, ...(await soFar.readBulk()) }
    const { principal, channel } = this.db.open<RequestHead>(head ?? '', `${key} head`)
    return {
      request: await openWhole(this.db, body ?? '', `${key} body`),
      principal,
      channel,
      approved: plan ? { plan, approvals: this.openApprovals(id, approvals) } : undefined,
      begun: begun ? this.db.open(begun, `${key} begun`) : undefined,
      suspension: suspension ? this.db.open(suspension, `${key} suspension`) : undefined,
      promotions: Number(stored.promotions ?? 0),
      outcome,
    }
  }

  /** What it asked for. That is not kept once a plan or a check has ended, or a change has succeeded. */
  body(id: string): Promise<ChangeRequest | undefined> {
    return readWhole(this.db, KEYS.request(id), 'body', `${KEYS.request(id)} body`)
  }

  suspension<Suspension extends object>(id: string): Promise<Suspension | undefined> {
    return readWhole(this.db, KEYS.request(id), 'suspension', `${KEYS.request(id)} suspension`)
  }

  async hasBegun(id: string): Promise<boolean> {
    return (await this.db.redis.hexists(KEYS.request(id), 'begun')) === 1
  }

  /** Those that its current plan has so far. `sealed` is their stored form, by which a writer tells that they have changed. */
  async approvals(id: string): Promise<{ approvals: Approval[]; sealed: string | undefined }> {
    const sealed = (await this.db.redis.hget(KEYS.request(id), 'approvals')) ?? undefined
    return { approvals: this.openApprovals(id, sealed), sealed }
  }

  /** The target of the last request in a stack's queue. It stands in for a stack whose first apply has yet to run. */
  async pendingTarget(stack: string): Promise<string | undefined> {
    const id = await this.db.redis.lindex(KEYS.stackQueue(stack), -1)
    return (id && (await this.db.redis.hget(KEYS.request(id), 'target'))) ?? undefined
  }

  /** Newest first. */
  async list(
    wanted: RequestFilter,
    sees: (head: RequestHead) => boolean | Promise<boolean> = () => true,
  ): Promise<Page<RequestRecord>> {
    const matches = (record: RequestRecord): boolean =>
      !(wanted.open && record.finishedAt) &&
      !(wanted.plans === false && record.action === 'plan') &&
      (['status', 'action', 'requester'] as const).every((field) => [undefined, record[field]].includes(wanted[field]))
    const { extent = 'brief', mostBytes = Number.POSITIVE_INFINITY } = wanted
    const { items, next } = await search(scanRequests(this.db, wanted), wanted, async (id, after) => {
      const found = await this.open(id, true, extent).catch(unlessNotFound)
      return found && matches(found.record) && (await sees(found.head)) ? { ...found, after } : undefined
    })
    let bytes = 0
    const shown = items.filter(({ length }, at) => {
      bytes += length
      return at === 0 || bytes <= mostBytes
    })
    const last = shown.length < items.length ? shown.at(-1) : undefined
    return { items: await this.allWithBulk(shown), next: last?.after ?? next }
  }

  /** The first that `wanted` accepts among those that await approval, or those that are queued or run. Most urgent first, and brief. */
  async listOpen(
    which: 'awaiting' | 'underWay',
    limit: number,
    wanted: (found: Found) => Promise<boolean>,
  ): Promise<Page<RequestRecord>> {
    const { items, next } = await search(
      scanByScore(this.db, which === 'awaiting' ? KEYS.awaiting : KEYS.deadlines),
      { limit },
      async (id) => {
        const found = await this.open(id, true, 'brief').catch(unlessNotFound)
        return found && (await wanted(found)) ? found : undefined
      },
    )
    return { items: await this.allWithBulk(items), next }
  }

  /** Its chunks are gone if it has been pruned since it was opened, which is no damage. */
  private async withBulk({ record, readBulk }: Opened): Promise<RequestRecord> {
    try {
      return { ...record, ...(await readBulk()) }
    } catch (error) {
      throw (await this.db.redis.exists(KEYS.request(record.id))) ? error : unknownRequest(record.id)
    }
  }

  private async allWithBulk(opened: Opened[]): Promise<RequestRecord[]> {
    const records = await Promise.all(opened.map((one) => this.withBulk(one).catch(unlessNotFound)))
    return records.filter((record) => record !== undefined)
  }

  /** Reads the fields whose names are listed, with spaces between them. */
  private async fields(id: string, list: string): Promise<Record<string, string | null | undefined>> {
    const names = list.split(' ')
    const values = await this.db.redis.hmget(KEYS.request(id), ...names)
    return Object.fromEntries(names.map((name, at) => [name, values[at]]))
  }

  /** Format 1 has it in plain text. */
  private openDecision(key: string, stored: string): Decision {
    return stored.startsWith('{') ? readVersioned(stored, key) : this.db.open(stored, `${key} decision`)
  }

  private openApprovals(id: string, sealed: string | null | undefined): Approval[] {
    return sealed ? this.db.open<{ approvals: Approval[] }>(sealed, `${KEYS.request(id)} approvals`).approvals : []
  }

  unlessPruned(id: string, extent?: Extent): Promise<Found | undefined> {
    return this.read(id, true, extent).catch(unlessNotFound)
  }
}
