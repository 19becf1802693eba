import { type DriftState, firstState } from '../../core/model/drift-state.ts'
import type { AuditEntry, DriftEntry, Page } from '../../core/model/record.ts'
import type { StackBrief, StackRecord } from '../../core/model/stack.ts'
import { auditLineWithReason } from '../audit.ts'
import { LARGE } from '../chunks/chunks.ts'
import { REFERENCES } from '../chunks/usage.ts'
import { POST_MESSAGES, type Prepared } from '../outbox/deliveries.ts'
import { type Database, type Lease, StorePart, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { type PageWanted, pageOfNumbers } from '../redis/numbered.ts'
import { BRIEFS, driftBriefs, withDrift } from './briefs.ts'

/** A stack and its drift at one moment. */
export interface DriftSnapshot {
  stack: StackRecord
  state: DriftState
  /** A request is waiting in its queue, or running. */
  isBusy: boolean
  /** Differs once either has been stored again. A change stores the record before its first write. */
  mark: string
}

interface Update {
  state: DriftState
  entry?: DriftEntry
  /** When to check it again. */
  due?: number
  messages?: Prepared[]
  audit?: Omit<AuditEntry, 'at'>
  lease?: Lease
  unlessBusy?: boolean
}

/** A history has its latest entries up to this number and size, and always the last few. */
const HISTORY = { entries: 50, bytes: 1024 * 1024, atLeast: 4 }

// Defines `addToHistory()`. Only what the last few entries take beyond the size counts for the stack's owner, who has no
// way to shorten a history. Keys: driftHistory, and those of REFERENCES. Arguments: id, owner, number, entry.
const ADD_TO_HISTORY = `
local function addToHistory()
  local history, bytes, kept = key.driftHistory(a.id), 0, 0
  call('HSET', history, a.number, a.entry)
  call('HDEL', history, a.number - ${HISTORY.entries})
  for age = 0, math.min(a.number, ${HISTORY.entries}) - 1 do
    bytes = bytes + call('HSTRLEN', history, a.number - age)
    if age < ${HISTORY.atLeast} or bytes <= ${HISTORY.bytes} then kept = bytes else call('HDEL', history, a.number - age) end
  end
  setBytes(a.id, 'driftHistory', a.owner, kept - ${HISTORY.bytes})
end
`

const SHARED = `
local record, state = call('GET', key.stack(a.stack)), call('GET', key.drift(a.stack))
local stateMark = redis.sha1hex(state or '')
local function mark() return stateMark .. redis.sha1hex(record or '') end
local isBusy = call('EXISTS', key.lease(a.stack)) == 1
for _, id in ipairs(call('LRANGE', key.stackQueue(a.stack), 0, 100)) do
  isBusy = isBusy or call('HGET', key.request(id), 'suspended') ~= 'aside'
end
`

// Keys: stack, drift, stackQueue, lease. Arguments: stack. Result: both sealed values, their mark, and isBusy.
const SNAPSHOT = script<{ record: string | false; state: string | false; mark: string; isBusy: boolean }>(`${SHARED}
return { record = record, state = state, mark = mark(), isBusy = isBusy }
`)

// Stores a drift state, unless the snapshot that it rests on is stale.
// Keys: drift, briefs, drifted, checksDue, audit, outbox, and those of ADD_TO_HISTORY. Arguments: id, stack, target, owner,
// mark, isDrifted, number, and an Update. Result: whether it was stored.
const WRITE = script<boolean>(`${POST_MESSAGES}${BRIEFS}${REFERENCES}${ADD_TO_HISTORY}${SHARED}
if a.lease and not holds(a.lease) then return 'lease_lost' end
-- A client sends a command again when the connection broke before the reply.
if state == a.state then return true end
-- Only the holder of the lease stores the record, so it knows that without a snapshot.
local isCurrent = a.lease and record and string.sub(a.mark, 1, #stateMark) == stateMark or a.mark == mark()
if not isCurrent or (a.unlessBusy and isBusy) then return false end
call('SET', key.drift(a.stack), a.state)
setBriefs(a.stack, a.briefs)
if a.isDrifted then call('HSET', key.drifted, a.stack, 1) else call('HDEL', key.drifted, a.stack) end
if math.max(#a.state, #(state or '')) >= ${LARGE} then setBytes(a.id, 'drift', a.owner, #a.state < ${LARGE} and 0 or #a.state) end
if a.entry then addToHistory() end
if a.due then call('ZADD', key.checksDue(a.target), 'LT', whole(a.due), a.stack) end
if a.audit then call('RPUSH', key.audit, a.audit) end
post(a.messages)
return true
`)

/** A stack's record, with what is known of its drift. The state of an earlier stack of that name does not count. */
export function openStack(
  db: Database,
  name: string,
  record: string,
  drift: string | false | null = null,
): Pick<DriftSnapshot, 'stack' | 'state'> {
  const stack = db.open<StackRecord>(record, KEYS.stack(name))
  const state = openState(db, stack, drift)
  return { stack: withDrift(stack, state), state: state ?? firstState(stack.id) }
}

function openState(
  db: Database,
  { id, name }: Pick<StackBrief, 'id' | 'name'>,
  sealed: string | false | null,
): DriftState | undefined {
  const state = sealed ? db.open<DriftState>(sealed, KEYS.drift(name)) : undefined
  return state?.stackId === id ? state : undefined
}

/** What is known about each stack's drift. It is kept apart from the record, so that a check needs no lease. */
export class Drift extends StorePart {
  async snapshot(name: string): Promise<DriftSnapshot | undefined> {
    const { record, state, mark, isBusy } = await this.db.run(SNAPSHOT, { stack: name })
    return record ? { ...openStack(this.db, name, record, state), mark, isBusy } : undefined
  }

  /** Says whether it was stored, which it is not once the snapshot is stale. */
  write({ stack, mark }: DriftSnapshot, { state, entry, audit, messages = [], ...rest }: Update): Promise<boolean> {
    const { id, name, target, owner } = stack
    const sealed = this.db.seal(state, KEYS.drift(name))
    return this.db.run(WRITE, {
      ...rest,
      id,
      stack: name,
      target,
      owner,
      mark,
      messages,
      state: sealed,
      briefs: driftBriefs(this.db, name, state, sealed),
      isDrifted: state.status === 'drifted',
      number: state.entries,
      entry: entry && this.db.seal(entry, KEYS.driftHistory(id)),
      audit: audit && auditLineWithReason(this.db, audit),
    })
  }

  /** With its differences, and without the stack's record. */
  async state(stack: StackBrief): Promise<DriftState> {
    return openState(this.db, stack, await this.db.redis.get(KEYS.drift(stack.name))) ?? firstState(stack.id)
  }

  /** Newest first. */
  async history({ id }: StackBrief, wanted: PageWanted): Promise<Page<DriftEntry>> {
    const key = KEYS.driftHistory(id)
    const { items, next } = await pageOfNumbers(this.db, key, wanted)
    const stored = items.length > 0 ? await this.db.redis.hmget(key, ...items.map(String)) : []
    return { items: stored.flatMap((sealed) => (sealed ? this.db.open<DriftEntry>(sealed, key) : [])), next }
  }
}
