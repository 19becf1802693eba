import { setTimeout as sleep } from 'node:timers/promises'
import { messageOf } from '../../core/util/errors.ts'
import { repeat } from '../../core/util/repeat.ts'
import { splitKey } from '../../stacks/provider/claim.ts'
import type { WorkerContext } from '../context.ts'
import type { Target } from '../providers/target.ts'

/** Nomad allows one client address 100 connections, and several workers may share one. */
export const MAX_STREAMS = 16

const TICK_MS = 200
/** A stream outlasts its requests, since the next deployment often follows. */
const LINGER_MS = 30_000
const RECONNECT_MS = 2000
/** What no stream covers is polled in turn, so many in each tick, and less often the longer it has waited. */
const POLL = { perTick: 3, shortestMs: 300, longestMs: 5000 }
/** In case a stream has dropped an event, one of its requests is looked at every so often. */
const BACKSTOP = { everyMs: 10_000, afterMs: 60_000 }

/** One connection, for the objects whose keys differ only in their last step. */
interface Stream {
  /** The requests that wait for each object. */
  waiters: Map<string, string[]>
  isListening: boolean
  wantedAt: number
  stop: AbortController
}

interface Waiter {
  keys: string
  firstSeenAt: number
  wokenAt: number
  streams: (Stream | undefined)[]
}

/**
 * Wakes suspended requests when their objects change. Every worker has one, so none depends on another. It only says
 * when to look, so an event that is lost or repeated can make a request late, but never wrong.
 */
export class Watcher {
  private readonly worker: WorkerContext
  private readonly targets: Target[]
  private readonly isPresent: () => boolean
  private readonly streams = new Map<string, Stream>()
  private readonly loop: { close(): void }
  private readonly due = new Set<string>()
  private waiters = new Map<string, Waiter>()
  private backstopAt = 0

  /** `targets` have connections of their own, which the streams keep busy. */
  constructor(worker: WorkerContext, targets: Target[], isPresent: () => boolean) {
    this.worker = worker
    this.isPresent = isPresent
    this.targets = targets
    this.loop = repeat('watching what requests wait for', TICK_MS, worker.log, () => this.tick())
  }

  close(): void {
    this.loop.close()
    this.targets.length = 0
    for (const { stop } of this.streams.values()) stop.abort()
  }

  private async tick(): Promise<void> {
    const watched = await this.worker.store.suspensions.watched()
    const [before, now] = [this.waiters, Date.now()]
    this.waiters = new Map()
    for (const { waiters } of this.streams.values()) waiters.clear()
    for (const [id, { target: name, keys }] of watched) {
      const target = this.targets.find((one) => one.name === name)
      if (!target) continue
      const known = before.get(id)
      const streams = keys.map((key) => this.cover(target, key, id))
      this.waiters.set(id, { firstSeenAt: now, wokenAt: now, ...known, keys: keys.join(), streams })
      // Its objects may have changed between its last look and now.
      if (known?.keys !== keys.join()) this.due.add(id)
    }
    for (const [scope, { wantedAt, stop }] of this.streams) {
      if (now - wantedAt < LINGER_MS) continue
      stop.abort()
      this.streams.delete(scope)
    }
    this.poll(now)
    await this.flush()
  }

  private poll(now: number): void {
    const longestFirst = [...this.waiters].sort(([, a], [, b]) => a.wokenAt - b.wokenAt)
    const polled = longestFirst.filter(([, { streams, wokenAt, firstSeenAt }]) => {
      const pause = Math.min(Math.max((now - firstSeenAt) / 20, POLL.shortestMs), POLL.longestMs)
      return now - wokenAt >= pause && !streams.every((stream) => stream?.isListening)
    })
    for (const [id] of polled.slice(0, POLL.perTick)) this.due.add(id)
    const [oldest] = longestFirst
    if (!oldest || now < this.backstopAt || now - oldest[1].wokenAt < BACKSTOP.afterMs) return
    this.backstopAt = now + BACKSTOP.everyMs
    this.due.add(oldest[0])
  }

  private async flush(): Promise<void> {
    // A look that is made due as its worker leaves the fleet would only have another woken.
    if (!this.isPresent()) return
    const ids = [...this.due]
    this.due.clear()
    for (const id of ids) Object.assign(this.waiters.get(id) ?? {}, { wokenAt: Date.now() })
    await this.worker.store.suspensions.wake(ids).catch((error) => {
      for (const id of ids) this.due.add(id)
      throw error
    })
  }

  /** The stream that tells of an object, if there can be one. */
  private cover(target: Target, key: string, id: string): Stream | undefined {
    const { cluster, place } = splitKey(key)
    const provider = target.kindOf(cluster)
    if (!provider || !target.connection(provider).host.followProgress) return undefined
    const [steps, name = ''] = [place.slice(0, -1), place.at(-1)]
    const scope = JSON.stringify([target.name, provider, ...steps])
    if (!this.streams.has(scope) && this.streams.size < MAX_STREAMS) {
      const opened = { waiters: new Map(), isListening: false, wantedAt: 0, stop: new AbortController() }
      this.streams.set(scope, opened)
      void this.follow(target, provider, steps, opened)
    }
    const stream = this.streams.get(scope)
    if (!stream) return undefined
    stream.wantedAt = Date.now()
    stream.waiters.set(name, [...(stream.waiters.get(name) ?? []), id])
    return stream
  }

  private async follow(target: Target, provider: string, scope: string[], stream: Stream): Promise<void> {
    const { host, client } = target.connection(provider)
    const { signal } = stream.stop
    const wake = (ids: string[]): void => {
      // Events come in bursts, and one call takes all of a burst. The next tick makes up for one that fails.
      if (this.due.size === 0 && ids.length > 0) setImmediate(() => this.flush().catch(() => {}))
      for (const id of ids) this.due.add(id)
    }
    const listening = (): void => {
      if (!stream.isListening) wake([...stream.waiters.values()].flat())
      stream.isListening = true
    }
    const changed = (name: string): void => wake(stream.waiters.get(name) ?? [])
    for (let failures = 0; !signal.aborted; await sleep(RECONNECT_MS, undefined, { signal }).catch(() => {})) {
      await host.followProgress?.({ client, scope, signal, listening, changed }).catch((error) => {
        failures = stream.isListening ? 0 : failures + 1
        if (failures === 2 && !signal.aborted)
          this.worker.log('warn', `cannot follow deployments, and polls them: ${messageOf(error)}`, {
            target: target.name,
          })
      })
      stream.isListening = false
    }
  }
}
