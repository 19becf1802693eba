import { warningTime } from '../../core/model/lifetime.ts'
import type { Page } from '../../core/model/record.ts'
import type { Revision, StackRecord } from '../../core/model/stack.ts'
import { auditLine } from '../audit.ts'
import { POST_MESSAGES, type Prepared } from '../outbox/deliveries.ts'
import { hideCursor, readCursor } from '../redis/cursor.ts'
import { fencedScript, type Lease, StorePart, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { type StackPrefilter, scanByScore, scanStacks, search } from '../search.ts'
import { NOTE_SAVED } from './checks.ts'
import { openStack } from './drift.ts'
import { SET_ALIASES, stacksWithObject } from './object-index.ts'
import { RESERVATIONS, tooManyStacks } from './reservations.ts'

// Stores a stack's record, and a new revision if there is one.
// Keys: stack, revisions, saved, and the indexes of stacks. Arguments: lease, id, stack, revision, number, mostStacks,
// and the indexed target, owner, template, aliases, reads, expiresAt, warnAt and overrideEnd. Result: 'too_many', or false.
const SAVE = fencedScript<'too_many' | false>(`${NOTE_SAVED}${RESERVATIONS}${SET_ALIASES}
local name = a.lease.stack
if a.mostStacks and ownedBy(a.owner) >= a.mostStacks then return 'too_many' end
call('HSET', key.owners, name, a.owner)
setAliases(name, a.aliases)
call('HSET', key.stackTargets, name, a.target)
call('HSET', key.stackTemplates, name, a.template)
for _, read in ipairs(a.reads) do call('SADD', key.readers(read), name) end
if not a.expiresAt then
  call('ZREM', key.expiries, name)
  call('ZREM', key.warnings, name)
elseif tonumber(call('ZSCORE', key.expiries, name)) ~= a.expiresAt then
  call('ZADD', key.expiries, whole(a.expiresAt), name)
  call('ZADD', key.warnings, whole(a.warnAt), name)
end
if a.overrideEnd then call('ZADD', key.overrideEnds, whole(a.overrideEnd), name) else call('ZREM', key.overrideEnds, name) end
call('SET', key.stack(a.lease.stack), a.stack)
call('ZADD', key.stacks, 0, a.lease.stack)
noteSaved(a.target, name)
if a.revision then call('HSET', key.revisions(a.id), a.number, a.revision) end
`)

// Keys: revisions. Arguments: lease, id, upTo. Result: none.
const DROP_REVISIONS = fencedScript<false>(`
for _, number in ipairs(call('HKEYS', key.revisions(a.id))) do
  if tonumber(number) <= a.upTo then call('HDEL', key.revisions(a.id), number) end
end
`)

// Keys: stack, revisions, drift, driftHistory, saved, and the indexes. Arguments: lease, id, target, reads. Result:
// none.
const REMOVE = fencedScript<false>(`${NOTE_SAVED}${SET_ALIASES}
local name = a.lease.stack
call('DEL', key.stack(name), key.revisions(a.id), key.readers(name), key.drift(name), key.driftHistory(a.id))
for _, index in ipairs({ key.stacks, key.expiries, key.warnings, key.overrideEnds, key.checksDue(a.target) }) do call('ZREM', index, name) end
for _, index in ipairs({ key.owners, key.stackTargets, key.stackTemplates, key.drifted }) do call('HDEL', index, name) end
for _, read in ipairs(a.reads) do call('SREM', key.readers(read), name) end
setAliases(name, '[]')
noteSaved(a.target, name)
`)

// Does nothing if someone else has warned already, or the expiry has moved.
// Keys: expiries, warnings, audit, outbox. Arguments: stack, expiresAt, audit, messages. Result: whether it warned.
const WARN = script<boolean>(`${POST_MESSAGES}
if tonumber(call('ZSCORE', key.expiries, a.stack)) ~= a.expiresAt or call('ZREM', key.warnings, a.stack) == 0 then return false end
call('RPUSH', key.audit, a.audit)
post(a.messages)
return true
`)

type Wanted = (stack: StackRecord) => boolean

export class Stacks extends StorePart {
  async get(name: string): Promise<StackRecord | undefined> {
    const [sealed, sealedDrift] = await this.db.redis.mget(KEYS.stack(name), KEYS.drift(name))
    return sealed ? openStack(this.db, name, sealed, sealedDrift).stack : undefined
  }

  async revision({ id, revision }: StackRecord): Promise<Revision | undefined> {
    const sealed = await this.db.redis.hget(KEYS.revisions(id), String(revision))
    return sealed ? this.db.open(sealed, KEYS.revisions(id)) : undefined
  }

  names(): Promise<string[]> {
    return this.db.redis.zrangebylex(KEYS.stacks, '-', '+')
  }

  /** Those that are kept, newest first. */
  async revisions({ id }: StackRecord): Promise<Revision[]> {
    const all = await this.db.redis.hvals(KEYS.revisions(id))
    return all.map((sealed) => this.db.open<Revision>(sealed, KEYS.revisions(id))).sort((a, b) => b.number - a.number)
  }

  /** The names of those that manage an object of this name. */
  withObject(name: string): Promise<string[]> {
    return stacksWithObject(this.db, name)
  }

  /** The stacks that read this one's outputs. */
  async readersOf(name: string): Promise<StackRecord[]> {
    const noted = await Promise.all(
      (await this.db.redis.smembers(KEYS.readers(name))).sort().map((reader) => this.get(reader)),
    )
    return noted.flatMap((reader) => (reader?.reads?.includes(name) ? reader : []))
  }

  /** In order of name. A filter that matches little gives a short page with a `next`. */
  async list(
    limit: number,
    after?: string,
    wanted: Wanted = () => true,
    prefilter: StackPrefilter = {},
  ): Promise<Page<StackRecord>> {
    const page = { limit, after: readCursor(this.db, after) }
    const { items, next } = await search(scanStacks(this.db, prefilter), page, (name) => this.getIf(name, wanted))
    return { items, next: next === null || next === items.at(-1)?.name ? next : hideCursor(this.db, next) }
  }

  /** Those that expire by a time, soonest first. */
  listExpiring(
    by: number,
    limit: number,
    wanted: Wanted,
    mayMatch: StackPrefilter['mayMatch'],
  ): Promise<Page<StackRecord>> {
    return search(scanByScore(this.db, KEYS.expiries, by, mayMatch), { limit }, (name) => this.getIf(name, wanted))
  }

  /** The names of those whose warning or expiry is due, or the end of an override. */
  due(what: 'warnings' | 'expiries' | 'overrideEnds'): Promise<string[]> {
    return this.db.redis.zrangebyscore(KEYS[what], 0, Date.now())
  }

  /** With `mostStacks`, it is refused if its owner has that many already. */
  async save(lease: Lease, stack: StackRecord, revision?: Revision, mostStacks?: number): Promise<void> {
    const ends = stack.overrides?.flatMap(({ until }) => (until ? Date.parse(until) : [])) ?? []
    const refused = await this.db.run(SAVE, {
      lease,
      id: stack.id,
      target: stack.target,
      owner: stack.owner,
      template: stack.template?.name ?? '',
      aliases: JSON.stringify(stack.aliases?.map((alias) => alias.toWellFormed()) ?? []),
      reads: stack.reads ?? [],
      ...(stack.expiresAt && { expiresAt: Date.parse(stack.expiresAt), warnAt: warningTime(stack.expiresAt) }),
      overrideEnd: ends.length > 0 ? Math.min(...ends) : undefined,
      mostStacks,
      stack: this.db.seal({ ...stack, drift: undefined }, KEYS.stack(stack.name)),
      number: revision?.number,
      revision: revision && this.db.seal(revision, KEYS.revisions(stack.id)),
    })
    if (refused) throw tooManyStacks(stack.owner, mostStacks)
  }

  /** Says whether the messages were stored. */
  noteWarned({ name, target, expiresAt }: StackRecord, by: string, messages: Prepared[]): Promise<boolean> {
    const detail = `at ${expiresAt}`
    const audit = auditLine({ event: 'stack.expiring', by, channel: 'expiry', stack: name, target, detail })
    return this.db.run(WARN, { stack: name, expiresAt: Date.parse(expiresAt ?? ''), audit, messages })
  }

  async keepLatestRevisions(lease: Lease, { id, revision }: StackRecord, count: number): Promise<void> {
    if (revision > count) await this.db.run(DROP_REVISIONS, { lease, id, upTo: revision - count })
  }

  async remove(lease: Lease, { id, target, reads = [] }: StackRecord): Promise<void> {
    await this.db.run(REMOVE, { lease, id, target, reads })
  }

  private async getIf(name: string, wanted: Wanted): Promise<StackRecord | undefined> {
    const stack = await this.get(name)
    return stack && wanted(stack) ? stack : undefined
  }
}
