import type { Action } from '../../core/model/request.ts'
import { readVersioned, StorePart, script, versioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { CLAIMS_EPOCH } from './claims.ts'

/** The attempt that published a state. A Redis that lacks this attempt is older than that state. */
export interface Publisher {
  request: string
  /** Of the request, in the order of acceptance. */
  place: number
  startedAt: string
  /** It is of a kind that gets past earlier requests while they wait, so those may rightly come after it. */
  passes?: true
}

export interface OpenRequest {
  id: string
  action: Action
  place: number
}

export interface KnownBackend {
  id: string
  title: string
}

// Takes the version of each state, and gives a mark for each stack whose state or record has changed since the two were
// last compared. A sealed record has a nonce after the ID of its key, which tells it from any other.
// Keys: stacks, stack, claims, claimOrder, claimsOf, compared. Arguments: versions. Result: the marks by stack, or
// false.
const UNCOMPARED = script<Record<string, string> | false>(`${CLAIMS_EPOCH}
local epoch, versions, compared, found = claimsEpoch(), a.versions, {}, {}
for _, name in ipairs(call('ZRANGE', key.stacks, 0, -1)) do versions[name] = versions[name] or '' end
local stored = call('HGETALL', key.compared)
for at = 1, #stored, 2 do
  local name = stored[at]
  if versions[name] then compared[name] = stored[at + 1]
  elseif string.sub(name, 1, 1) ~= ':' then call('HDEL', key.compared, name) end
end
for name, version in pairs(versions) do
  local mark = version .. ' ' .. call('GETRANGE', key.stack(name), 11, 26) .. ' ' .. epoch
  if compared[name] ~= mark then found[name] = mark end
end
return next(found) and found
`)

// Keys: stackQueue, awaiting, held, requestsOf, request. Arguments: stack. Result: its open requests, or false.
const OPEN_REQUESTS = script<OpenRequest[] | false>(`
local found = {}
local function add(ids)
  for _, id in ipairs(ids) do
    local place = tonumber(call('ZSCORE', key.requestsOf(a.stack), id))
    if place then table.insert(found, { id = id, place = place, action = call('HGET', key.request(id), 'action') }) end
  end
end
add(call('LRANGE', key.stackQueue(a.stack), 0, -1))
add(call('ZRANGE', key.awaiting, 0, -1))
add(call('ZRANGE', key.held, 0, -1))
return #found > 0 and found
`)

// Raises the sequence to at least a place. Keys: sequence. Arguments: place. Result: none.
const SKIP_PLACES = script<false>(`
if (tonumber(call('GET', key.sequence)) or 0) < a.place then call('SET', key.sequence, whole(a.place)) end
`)

/** What Redis knows about the state backend, by which workers tell whether one of the two is older than the other. */
export class Publications extends StorePart {
  /** The latest attempt at a request. */
  async publisherFor(request: string): Promise<Publisher> {
    const { attempts, place } = await this.historyOf(request)
    return { request, place: Number(place), startedAt: attempts.at(-1) ?? '' }
  }

  /** A copy that is put over newer keys leaves the request itself, and takes it out of the index. */
  async knows({ request, startedAt }: Publisher): Promise<boolean> {
    const { attempts, place } = await this.historyOf(request)
    return place !== null && attempts.includes(startedAt)
  }

  /** A request leaves its queue, to await approval or the end of a freeze, only after an attempt. */
  async mayHaveStoodAside(request: string): Promise<boolean> {
    return (await this.historyOf(request)).attempts.length > 1
  }

  async openRequests(stack: string): Promise<OpenRequest[]> {
    return (await this.db.run(OPEN_REQUESTS, { stack })) || []
  }

  /** An older Redis would give out places again, and a new request must come after those that it has forgotten. */
  async continueAfter({ place }: Publisher): Promise<void> {
    await this.db.run(SKIP_PLACES, { place })
  }

  async uncompared(versions: Record<string, string>): Promise<[stack: string, mark: string][]> {
    return Object.entries((await this.db.run(UNCOMPARED, { versions })) || {})
  }

  /** It only saves work, so a Redis that is full may refuse it. */
  async noteCompared(marks: [stack: string, mark: string][]): Promise<void> {
    if (marks.length > 0) await this.db.redis.hset(KEYS.compared, new Map(marks)).catch(() => {})
  }

  async noteRemoved(stackId: string, keptMs: number): Promise<void> {
    await this.db.redis.set(KEYS.removed(stackId), versioned({}), 'PX', keptMs)
  }

  async wasRemoved(stackId: string): Promise<boolean> {
    return (await this.db.redis.exists(KEYS.removed(stackId))) > 0
  }

  async backend(): Promise<KnownBackend | undefined> {
    const stored = await this.db.redis.get(KEYS.backend)
    return stored ? readVersioned(stored, KEYS.backend) : undefined
  }

  async noteBackend(backend: KnownBackend): Promise<void> {
    await this.db.redis.set(KEYS.backend, versioned(backend))
  }

  private async historyOf(request: string): Promise<{ attempts: string[]; place: string | null }> {
    const [{ redis }, key] = [this.db, KEYS.request(request)]
    const [history, place] = await Promise.all([redis.hget(key, 'history'), redis.zscore(KEYS.requests, request)])
    return {
      place,
      attempts: (history?.split('\n') ?? []).map((line) => readVersioned<Publisher>(line, key).startedAt),
    }
  }
}
