import type { WithSecrets } from '../../core/crypto/secrets.ts'
import { rolloutRecord } from '../../core/lifecycle/rollout-record.ts'
import { type AuditEntry, isSettled, type Need, type Page, type Status } from '../../core/model/record.ts'
import type { Rollout, RolloutPlan, RolloutRecord } from '../../core/model/rollout.ts'
import { mapValues } from '../../core/util/json.ts'
import { auditLineWithReason } from '../audit.ts'
import type { Deliveries } from '../outbox/deliveries.ts'
import type { Notifier } from '../outbox/notifier.ts'
import { syncTaskId } from '../outbox/sync-tasks.ts'
import { type Lease, StorePart } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { type Scan, search } from '../search.ts'
import * as scripts from './rollout-scripts.ts'

/** A rollout, to be changed in place and then saved, and what it was when it was read. */
export interface Loaded {
  rollout: Rollout
  seen: { version: number; status?: Status }
}

/** What a stack's plan tells its rollout beyond its record. One that has failed has only `reads`. */
export interface Forecast {
  reads: string[]
  outputs?: WithSecrets
  needs?: Need[]
}

interface Saving {
  shown?: RolloutPlan
  /** For a decision. A change of status is audited by itself. */
  audit?: Pick<AuditEntry, 'event' | 'by' | 'channel' | 'reason' | 'detail'>
  /** For a new rollout, as `Admission.entryFor` gives it. */
  idempotency?: object
  /** Nothing is due until one of its requests changes, so its task need not run again before that. */
  onlyWaits?: boolean
}

/** The name that starts the IDs of the sync tasks which drive rollouts. */
export const ROLLOUT_TASKS = 'rollout'

const SMALL_VALUES = 2048

const NOT_PLANNED: RolloutPlan = { groups: [], notes: [] }

export class Rollouts extends StorePart<{ deliveries: Deliveries; notifier: Notifier }> {
  async load(id: string): Promise<Loaded | undefined> {
    const [sealed, version] = await this.db.redis.hmget(KEYS.rollout(id), 'state', 'version')
    if (!sealed) return undefined
    const rollout = this.db.open<Rollout>(sealed, KEYS.rollout(id))
    return { rollout, seen: { version: Number(version), status: rollout.status } }
  }

  /** For those who only show it: it has the names of the values that it sets, but may lack the values. */
  async brief(id: string): Promise<Rollout | undefined> {
    const sealed = await this.db.redis.hget(KEYS.rollout(id), 'brief')
    return sealed ? this.db.open(sealed, KEYS.rollout(id)) : (await this.load(id))?.rollout
  }

  /** Says false if someone else has changed it since it was read. */
  async save({ rollout, seen }: Loaded, { shown, audit, idempotency, onlyWaits }: Saving = {}): Promise<boolean> {
    const { deliveries, notifier } = this.uses
    const { id, status, asked, plan, principal, channel, ending, error, finishedAt } = rollout
    const key = KEYS.rollout(id)
    const isReported = status !== seen.status && isSettled(status)
    const record = isReported && rolloutRecord(rollout, shown ?? (await this.shownPlan(id)))
    const url = asked.callback?.url
    const delivery = record && url ? deliveries.prepare(url, `rollout.${status}`, record) : undefined
    const messages = deliveries.prepareAll(record ? notifier.aboutRollout(record, url) : [])
    const result = { event: `rollout.${status}`, by: principal.name, channel, detail: error?.code }
    const entries = [audit, isReported && audit?.event !== result.event && result]
    const saved = await this.db.run(scripts.SAVE, {
      id,
      seen: seen.version,
      createdAt: Date.parse(rollout.createdAt),
      fields: {
        status,
        caller: principal.name,
        finishedAt,
        halted: ending && 1,
        state: this.db.seal(rollout, key),
        brief: this.sealBrief(rollout),
        plan: shown && this.db.seal(shown, key),
      },
      idempotency,
      audit: entries.flatMap((entry) => (entry ? auditLineWithReason(this.db, { ...entry, request: id, plan }) : [])),
      delivery,
      messages,
      isNews: isReported || audit !== undefined,
      task: onlyWaits ? undefined : deliveries.prepareTask({ id: syncTaskId(ROLLOUT_TASKS, id), state: { id } }),
    })
    if (!saved) return false
    const callbacks = [...(delivery ? [delivery] : []), ...messages.filter(({ watches }) => !watches)]
    await deliveries.dispatch([...callbacks, ...(saved.dueTasks || [])])
    return true
  }

  async record(rollout: Rollout): Promise<RolloutRecord> {
    const sent = await this.db.redis.hget(KEYS.rollout(rollout.id), 'deliveries')
    const deliveries = await this.uses.deliveries.views(sent?.split('\n') ?? [])
    return rolloutRecord(
      rollout,
      rollout.plan || rollout.ending ? await this.shownPlan(rollout.id) : NOT_PLANNED,
      deliveries,
    )
  }

  /** Far cheaper than reading it whole. */
  async status(id: string): Promise<Status | undefined> {
    return ((await this.db.redis.hget(KEYS.rollout(id), 'status')) as Status | null) ?? undefined
  }

  /** Newest first, and as `brief` gives them. */
  list(
    page: { limit: number; after?: string; status?: Status },
    wanted: (rollout: Rollout) => boolean,
  ): Promise<Page<Rollout>> {
    const scan: Scan = async (after = '0', most) => {
      const ids = await this.db.redis.zrevrange(KEYS.rollouts, after, Number(after) + most - 1)
      const found = ids.map((id, at): [string, string] => [id, String(Number(after) + at + 1)])
      return { found, next: found[most - 1]?.[1] }
    }
    return search(scan, page, async (id) => {
      if (page.status && page.status !== (await this.status(id))) return undefined
      const rollout = await this.brief(id)
      return rollout && wanted(rollout) ? rollout : undefined
    })
  }

  /** Keeps its other requests from beginning, from this instant and not only once its task has run. */
  async halt(id: string): Promise<void> {
    await this.db.run(scripts.HALT, { id })
  }

  async isHalted(id: string): Promise<boolean> {
    return (await this.db.redis.hexists(KEYS.rollout(id), 'halted')) === 1
  }

  /** How these requests stand, without opening them. One that has been pruned has no status. */
  async statuses(ids: string[]): Promise<{ status?: Status; isHeld: boolean }[]> {
    const found = ids.length > 0 ? await this.db.run(scripts.REQUEST_STATUSES, { ids }) : []
    return found.map(([status, held]) => ({ status: (status as Status | false) || undefined, isHeld: held !== false }))
  }

  async noteForecast(request: string, lease: Lease, forecast: Forecast): Promise<void> {
    const sealed = this.db.seal(forecast, `${KEYS.request(request)} forecast`)
    await this.db.run(scripts.NOTE_FORECAST, { id: request, lease, sealed })
  }

  async forecast(request: string): Promise<Forecast | undefined> {
    const sealed = await this.db.redis.hget(KEYS.request(request), 'forecast')
    return sealed ? this.db.open(sealed, `${KEYS.request(request)} forecast`) : undefined
  }

  /** Its values never change, so one that has a brief gets a new one whenever it is stored. */
  private sealBrief(rollout: Rollout): string | undefined {
    const { set = {} } = rollout.asked
    if (JSON.stringify(set).length <= SMALL_VALUES) return undefined
    return this.db.seal(
      { ...rollout, asked: { ...rollout.asked, set: mapValues(set, () => '') } },
      KEYS.rollout(rollout.id),
    )
  }

  private async shownPlan(id: string): Promise<RolloutPlan> {
    const sealed = await this.db.redis.hget(KEYS.rollout(id), 'plan')
    return sealed ? this.db.open(sealed, KEYS.rollout(id)) : NOT_PLANNED
  }
}
