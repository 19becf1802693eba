import { setTimeout as sleep } from 'node:timers/promises'
import type { Log } from '../../core/telemetry/log.ts'
import { messageOf } from '../../core/util/errors.ts'
import { sameJson, unique } from '../../core/util/json.ts'
import { type Claim, ClaimIndex, claimOn, claimUnder, splitKey } from '../../stacks/provider/claim.ts'
import type { FeedKind, Memory, WatchContext } from '../providers/feed.ts'
import type { Target } from '../providers/target.ts'
import { Debouncer } from './debouncer.ts'
import type { SlotShare } from './slot-shares.ts'

const PAUSES_MS = [100, 500, 1000, 2000, 5000]
const SWEEP_BATCH = 200
/** Dividing a scope among feeds goes through all its objects, so it is put off until they have grown by this share. */
const GROWTH_UNDIVIDED = 0.05

interface WatchOptions {
  forEvents: Target
  rateLimited: Target
  /** By product. */
  shares: Record<string, SlotShare>
  check(stacks: string[], why: 'event' | 'sweep'): Promise<void>
  log: Log
}

/** An object, or all whose name starts a certain way. */
interface Watched {
  stack: string
  /** The steps of its claim that follow the scope. */
  name: string[]
  isPrefix: boolean
}

/** The watched objects of one kind in one place, by stack, and the connections that cover them. */
interface Scope {
  product: string
  kind: FeedKind
  steps: string[]
  members: Map<string, Watched[]>
  feeds: Map<string, Feed>
  /** How many more objects may join the feeds as they are. */
  room: number
}

/** One connection, with the stacks whose objects it tells of. */
interface Feed {
  objects: Set<Watched>
  owners: ClaimIndex<string>
  /** Stacks whose objects may have changed while nobody listened. */
  missed: Set<string>
  memory: Memory
  failures: number
  running?: { coverage: string[]; isListening: boolean; stop: AbortController }
}

/** Follows a target's events, and has the stack checked that owns the object. */
export class Watch {
  private readonly options: WatchOptions
  private readonly scopes = new Map<string, Scope>()
  private readonly changed = new Set<Scope>()
  private readonly debouncer: Debouncer
  private readonly withdrawals: (() => void)[]
  private sweeping: Promise<void> = Promise.resolve()

  constructor(options: WatchOptions) {
    this.options = options
    this.debouncer = new Debouncer((stacks) => this.check(stacks, 'event'))
    this.withdrawals = Object.values(options.shares).map(({ slots, size }) => slots.addShare(size))
  }

  /** Notes a stack's claims, for the next `adjust`. With none, it is not watched. */
  set(stack: string, claimKeys: string[]): void {
    const wanted = new Map<Scope, Watched[]>()
    for (const { cluster, place, isPrefix } of claimKeys.toSorted().map(splitKey)) {
      const product = this.options.forEvents.kindOf(cluster)
      const kind = product && this.options.forEvents.connection(product).host.feeds?.[place[0] ?? '']
      if (!product || !kind) continue
      const named = kind.objectOf?.(place) ?? place
      const scope = this.scopeFor(product, kind, named.slice(0, kind.scopeLength))
      wanted.set(scope, wanted.get(scope) ?? [])
      wanted.get(scope)?.push({ stack, name: named.slice(kind.scopeLength), isPrefix })
    }
    for (const scope of this.scopes.values()) {
      const objects = wanted.get(scope)
      if (sameJson(objects, scope.members.get(stack))) continue
      const isNew = !scope.members.has(stack)
      if (objects) scope.members.set(stack, objects)
      else scope.members.delete(stack)
      if (!(objects && isNew && this.joinFeeds(scope, objects))) this.changed.add(scope)
    }
  }

  /** Opens, widens and closes feeds to fit the claims. */
  adjust(): void {
    for (const scope of this.changed) {
      const all = [...scope.members.values()].flat()
      const parts = scope.kind.split?.(all, [...scope.feeds.keys()]) ?? Map.groupBy(all, () => '')
      for (const [part, { running }] of scope.feeds) {
        if (parts.has(part)) continue
        running?.stop.abort()
        scope.feeds.delete(part)
      }
      for (const [part, objects] of parts) this.cover(scope, part, objects)
      scope.room = all.length * GROWTH_UNDIVIDED
      if (all.length === 0) this.scopes.delete(idOf(scope.product, scope.steps))
    }
    this.changed.clear()
  }

  close(): void {
    this.debouncer.close()
    for (const withdraw of this.withdrawals) withdraw()
    for (const { feeds } of this.scopes.values()) for (const { running } of feeds.values()) running?.stop.abort()
  }

  private scopeFor(product: string, kind: FeedKind, steps: string[]): Scope {
    const id = idOf(product, steps)
    const scope = this.scopes.get(id) ?? { product, kind, steps, members: new Map(), feeds: new Map(), room: 0 }
    this.scopes.set(id, scope)
    return scope
  }

  /** Adds objects to the open feeds that cover them already. Says whether it could. */
  private joinFeeds(scope: Scope, objects: Watched[]): boolean {
    const { covers, coverageOf } = scope.kind
    if (objects.length > scope.room || this.changed.has(scope)) return false
    const open = [...scope.feeds.values()].filter(({ running }) => running?.isListening)
    const byFeed = Map.groupBy(objects, ({ name }) =>
      open.find(({ running }) => !coverageOf || covers?.(running?.coverage ?? [], name)),
    )
    if (byFeed.has(undefined)) return false
    scope.room -= objects.length
    for (const feed of open) {
      for (const object of byFeed.get(feed) ?? []) {
        feed.objects.add(object)
        feed.owners.add(claimOf(scope, object), object.stack)
        feed.missed.add(object.stack)
      }
      this.sweep(feed)
    }
    return true
  }

  private cover(scope: Scope, part: string, objects: Watched[]): void {
    const blank = { objects: new Set<Watched>(), owners: new ClaimIndex<string>(), missed: new Set<string>() }
    const feed: Feed = scope.feeds.get(part) ?? { ...blank, memory: {}, failures: 0 }
    scope.feeds.set(part, feed)
    const added = objects.filter((object) => !feed.objects.has(object))
    if (added.length === 0 && objects.length === feed.objects.size) return
    for (const { stack } of added) feed.missed.add(stack)
    ;[feed.objects, feed.owners] = [new Set(objects), blank.owners]
    for (const object of objects) feed.owners.add(claimOf(scope, object), object.stack)
    const names = objects.map(({ name }) => name)
    const hasPrefix = objects.some(({ isPrefix }) => isPrefix)
    const coverage = scope.kind.coverageOf?.(names, hasPrefix, part) ?? []
    if (!sameJson(coverage, feed.running?.coverage)) void this.follow(scope, feed, coverage)
    else if (feed.running?.isListening || feed.failures > 1) this.sweep(feed)
  }

  private async follow({ product, kind, steps: scope }: Scope, feed: Feed, coverage: string[]): Promise<void> {
    const { forEvents, rateLimited, shares, log } = this.options
    const { memory } = feed
    feed.running?.stop.abort()
    const running = { coverage, isListening: false, stop: new AbortController() }
    feed.running = running
    const { signal } = running.stop
    const about = { target: forEvents.name, feed: idOf(product, scope) }
    const missAll = (): void => {
      feed.missed = new Set(Array.from(feed.objects, ({ stack }) => stack))
    }
    let slowedMs = 0
    const context: WatchContext = {
      client: forEvents.connection(product).client,
      reader: rateLimited.connection(product).client,
      slots: shares[product]?.slots,
      scope: scope.slice(1),
      coverage,
      memory,
      signal,
      missed: missAll,
      slowed: (ms) => {
        slowedMs = ms
      },
      listening: () => {
        if (signal.aborted) return
        if (feed.failures > 1) log('info', 'following events again', about)
        if (feed.failures > 1) missAll()
        ;[feed.failures, running.isListening] = [0, true]
        this.sweep(feed)
      },
      changed: (...name) => {
        const owners = signal.aborted ? [] : feed.owners.covering(claimOn('', ...scope, ...name))
        for (const stack of unique(owners)) this.debouncer.touch(stack, slowedMs)
      },
    }
    while (!signal.aborted) {
      await kind.follow(context).catch((error) => {
        if (signal.aborted) return
        running.isListening = false
        // A single failure may be a connection that was dropped. After a second, checks find out what is wrong.
        if (++feed.failures !== 2) return
        log('warn', `cannot follow events: ${messageOf(error)}`, about)
        missAll()
        this.sweep(feed)
      })
      await sleep(PAUSES_MS[feed.failures] ?? PAUSES_MS.at(-1), undefined, { signal }).catch(() => {})
    }
  }

  /** One batch at a time, so that the check for an event does not wait behind thousands on its way to Redis. */
  private sweep({ missed }: Feed): void {
    for (const stacks = [...missed]; stacks.length > 0; ) {
      const batch = stacks.splice(0, SWEEP_BATCH)
      this.sweeping = this.sweeping.then(() => this.check(batch, 'sweep'))
    }
    missed.clear()
  }

  private check(stacks: string[], why: 'event' | 'sweep'): Promise<void> {
    return this.options.check(stacks, why).catch(() => {
      // As when Redis is full. They are tried again until it is not.
      for (const stack of stacks) this.debouncer.touch(stack)
    })
  }
}

function claimOf({ steps }: Scope, { name, isPrefix }: Watched): Claim {
  return (isPrefix ? claimUnder : claimOn)('', ...steps, ...name)
}

function idOf(product: string, scope: string[]): string {
  return [product, ...scope].join(' ')
}
