import type { Redis } from 'ioredis'
import { isFinal, type Progress, type RequestEvent, type Status } from '../../core/model/record.ts'
import { type Holder, openWhole, sealShared } from '../chunks/chunks.ts'
import { PROGRESS_MS, SCHEDULE_SYNC } from '../outbox/sync-scripts.ts'
import { fencedScript, type Lease, readVersioned, StorePart, versioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'

// Adds progress events. Keys: events, and the sync tasks that watch. Arguments: lease, id, events. Result: none.
const ADD = fencedScript<false>(`${SCHEDULE_SYNC}
for _, event in ipairs(a.events) do call('RPUSH', key.events(a.id), event) end
call('PUBLISH', key.events(a.id), '')
scheduleWatchers(a.id, now() + ${PROGRESS_MS})
`)

/** A notice is lost while the subscriber reconnects, so followers also look this often. */
const POLL_MS = 1000
const SUBSCRIBE_MS = 10_000

/** What is published about a request: its new status, or nothing for any other event. */
type Notice = Status | ''
type Follower = (notice: Notice) => void

/** For the script that stores the status. That is in plain text beside it, so this needs no encryption. */
export function statusEvent(status: Status, at = new Date().toISOString()): string {
  return versioned({ type: 'status', status, at })
}

/** The progress of each request, numbered from 1. */
export class Events extends StorePart {
  private readonly followers = new Map<string, Set<Follower>>()
  private subscriber: Redis | undefined

  /** Fixes an event as it is now. */
  stamp(progress: Progress): string {
    return versioned({ ...progress, at: new Date().toISOString() })
  }

  /** For a script that stores a small event along with what it tells of. */
  seal(id: string, progress: Progress): string {
    return this.db.keyring.sealText(this.stamp(progress), KEYS.events(id))
  }

  /** Takes what `stamp` gave. */
  async add(holder: Holder, lease: Lease, stamped: string[]): Promise<void> {
    const { id } = holder
    const events = await Promise.all(stamped.map((text) => sealShared(this.db, text, KEYS.events(id), holder)))
    await this.db.run(ADD, { id, lease, events })
  }

  async all(id: string): Promise<RequestEvent[]> {
    const all = await this.db.redis.lrange(KEYS.events(id), 0, -1)
    return Promise.all(all.map((stored) => this.open(id, stored)))
  }

  /**
   * Every event after number `after`, as it happens, until the request is final or `signal` fires. `guard` runs before
   * each batch is given out and once a second, and ends it by throwing.
   */
  async *follow(
    id: string,
    after: number,
    signal: AbortSignal,
    guard?: () => Promise<unknown>,
  ): AsyncGenerator<[number, RequestEvent]> {
    const key = KEYS.events(id)
    let number = after
    for await (const _ of this.notices(id, signal, () => true)) {
      const [status, stored] = await Promise.all([this.statusOf(id), this.db.redis.lrange(key, number, -1), guard?.()])
      let ended = isFinal(status)
      for (const item of stored) {
        const event = await this.open(id, item)
        ended ||= event.type === 'status' && isFinal(event.status)
        yield [++number, event]
      }
      if (ended) return
    }
  }

  /** Waits until the request gets a status that is wanted, or `signal` fires. It reads no event. `guard` is as above. */
  async awaitStatus(
    id: string,
    isWanted: (status: Status) => boolean,
    signal: AbortSignal,
    guard?: () => Promise<unknown>,
  ): Promise<void> {
    for await (const wasHeard of this.notices(id, signal, (status) => status !== '' && isWanted(status))) {
      if (wasHeard) return
      const [status] = await Promise.all([this.statusOf(id), guard?.()])
      if (isWanted(status)) return
    }
  }

  close(): void {
    this.subscriber?.disconnect()
  }

  private async open(id: string, stored: string): Promise<RequestEvent> {
    const plain = stored.startsWith('{') ? readVersioned<RequestEvent>(stored, KEYS.events(id)) : undefined
    // Any other event has text that people read, which must come from someone who holds the key.
    return plain?.type === 'status' ? plain : openWhole(this.db, stored, KEYS.events(id))
  }

  private statusOf(id: string): Promise<Status> {
    return this.db.redis.hget(KEYS.request(id), 'status') as Promise<Status>
  }

  /** Yields once it listens, after each notice that matters, and once a second. It says whether there was a notice. */
  private async *notices(
    id: string,
    signal: AbortSignal,
    matters: (notice: Notice) => boolean,
  ): AsyncGenerator<boolean> {
    const channel = KEYS.events(id)
    let woken = Promise.withResolvers<boolean>()
    const wake = (): void => woken.resolve(false)
    const hear = (notice: Notice): void => void (matters(notice) && woken.resolve(true))
    const poll = setInterval(wake, POLL_MS)
    signal.addEventListener('abort', wake)
    try {
      await this.listen(channel, hear)
      for (let wasHeard = false; !signal.aborted; wasHeard = await woken.promise) {
        woken = Promise.withResolvers()
        yield wasHeard
      }
    } finally {
      clearInterval(poll)
      signal.removeEventListener('abort', wake)
      this.stopListening(channel, hear)
    }
  }

  private async listen(channel: string, hear: Follower): Promise<void> {
    this.followers.set(channel, (this.followers.get(channel) ?? new Set<Follower>()).add(hear))
    this.subscriber ??= this.db.redis
      .duplicate({ commandTimeout: SUBSCRIBE_MS })
      .on('error', () => {})
      .on('message', (from: string, notice: string) => {
        for (const follower of this.followers.get(from) ?? []) follower(notice as Notice)
      })
    await this.subscriber.subscribe(channel)
  }

  private stopListening(channel: string, hear: Follower): void {
    const followers = this.followers.get(channel)
    followers?.delete(hear)
    if (followers?.size) return
    this.followers.delete(channel)
    this.subscriber?.unsubscribe(channel).catch(() => {})
  }
}
