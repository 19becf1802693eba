import type { RequestRecord } from '../../core/model/record.ts'
import { StorePart, script, versioned } from '../redis/database.ts'
import { CHECK_DUE } from '../stacks/checks.ts'
import { QUEUE_HEAD } from './queue-head.ts'
import { WAITING_FUNCTIONS, type WhyWaiting } from './waiting-functions.ts'

export interface Member {
  /** Tells apart two workers in one process. */
  id: string
  name: string
  targets: string[]
  /** The IDs of its state backend and of the key that it seals with. */
  backend: string
  key: string
}

/** Stands for sending callbacks, which any worker does, among the names of targets. */
export const CALLBACKS = '*'

const SHARED = `${QUEUE_HEAD}${CHECK_DUE}${WAITING_FUNCTIONS}
local alive, gone, served = workers()
served['${CALLBACKS}'] = #alive > 0
local function callbackDue(by) return #call('ZRANGEBYSCORE', key.outbox, 0, by, 'LIMIT', 0, 1) > 0 end
`

// Notes that a worker is alive. A newcomer is refused if another keeps its state elsewhere.
// Keys: workers, woken. Arguments: member, ms, joining. Result: that other worker, or false.
const ANNOUNCE = script<Member | false>(`${SHARED}
local member = cjson.decode(a.member)
for _, other in ipairs(alive) do
  if a.joining and other.backend ~= member.backend then return other end
end
-- First, so that this also works while Redis is full.
call('HDEL', key.woken, '${CALLBACKS}', unpack(member.targets))
for _, id in ipairs(gone) do call('HDEL', key.workers, id) end
member.expires = now() + a.ms
call('HSET', key.workers, member.id, cjson.encode(member))
`)

// In one step, so that a request finds either a worker that will see it or none, and wakes one.
// Keys: workers, stackQueue, stackQueues, outbox, checksDue. Arguments: id, targets, unlessDueWithin. Result: whether
// it left.
const LEAVE = script<boolean>(`${SHARED}
if a.unlessDueWithin then
  local mine = {}
  for _, target in ipairs(a.targets) do
    if checkDue(target) then return false end
    mine[target] = true
  end
  for _, stack in ipairs(call('SMEMBERS', key.stackQueues)) do
    local first = queueHead(stack)
    if first and mine[first.target] and first.delay <= a.unlessDueWithin then return false end
  end
  if callbackDue(now() + a.unlessDueWithin) then return false end
end
call('HDEL', key.workers, a.id)
return true
`)

// Keys: workers. Arguments: none. Result: the live workers, or false.
const ALIVE = script<Member[] | false>(`${SHARED} return #alive > 0 and alive`)

// What has work due, no worker and no recent call for one. The caller is trusted to make that call.
// Keys: workers, woken, stackQueue, stackQueues, outbox, checksDue. Arguments: targets, quietMs. Result: the targets,
// or false.
const TO_WAKE = script<string[] | false>(`${SHARED}
local wanted, unserved = {}, {}
for _, target in ipairs(a.targets) do
  if not served[target] and (tonumber(call('HGET', key.woken, target)) or 0) <= now() then unserved[target] = true end
end
local function want(target)
  unserved[target] = nil
  table.insert(wanted, target)
  call('HSET', key.woken, target, whole(now() + a.quietMs))
end
for _, stack in ipairs(next(unserved) and call('SMEMBERS', key.stackQueues) or {}) do
  local due = runnableHead(stack)
  if due and due.delay == 0 and unserved[due.target] then want(due.target) end
end
for _, target in ipairs(a.targets) do
  if unserved[target] and checkDue(target) then want(target) end
end
if unserved['${CALLBACKS}'] and callbackDue(now()) then want('${CALLBACKS}') end
return #wanted > 0 and wanted
`)

// Keys: workers, stackQueue, lease, ready. Arguments: id, stack, target, running. Result: the reason with who is ahead,
// or false.
const WHY_WAITING = script<WhyWaiting>(`${QUEUE_HEAD}${WAITING_FUNCTIONS}
return whyWaiting(a, queueHead(a.stack))
`)

/** The workers that are alive. */
export class Fleet extends StorePart {
  /** Gives the worker with which this one disagrees on where the state is, if it is `joining` and there is one. */
  async announce(member: Member, ms: number, joining = false): Promise<Member | undefined> {
    return (await this.db.run(ANNOUNCE, { member: versioned(member), ms, joining })) || undefined
  }

  /** With `unlessDueWithin`, it stays while there is work for it, now or in that many ms. Says whether it has left. */
  leave({ id, targets }: Member, unlessDueWithin?: number): Promise<boolean> {
    return this.db.run(LEAVE, { id, targets, unlessDueWithin })
  }

  async alive(): Promise<Member[]> {
    return (await this.db.run(ALIVE, {})) || []
  }

  /** Those of `targets` for which a worker should be woken. None is given again for `quietMs`, or until one came. */
  async toWake(targets: string[], quietMs: number): Promise<string[]> {
    return (await this.db.run(TO_WAKE, { targets, quietMs })) || []
  }

  whyWaiting(request: Pick<RequestRecord, 'id' | 'stack' | 'target'> & { running: boolean }): Promise<WhyWaiting> {
    return this.db.run(WHY_WAITING, request)
  }
}
