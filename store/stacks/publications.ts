import { pooledRandomBytes } from '../../core/crypto/random.ts'
import type { Action } from '../../core/model/request.ts'
import { readVersioned, StorePart, script, versioned } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { BRIEFS } from './briefs.ts'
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

/** Each is 12 characters and a space. A worker whose token has been pushed out only has to scan again. */
const TOKENS_KEPT = 200

// The tokens of the latest scans lie beside the count of the claims, so they are lost whenever claims are.
const SCAN_TOKENS = `${CLAIMS_EPOCH}
local epoch = claimsEpoch()
local tokens = call('HGET', key.compared, ':scans') or ''
local tokenAt = a.token and string.find(tokens, a.token, 1, true)
if a.token and not tokenAt then return false end
`

// Notes a new token, in the place of `token` if that is given.
// Keys: claims, claimOrder, claimNames, claimsOf, compared. Arguments: token, next. Result: false if `token` is lost.
const NOTE_SCAN = script<boolean>(`${SCAN_TOKENS}
if tokenAt then tokens = string.sub(tokens, 1, tokenAt - 1) .. string.sub(tokens, tokenAt + #a.token + 1) end
call('HSET', key.compared, ':scans', string.sub(a.next .. ' ' .. tokens, 1, ${TOKENS_KEPT} * (#a.next + 1)))
return true
`)

// Takes the versions of some states, and gives a mark for each stack whose state or record has changed since the two were
// last compared. A sealed record has a nonce after the ID of its key, which tells it from any other.
// Keys: stack, claims, claimOrder, claimNames, claimsOf, compared. Arguments: token, versions as [stack, version].
// Result: the marks by stack, or false if `token` is lost.
const UNCOMPARED = script<Record<string, string> | false>(`${SCAN_TOKENS}${BRIEFS}
local found = {}
for _, state in ipairs(a.versions) do
  local name = state[1]
  local mark = state[2] .. ' ' .. nonceOf(key.stack(name)) .. ' ' .. epoch
  if call('HGET', key.compared, name) ~= mark then found[name] = mark end
end
return found
`)

/** Redis does nothing else during a script, and this many stacks take it about a millisecond. */
const COMPARED_AT_ONCE = 400

export type Mark = [stack: string, mark: string]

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

  /**
   * Gives a token, which only a Redis that is no older than now can have. With `earlier`, it gives none if Redis has lost
   * that. It only saves work, so a Redis that is full may refuse it.
   */
  async noteScan(earlier?: string): Promise<string | undefined> {
    const next = pooledRandomBytes(6).toString('hex')
    return (await this.db.run(NOTE_SCAN, { token: earlier, next }).catch(() => false)) ? next : undefined
  }

  /** `versions` are those of all states. It adds the stacks that have none, and forgets the marks of those that are gone. */
  async uncompared(versions: Record<string, string>): Promise<Mark[]> {
    const { redis } = this.db
    const [recorded, marked] = await Promise.all([redis.zrange(KEYS.stacks, 0, -1), redis.hkeys(KEYS.compared)])
    const all = new Map(Object.entries(versions))
    for (const name of recorded) if (!all.has(name)) all.set(name, '')
    const gone = marked.filter((name) => !all.has(name) && !name.startsWith(':'))
    if (gone.length > 0) await redis.call('HDEL', [KEYS.compared, ...gone])
    return (await this.marksOf([...all])) ?? []
  }

  /** The same for some states. Gives nothing if Redis has lost the token. */
  uncomparedSince(token: string, versions: Record<string, string>): Promise<Mark[] | undefined> {
    return this.marksOf(Object.entries(versions), token)
  }

  /** It only saves work, so a Redis that is full may refuse it. */
  async noteCompared(marks: Mark[]): Promise<void> {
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

  private async marksOf(states: [stack: string, version: string][], token?: string): Promise<Mark[] | undefined> {
    const marks: Mark[] = []
    do {
      const found = await this.db.run(UNCOMPARED, { token, versions: states.splice(0, COMPARED_AT_ONCE) })
      if (!found) return undefined
      marks.push(...Object.entries(found))
    } while (states.length > 0)
    return marks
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
