import { fencedScript, script } from '../redis/database.ts'

/** A delivery or sync task that is in the outbox. */
export interface Due {
  id: string
  due: number
}

/** A sync task is forgotten this long after it was last asked for. */
export const KEPT_MS = 30 * 86_400_000

/** A request's progress is gathered for this long, so that a burst of events makes one run of each task that watches it. */
export const PROGRESS_MS = 1500

// Defines scheduleSync, scheduleWatchers, watch and startSyncTask. Keys: the task's, outbox, request.
// A script that uses it returns `dueTasks()`, so that its caller can make the jobs without waiting for a sweep.
export const SCHEDULE_SYNC = `
local scheduledTasks = {}
local function dueTasks() return #scheduledTasks > 0 and scheduledTasks end
local function scheduleSync(id, at)
  local task = key.syncTask(id)
  if call('EXISTS', task) == 0 then return end
  local is = call('HMGET', task, 'again', 'notBefore')
  local due = math.min(math.max(at, tonumber(is[2]) or 0), tonumber(call('ZSCORE', key.outbox, id)) or math.huge)
  call('HSET', task, 'again', whole(math.min(at, tonumber(is[1]) or at)))
  call('PEXPIRE', task, ${KEPT_MS})
  call('ZADD', key.outbox, whole(due), id)
  table.insert(scheduledTasks, { id = id, due = due })
end
local function scheduleWatchers(request, at)
  for id in string.gmatch(call('HGET', key.request(request), 'watchers') or '', '%S+') do scheduleSync(id, at) end
end
local function watch(id, requests)
  for _, request in ipairs(requests or {}) do
    local is = call('HMGET', key.request(request), 'stack', 'watchers')
    if is[1] and not string.find(is[2] or '', id, 1, true) then
      call('HSET', key.request(request), 'watchers', (is[2] or '') .. ' ' .. id)
    end
  end
end
local function startSyncTask(task)
  call('HSETNX', key.syncTask(task.id), 'state', task.sealed)
  watch(task.id, task.watches)
  scheduleSync(task.id, task.due)
end
`

// Starts or schedules a task. An event that was seen before is dropped, but still revives a task that was given up.
// Keys: the task's, inbox, seen, outbox. Arguments: task, event, seen, trace. Result: isNew, dueTasks.
export const POST = script<{ isNew: boolean; dueTasks: Due[] }>(`${SCHEDULE_SYNC}
local isNew = not a.seen or call('SET', key.seen(a.seen.key), 1, 'PX', a.seen.ms, 'NX') ~= false
if a.event and isNew then
  call('RPUSH', key.inbox(a.task.id), a.event)
  call('PEXPIRE', key.inbox(a.task.id), ${KEPT_MS})
end
startSyncTask(a.task)
if a.trace then call('HSET', key.syncTask(a.task.id), 'trace', a.trace) end
return { isNew = isNew, dueTasks = dueTasks() }
`)

// Begins a run.
// Keys: the task's, inbox, outbox. Arguments: id, lease, due, ms. Result: the task, or false if not due or leased.
export const TAKE = script<
  { state: string; inbox: string[] | false; failures: number; trace: string | false } | false
>(`
local task = key.syncTask(a.id)
local is = call('HMGET', task, 'state', 'notBefore', 'failures', 'trace')
local due = tonumber(call('ZSCORE', key.outbox, a.id))
if not is[1] then call('ZREM', key.outbox, a.id) end
if not is[1] or not due or (due ~= a.due and due > now()) or (tonumber(is[2]) or 0) > now() then return false end
call('HDEL', task, 'again')
takeLease(a.lease, a.ms)
local inbox = call('LRANGE', key.inbox(a.id), 0, -1)
return { state = is[1], trace = is[4], inbox = #inbox > 0 and inbox, failures = tonumber(is[3]) or 0 }
`)

// Keys: the task's, inbox, request. Arguments: id, lease, state, handled, watches. Result: none.
export const SAVE = fencedScript<false>(`${SCHEDULE_SYNC}
local task = key.syncTask(a.id)
call('HSET', task, 'state', a.state)
call('LTRIM', key.inbox(a.id), a.handled, -1)
watch(a.id, a.watches)
`)

// Ends a run. The task is due again if it has to be retried, or was scheduled meanwhile.
// Keys: the task's, inbox, outbox. Arguments: id, lease, and a Release. Result: when it is due, or false.
export const RELEASE = fencedScript<number | false>(`
local task = key.syncTask(a.id)
local again = tonumber(call('HGET', task, 'again'))
releaseLease(a.lease)
call('HDEL', task, 'again')
call('HSET', task, 'failures', a.failures, 'notBefore', whole(now() + a.quietMs))
local due = math.min(again or math.huge, a.retryMs and now() + a.retryMs or math.huge)
if due == math.huge then
  call('ZREM', key.outbox, a.id)
  if a.forget then call('DEL', task, key.inbox(a.id)) end
  return false
end
due = math.max(due, now() + a.quietMs)
call('ZADD', key.outbox, whole(due), a.id)
return due
`)

// Begins or lengthens a pause. Keys: rate. Arguments: name, ms. Result: none.
export const PAUSE = script<false>(`
if call('PTTL', key.rate(a.name)) < a.ms then call('SET', key.rate(a.name), 1, 'PX', whole(a.ms)) end
`)
