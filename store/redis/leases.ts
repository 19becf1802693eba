import { setTimeout as sleep } from 'node:timers/promises'
import { fencedScript, type Lease, StorePart, script } from './database.ts'

/** The right to work on a sync task. */
export interface SyncLease {
  id: string
  holder: string
}

/** The right to keep a target's drift schedules and follow its events. */
export interface LeaderLease {
  target: string
  holder: string
}

// Keys: lease, fence. Arguments: stack, ms. Result: the fence, or false if the stack is leased.
const TAKE_IF_FREE = script<number | false>(`
return call('EXISTS', key.lease(a.stack)) == 0 and takeLease({ stack = a.stack }, a.ms)
`)

/** A request is `behind` another that has the right to go first. */
type Refusal = 'behind' | 'leased'

// Takes a stack's lease for a request of another stack, unless an earlier request is next in its queue or one is
// suspended. Only later requests wait for earlier ones, so two of them never wait for each other.
// Keys: lease, fence, stackQueue, requests, request. Arguments: stack, id, ms. Result: the fence, or why not.
const TAKE_IN_TURN = script<number | Refusal>(`
local function place(id) return tonumber(call('ZSCORE', key.requests, id)) or 0 end
for at, id in ipairs(call('LRANGE', key.stackQueue(a.stack), 0, -1)) do
  if (at == 1 and place(id) < place(a.id)) or call('HEXISTS', key.request(id), 'suspension') == 1 then return 'behind' end
end
if call('EXISTS', key.lease(a.stack)) == 1 then return 'leased' end
return takeLease({ stack = a.stack }, a.ms)
`)

// Keys: driftLeader. Arguments: lease, ms. Result: 'kept', 'gained', or false if another worker leads.
const LEAD = script<'kept' | 'gained' | false>(`
if holds(a.lease) then renewLease(a.lease, a.ms) return 'kept' end
if call('EXISTS', key.driftLeader(a.lease.target)) == 0 then takeLease(a.lease, a.ms) return 'gained' end
`)

// Keys: the lease's. Arguments: lease, and ms to renew it. Result: none.
const CONFIRM = fencedScript<false>('if a.ms then renewLease(a.lease, a.ms) end')

// Keys: the lease's. Arguments: lease. Result: none.
const RELEASE = script<false>('if holds(a.lease) then releaseLease(a.lease) end')

/** Ample for rewriting one state. */
const MAINTENANCE_MS = 60_000
const POLL_MS = 20

/** Leases on their own. `Lifecycle` and `SyncTasks` take and release theirs in the scripts that begin and end a run. */
export class Leases extends StorePart {
  /** Throws if the lease is lost. */
  async confirm(lease: Lease): Promise<void> {
    await this.db.run(CONFIRM, { lease })
  }

  /** Throws if the lease is lost. */
  async renew(lease: Lease | SyncLease, ms: number): Promise<void> {
    await this.db.run(CONFIRM, { lease, ms })
  }

  /** Takes the lease if it is free, or renews it. */
  lead(lease: LeaderLease, ms: number): Promise<'kept' | 'gained' | false> {
    return this.db.run(LEAD, { lease, ms })
  }

  async release(lease: Lease | LeaderLease): Promise<void> {
    await this.db.run(RELEASE, { lease })
  }

  /** For the request `id`, which changes this stack besides its own. */
  async takeInTurn(stack: string, id: string, ms: number): Promise<Lease | Refusal> {
    const fence = await this.db.run(TAKE_IN_TURN, { stack, id, ms })
    return typeof fence === 'number' ? { stack, fence } : fence
  }

  /** Does maintenance on a stack between two of its requests. */
  async holding<Result>(stack: string, work: (lease: Lease) => Promise<Result>): Promise<Result> {
    for (; ; await sleep(POLL_MS)) {
      const done = await this.ifFree(stack, work)
      if (done) return done.result
    }
  }

  /** The same, but it gives nothing rather than wait. */
  async ifFree<Result>(
    stack: string,
    work: (lease: Lease) => Promise<Result>,
  ): Promise<{ result: Result } | undefined> {
    const fence = await this.db.run(TAKE_IF_FREE, { stack, ms: MAINTENANCE_MS })
    if (!fence) return undefined
    const lease = { stack, fence }
    return { result: await work(lease).finally(() => this.release(lease)) }
  }
}
