import { setTimeout as sleep } from 'node:timers/promises'
import type { PackageName } from '../../core/config/target.ts'
import { messageOf } from '../../core/errors.ts'
import { sameJson, unique } from '../../core/json.ts'
import type { Log } from '../../core/log.ts'
import { ClaimIndex, claimOn, claimUnder, splitKey } from '../../stacks/claim.ts'
import type { Target } from '../targets/target.ts'
import { Debouncer } from './debouncer.ts'
import { CONSUL_FEEDS } from './feeds/consul.ts'
import type { Ear, FeedKind, Memory } from './feeds/feed.ts'
import { KUBERNETES_FEEDS } from './feeds/kubernetes.ts'
import { NOMAD_FEEDS } from './feeds/nomad.ts'

const FEEDS: Record<PackageName, Record<string, FeedKind>> = {
  nomad: NOMAD_FEEDS,
  consul: CONSUL_FEEDS,
  kubernetes: KUBERNETES_FEEDS,
  cpln: {},
}

const PAUSES_MS = [100, 500, 1000, 2000, 5000]

interface Parts {
  patient: Target
  gentle: Target
  check(stacks: string[], why: 'event' | 'sweep'): Promise<void>
  log: Log
}

/** An object, or all whose name starts a certain way. */
interface Watched {
  place: string[]
  isPrefix: boolean
}

/** One connection, with the stacks whose objects it tells of. */
interface Feed {
  product: PackageName
  kind: FeedKind
  scope: string[]
  members: Map<string, Watched[]>
  owners: ClaimIndex<string>
  /** Members whose objects may have changed while nobody listened. */
  unheard: Set<string>
  memory: Memory
  failures: number
  running?: { reach: string[]; isListening: boolean; stop: AbortController }
}

/** Follows a target's events, and has the stack checked that owns the object. */
export class Watch {
  private readonly parts: Parts
  private readonly feeds = new Map<string, Feed>()
  private readonly changed = new Set<Feed>()
  private readonly debouncer: Debouncer

  constructor(parts: Parts) {
    this.parts = parts
    this.debouncer = new Debouncer((stacks) => this.check(stacks, 'event'))
  }

  /** Notes a stack's claims, for the next `adjust`. With none, it is not watched. */
  set(stack: string, claimKeys: string[]): void {
    const wanted = new Map<Feed, Watched[]>()
    for (const { cluster, place, isPrefix } of claimKeys.toSorted().map(splitKey)) {
      const product = this.parts.patient.kindOf(cluster)
      const kind = product && FEEDS[product][place[0] ?? '']
      if (!product || !kind) continue
      const named = kind.objectOf?.(place) ?? place
      const feed = this.feedFor(product, kind, named.slice(0, kind.scopeLength))
      wanted.set(feed, wanted.get(feed) ?? [])
      wanted.get(feed)?.push({ place: named, isPrefix })
    }
    for (const feed of this.feeds.values()) {
      const objects = wanted.get(feed)
      if (sameJson(objects, feed.members.get(stack))) continue
      if (objects) feed.members.set(stack, objects)
      else feed.members.delete(stack)
      if (objects) feed.unheard.add(stack)
      this.changed.add(feed)
    }
  }

  /** Opens, widens and closes feeds to fit the claims. */
  adjust(): void {
    for (const feed of this.changed) {
      const all = [...feed.members].flatMap(([stack, objects]) => objects.map((object) => ({ stack, ...object })))
      feed.owners = new ClaimIndex()
      for (const { stack, place, isPrefix } of all)
        feed.owners.add((isPrefix ? claimUnder : claimOn)('', ...place), stack)
      const reach = feed.kind.reachOf?.(all.map(({ place }) => place.slice(feed.scope.length))) ?? []
      if (all.length === 0) {
        feed.running?.stop.abort()
        this.feeds.delete(idOf(feed.product, feed.scope))
      } else if (!sameJson(reach, feed.running?.reach)) void this.follow(feed, reach)
      else if (feed.running?.isListening || feed.failures > 1) this.sweep(feed)
    }
    this.changed.clear()
  }

  close(): void {
    this.debouncer.close()
    for (const { running } of this.feeds.values()) running?.stop.abort()
  }

  private feedFor(product: PackageName, kind: FeedKind, scope: string[]): Feed {
    const id = idOf(product, scope)
    const blank = { members: new Map(), owners: new ClaimIndex<string>(), unheard: new Set<string>() }
    const feed = this.feeds.get(id) ?? { ...blank, product, kind, scope, memory: {}, failures: 0 }
    this.feeds.set(id, feed)
    return feed
  }

  private async follow(feed: Feed, reach: string[]): Promise<void> {
    const { patient, gentle, log } = this.parts
    const { product, kind, scope, memory } = feed
    feed.running?.stop.abort()
    const running = { reach, isListening: false, stop: new AbortController() }
    feed.running = running
    const { signal } = running.stop
    const about = { target: patient.name, feed: idOf(product, scope) }
    const missAll = (): void => {
      feed.unheard = new Set(feed.members.keys())
    }
    const ear: Ear = {
      client: patient.connection(product).client,
      reader: gentle.connection(product).client,
      scope: scope.slice(1),
      reach,
      memory,
      signal,
      missed: missAll,
      listening: () => {
        if (signal.aborted) return
        if (feed.failures > 1) log('info', 'following events again', about)
        if (feed.failures > 1) missAll()
        ;[feed.failures, running.isListening] = [0, true]
        this.sweep(feed)
      },
      changed: (...name) => {
        const owners = signal.aborted ? [] : feed.owners.covering(claimOn('', ...scope, ...name))
        for (const stack of unique(owners)) this.debouncer.touch(stack)
      },
    }
    while (!signal.aborted) {
      await kind.follow(ear).catch((error) => {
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

  private sweep({ unheard }: Feed): void {
    this.check([...unheard], 'sweep')
    unheard.clear()
  }

  private check(stacks: string[], why: 'event' | 'sweep'): void {
    this.parts.check(stacks, why).catch(() => {
      // As when Redis is full. They are tried again until it is not.
      for (const stack of stacks) this.debouncer.touch(stack)
    })
  }
}

function idOf(product: PackageName, scope: string[]): string {
  return [product, ...scope].join(' ')
}
