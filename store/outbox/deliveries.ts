import type { DeliveryView } from '../../core/model/record.ts'
import { currentTraceparent } from '../../core/telemetry/trace.ts'
import { type Chunked, type Holder, joinChunks, LARGE, missingChunk, storeChunks } from '../chunks/chunks.ts'
import { newId, StorePart, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import type { Queues } from '../redis/queues.ts'
import { type Due, SCHEDULE_SYNC } from './sync-scripts.ts'

/** Only the message of a notify route with its own headers or body has these. */
interface Routing {
  /** Which of the routes to its URL it is for. */
  route?: number
  /** Shared by messages that have to arrive in order. */
  series?: string
}

/** One outgoing message. Its body is fixed when it is made, so every attempt says the same. */
export interface Delivery extends Routing {
  id: string
  url: string
  type: string
  body: string
  /** Where the body of a large message about a request is stored. Only `get` and `contentOf` put it in `body`. */
  bodyChunks?: Chunked
  status: DeliveryView['status']
  attempts: DeliveryView['attempts']
  /** Failures since it was made or last sent again, which sets the next pause. */
  failures: number
  due: number | null
  /** The W3C `traceparent` of what it reports. */
  trace?: string
}

/**
 * Work for an integration in the delivery queue. Unlike a callback it has no fixed body: whenever it is scheduled, one
 * worker at a time reads how things are now and makes the other side match. So nothing arrives out of order.
 */
export interface SyncTask<State extends object = object> {
  id: string
  /** What it starts with, unless it exists. */
  state: State
  /** The requests whose every change schedules it. */
  watches?: string[]
}

type Callback = { url: string; type: string; data: object } & Routing

export type Message = Callback | SyncTask

/** A delivery that is yet to be stored. */
export interface Prepared {
  id: string
  due: number
  sealed: string
  series?: string
  /** Only a sync task has these. */
  watches?: string[]
}

/** A message about a stack has no request with which it would be pruned. */
const MESSAGE_KEPT_MS = 7 * 86_400_000
const SERIES_KEPT = 20

// Defines `post(messages)`, which stores `Prepared` messages. Keys: delivery, outbox, messageSeries, and those of SCHEDULE_SYNC.
export const POST_MESSAGES = `${SCHEDULE_SYNC}
local function post(messages)
  for _, message in ipairs(messages) do
    if message.watches then startSyncTask(message) else
      call('SET', key.delivery(message.id), message.sealed, 'PX', ${MESSAGE_KEPT_MS})
      call('ZADD', key.outbox, message.due, message.id)
    end
    if message.series then
      local series = key.messageSeries(message.series)
      call('RPUSH', series, message.id)
      call('LTRIM', series, -${SERIES_KEPT}, -1)
      call('PEXPIRE', series, ${MESSAGE_KEPT_MS})
    end
  end
end
`

// Replaces a delivery and its place in the outbox.
// Keys: delivery, outbox. Arguments: id, before, after, due. Result: false if someone has changed it since it was read.
const REPLACE = script<boolean>(`
if call('GET', key.delivery(a.id)) ~= a.before then return false end
call('SET', key.delivery(a.id), a.after, 'KEEPTTL')
if a.due then call('ZADD', key.outbox, a.due, a.id) else call('ZREM', key.outbox, a.id) end
return true
`)

function newDelivery({ data, ...addressed }: Callback, trace = currentTraceparent()): Delivery & Due {
  const due = Date.now()
  const body = JSON.stringify({ type: addressed.type, timestamp: new Date(due).toISOString(), data })
  return { id: newId('msg'), ...addressed, body, status: 'pending', attempts: [], failures: 0, due, trace }
}

export class Deliveries extends StorePart<{ queues: Queues }> {
  /** A new delivery, for the script that stores the event which it reports. */
  prepare(url: string, type: string, data: object): Prepared {
    return this.sealed(newDelivery({ url, type, data }))
  }

  /** The same for a message about a request, which shares a large body with the request's record. */
  async prepareAbout(request: Holder, message: Message, trace?: string): Promise<Prepared> {
    if (!('url' in message)) return this.prepareTask(message)
    const delivery = newDelivery(message, trace)
    if (delivery.body.length < LARGE) return this.sealed(delivery)
    const bodyChunks = await storeChunks(this.db, delivery.body, request, delivery.id)
    return this.sealed({ ...delivery, body: '', bodyChunks })
  }

  prepareAll(messages: Message[]): Prepared[] {
    return messages.map((one) => ('url' in one ? this.sealed(newDelivery(one)) : this.prepareTask(one)))
  }

  prepareTask({ id, state, watches = [] }: SyncTask): Prepared {
    return { id, due: Date.now(), sealed: this.db.seal(state, KEYS.syncTask(id)), watches }
  }

  /** Makes the jobs of deliveries that have just been stored. */
  async dispatch(stored: Due[] | false | undefined): Promise<void> {
    await Promise.all((stored || []).map(({ id, due }) => this.uses.queues.deliver(id, due)))
  }

  /** For one that has expired unsent, which would otherwise stay due for ever. */
  async drop(id: string): Promise<void> {
    await this.db.redis.zrem(KEYS.outbox, id)
  }

  /** Gives nothing once it has been pruned. */
  async get(id: string): Promise<Delivery | undefined> {
    const stored = await this.stored(id)
    return stored && this.withBody(stored)
  }

  contentOf({ id, sealed }: Prepared): Promise<Delivery> {
    return this.withBody(this.db.open(sealed, KEYS.delivery(id)))
  }

  /** Keeps sweeps away for so long from one that a worker is sending without a job, unless it has changed. */
  async hold({ id, sealed }: Prepared, ms: number): Promise<void> {
    await this.db.run(REPLACE, { id, before: sealed, after: sealed, due: Date.now() + ms })
  }

  /** Gives one that is held to the queue. */
  async release({ id, sealed }: Prepared): Promise<void> {
    await this.update(id, (unchanged) => unchanged, sealed)
  }

  /** Whether it was held until this time, and its worker has not been heard of since. */
  async wasHeldUntil(id: string, time: number): Promise<boolean> {
    return Number(await this.db.redis.zscore(KEYS.outbox, id)) === time
  }

  /** The messages before this one in its series, and whether any comes after it. */
  async neighbours({ id, series }: Delivery): Promise<{ earlier: Delivery[]; hasLater: boolean }> {
    const ids = series ? await this.db.redis.lrange(KEYS.messageSeries(series), 0, -1) : []
    const earlier = await Promise.all(ids.slice(0, Math.max(ids.indexOf(id), 0)).map((one) => this.get(one)))
    return { earlier: earlier.filter((one) => one !== undefined), hasLater: (ids.at(-1) ?? id) !== id }
  }

  async views(ids: string[]): Promise<DeliveryView[]> {
    const kept = (await Promise.all(ids.map((id) => this.stored(id)))).filter((delivery) => delivery !== undefined)
    return kept.map(({ id, type, status, due, attempts }) => {
      return { id, type, status, nextAttemptAt: due === null ? null : new Date(due).toISOString(), attempts }
    })
  }

  /** `likely` is what it was stored as, which saves reading it unless it has changed. */
  async update(id: string, change: (delivery: Delivery) => Delivery, likely?: string): Promise<void> {
    const key = KEYS.delivery(id)
    const before = likely ?? (await this.db.redis.get(key))
    if (!before) return
    const changed = change(this.db.open(before, key))
    const due = changed.due ?? undefined
    if (!(await this.db.run(REPLACE, { id, before, after: this.db.seal(changed, key), due }))) {
      await this.update(id, change)
    } else if (due !== undefined) await this.uses.queues.deliver(id, due)
  }

  async sendAgain(id: string): Promise<void> {
    const { due } = (await this.stored(id)) ?? {}
    if (due) await this.uses.queues.withdrawDelivery(id, due)
    await this.update(id, (delivery) => ({ ...delivery, status: 'pending', failures: 0, due: Date.now() }))
  }

  /** Makes again the job of any message that is overdue. */
  async sweep(): Promise<void> {
    const flat = await this.db.redis.zrangebyscore(KEYS.outbox, 0, Date.now(), 'WITHSCORES')
    for (let at = 0; at < flat.length; at += 2)
      await this.uses.queues.deliver(String(flat[at]), Number(flat[at + 1]), true)
  }

  private sealed(delivery: Delivery & Due): Prepared {
    const { id, due, series } = delivery
    return { id, due, series, sealed: this.db.seal(delivery, KEYS.delivery(id)) }
  }

  private async stored(id: string): Promise<Delivery | undefined> {
    const sealed = await this.db.redis.get(KEYS.delivery(id))
    return sealed ? this.db.open(sealed, KEYS.delivery(id)) : undefined
  }

  private async withBody(stored: Delivery): Promise<Delivery> {
    const body = stored.bodyChunks ? await joinChunks(this.db, stored.bodyChunks) : stored.body
    if (body === undefined) throw missingChunk(KEYS.delivery(stored.id))
    return { ...stored, body }
  }
}
