import { setTimeout as sleep } from 'node:timers/promises'
import type { Query } from '../../stacks/provider/api.ts'
import type { HttpClient } from './http-client.ts'
import type { QuerySlots } from './query-slots.ts'

/** What a feed keeps from one connection to the next. */
export interface Memory {
  /** A mark that changes with each object, by the steps of its name as JSON. */
  marks?: Map<string, unknown>
  /** Where a stream has got to. */
  position?: string
}

/** What a feed works with, and where it reports. */
export interface WatchContext {
  /** For the call that waits. */
  client: HttpClient
  /** For any other, within the bounds for checks. */
  reader: HttpClient
  /** A blocking query needs one. */
  slots?: QuerySlots
  /** The steps that the names of all its objects begin with, after their kind. */
  scope: string[]
  coverage: string[]
  memory: Memory
  signal: AbortSignal
  /** From now on no change is missed. */
  listening(): void
  /** Any object may have changed unheard. */
  missed(): void
  /** After the changes that it tells of next, it will hear of no other for this much longer than usual. */
  slowed(ms: number): void
  /** Takes the steps of an object's name that follow the scope. */
  changed(...name: string[]): void
}

/** How to hear of changes to the objects of one kind of claim. */
export interface FeedKind {
  /** How many steps of a claim, its kind included, choose the connection. */
  scopeLength: number
  /** Where a claim is on a part of an object, that object. */
  objectOf?(place: string[]): string[]
  /** Where one connection would read too much: divides the objects into parts, given the parts that there are now. */
  split?<Item extends { name: string[] }>(objects: Item[], present: string[]): Map<string, Item[]>
  /** What a connection has to ask for to cover these names. It is opened again when that changes. */
  coverageOf?(names: string[][], hasPrefix: boolean, part: string): string[]
  /** Whether a connection with this coverage tells of an object. It goes with `coverageOf`. */
  covers?(coverage: string[], name: string[]): boolean
  /** Is called again whenever it ends. */
  follow(context: WatchContext): Promise<void>
}

export type Marks = [name: string[], mark: unknown][]

const WAIT_MS = 50_000
/** The server adds up to a sixteenth at random. */
const LONGEST_WAIT_MS = WAIT_MS * (17 / 16)
/** How often a list is read while there is no slot to wait in. */
const POLL = { everyMs: 2000, charactersPerMs: 100 }
const SHORTEST_PAUSE_MS = 100
/** Each answer is the whole list, so a long one is asked for less often. */
const CHARACTERS_PER_MS = 2000
/** A quiet feed saves up for this long, so that it is slowed only when its list keeps changing. */
const SAVED_UP_MS = 5000

/** Repeats a blocking query, and tells what differs from its last answer, so that a break loses nothing. */
export async function followList<Reply>(
  context: WatchContext,
  path: string,
  query: Query,
  marksOf: (reply: Reply | undefined) => Marks | Promise<Marks>,
  pauseMs = SHORTEST_PAUSE_MS,
): Promise<never> {
  const { client, reader, slots, signal } = context
  let [hasSlot, waitsUntil] = [false, 0]
  try {
    for (let after = 0, paidUntil = Number.NEGATIVE_INFINITY; ; ) {
      hasSlot = slots?.takeOrKeep(hasSlot) ?? true
      if (hasSlot && after > 0) waitsUntil = performance.now() + LONGEST_WAIT_MS
      const { reply, index, size } = await (hasSlot
        ? client.block<Reply>(path, { ...query, index: after, wait: `${WAIT_MS / 1000}s` }, signal)
        : reader.block<Reply>(path, query, signal))
      waitsUntil = 0
      const marks = await marksOf(reply)
      signal.throwIfAborted()
      paidUntil = Math.max(paidUntil, performance.now() - SAVED_UP_MS) + size / CHARACTERS_PER_MS
      const pollMs = hasSlot ? 0 : Math.max(POLL.everyMs, size / POLL.charactersPerMs)
      const pause = Math.max(pauseMs, pollMs, paidUntil - performance.now())
      context.slowed(pause - SHORTEST_PAUSE_MS)
      tellChanges(context, marks)
      // An index goes back when a snapshot is restored, and waiting on the old one would then miss changes.
      after = index < after ? 0 : Math.max(index, 1)
      await sleep(pause, undefined, { signal })
    }
  } finally {
    if (hasSlot) slots?.free(waitsUntil - performance.now())
  }
}

function tellChanges({ memory, changed, listening }: WatchContext, listed: Marks): void {
  const marks = new Map(listed.map(([name, mark]) => [JSON.stringify(name), mark]))
  const before = memory.marks ?? marks
  for (const [name, mark] of marks) if (before.get(name) !== mark) changed(...JSON.parse(name))
  for (const name of before.keys()) if (!marks.has(name)) changed(...JSON.parse(name))
  memory.marks = marks
  listening()
}

/** A list whose items each have a `ModifyIndex`, and are named by these fields. */
export function listed(path: string, fields: string[], query: Query = {}): FeedKind {
  return {
    scopeLength: 1,
    follow: (context) =>
      followList<Record<string, unknown>[] | null>(context, path, query, (items) =>
        (items ?? []).map((item) => [
          fields.map((field) => String(item[field])),
          // A role or token loses a policy or role that is deleted, and keeps its index.
          JSON.stringify([item.ModifyIndex, item.Policies, item.Roles]),
        ]),
      ),
  }
}
