import { warningTime } from '../../core/model/lifetime.ts'
import type { Page } from '../../core/model/record.ts'
import {
  briefOf,
  type Revision,
  revisionBrief,
  type StackBrief,
  type StackOutputs,
  type StackRecord,
} from '../../core/model/stack.ts'
import { auditLine } from '../audit.ts'
import { LARGE, readWhole, sealInChunks } from '../chunks/chunks.ts'
import { REFERENCES } from '../chunks/usage.ts'
import { POST_MESSAGES, type Prepared } from '../outbox/deliveries.ts'
import { hideCursor, readCursor } from '../redis/cursor.ts'
import { fencedScript, type Lease, StorePart, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { type Scan, scanByScore, search } from '../search.ts'
import { BRIEFS, type Briefed, readBrief, readBriefs, readOutputs, readStack, stackBriefs } from './briefs.ts'
import { NOTE_SAVED } from './checks.ts'
import { SET_ALIASES, stacksWithObject } from './object-index.ts'
import { RESERVATIONS, SET_OWNER, tooManyStacks } from './reservations.ts'
import { type StackPrefilter, scanStacks } from './stack-scan.ts'

// Stores a stack's record, and a new revision if there is one.
// Keys: stack, briefs, revisions, revisionBriefs, saved, the indexes of stacks, and those of REFERENCES. Arguments: lease,
// id, stack, briefs, revision, revisionBrief, revisionReference, request, number, mostStacks, and the indexed
// target, owner, template, aliases, reads, expiresAt, warnAt and overrideEnd. Result: 'too_many', or false.
const SAVE = fencedScript<
  'too_many' | false
>(`${NOTE_SAVED}${RESERVATIONS}${SET_OWNER}${SET_ALIASES}${BRIEFS}${REFERENCES}
local name = a.lease.stack
if a.mostStacks and ownedBy(a.owner) >= a.mostStacks then return 'too_many' end
setOwner(name, a.owner)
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
setBriefs(name, a.briefs)
if a.revisionBrief then call('HSET', key.revisionBriefs(a.id), a.number, a.revisionBrief) end
call('ZADD', key.stacks, 0, a.lease.stack)
noteSaved(a.target, name)
setBytes(a.id, 'record', a.owner, #a.stack < ${LARGE} and 0 or #a.stack)
if a.revision then
  call('HSET', key.revisions(a.id), a.number, a.revision)
  setReference(a.id, a.number, a.revisionReference)
  -- A small one counts with its request, so that a caller with many stacks is not held to all their history for ever.
  local madeBy = key.request(a.request)
  if not a.revisionReference and call('EXISTS', madeBy) == 1 then call('HINCRBY', madeBy, 'otherBytes', #a.revision) end
end
`)

// Keys: revisions, revisionBriefs, and those of REFERENCES. Arguments: lease, id, upTo. Result: none.
const DROP_REVISIONS = fencedScript<false>(`${REFERENCES}
for _, number in ipairs(call('HKEYS', key.revisions(a.id))) do
  if tonumber(number) <= a.upTo then
    call('HDEL', key.revisionBriefs(a.id), number)
    call('HDEL', key.revisions(a.id), number)
    setReference(a.id, number, nil)
  end
end
`)

// Keys: stack, briefs, revisions, revisionBriefs, drift, driftHistory, saved, the indexes, and those of REFERENCES.
// Arguments: lease, id, target, reads. Result: none.
const REMOVE = fencedScript<false>(`${NOTE_SAVED}${SET_OWNER}${SET_ALIASES}${REFERENCES}
local name = a.lease.stack
call('DEL', key.stack(name), key.revisions(a.id), key.readers(name), key.drift(name), key.driftHistory(a.id))
call('DEL', key.briefs(name), key.revisionBriefs(a.id))
dropReferences(a.id)
for _, index in ipairs({ key.stacks, key.expiries, key.warnings, key.overrideEnds, key.checksDue(a.target) }) do call('ZREM', index, name) end
for _, index in ipairs({ key.stackTargets, key.stackTemplates, key.drifted, key.census }) do call('HDEL', index, name) end
for _, read in ipairs(a.reads) do call('SREM', key.readers(read), name) end
setOwner(name, false)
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

type Wanted = (stack: StackBrief) => boolean

export class Stacks extends StorePart {
  get(name: string): Promise<StackRecord | undefined> {
    return readStack(this.db, name)
  }

  /** It costs the same for a stack of any size. */
  brief(name: string): Promise<StackBrief | undefined> {
    return readBrief(this.db, name)
  }

  outputs(name: string): Promise<StackOutputs | undefined> {
    return readOutputs(this.db, name)
  }

  revision({ id, revision }: Pick<StackRecord, 'id' | 'revision'>): Promise<Revision | undefined> {
    return readWhole(this.db, KEYS.revisions(id), String(revision))
  }

  names(): Promise<string[]> {
    return this.db.redis.zrangebylex(KEYS.stacks, '-', '+')
  }

  /** The first names that pass a prefilter, without opening any stack. */
  async firstNames(limit: number, prefilter: StackPrefilter): Promise<string[]> {
    return (await search(scanStacks(this.db, prefilter), { limit }, async (name) => name)).items
  }

  /** The names of those that manage an object of this name. */
  withObject(name: string): Promise<string[]> {
    return stacksWithObject(this.db, name)
  }

  /** The stacks that read this one's outputs. */
  async readersOf(name: string): Promise<StackBrief[]> {
    const noted = await readBriefs(this.db, (await this.db.redis.smembers(KEYS.readers(name))).sort())
    return noted.flatMap((reader) => (reader?.brief.reads?.includes(name) ? reader.brief : []))
  }

  /** In order of name. A filter that matches little gives a short page with a `next`. */
  async list(
    limit: number,
    after?: string,
    wanted: Wanted = () => true,
    prefilter: StackPrefilter = {},
  ): Promise<Page<Briefed>> {
    const page = { limit, after: readCursor(this.db, after) }
    const { items, next } = await this.search(scanStacks(this.db, prefilter), page, wanted)
    return { items, next: next === null || next === items.at(-1)?.brief.name ? next : hideCursor(this.db, next) }
  }

  /** Those that expire by a time, soonest first. */
  listExpiring(by: number, limit: number, wanted: Wanted, { mayMatch }: StackPrefilter): Promise<Page<Briefed>> {
    return this.search(scanByScore(this.db, KEYS.expiries, by, mayMatch), { limit }, wanted)
  }

  /** The records of stacks that a list has found, unless they have changed since and are no longer wanted. */
  async whole(found: Briefed[], wanted: Wanted): Promise<StackRecord[]> {
    const each = found.map(async ({ brief, whole }) => {
      const stack = whole ?? (await this.get(brief.name))
      return stack && (whole || wanted(briefOf(stack))) ? stack : []
    })
    return (await Promise.all(each)).flat()
  }

  /** The names of those whose warning or expiry is due, or the end of an override. */
  due(what: 'warnings' | 'expiries' | 'overrideEnds'): Promise<string[]> {
    return this.db.redis.zrangebyscore(KEYS[what], 0, Date.now())
  }

  /** With `mostStacks`, it is refused if its owner has that many already. */
  async save(lease: Lease, stack: StackRecord, revision?: Revision, mostStacks?: number): Promise<void> {
    const ends = stack.overrides?.flatMap(({ until }) => (until ? Date.parse(until) : [])) ?? []
    const record = { ...stack, drift: undefined }
    const sealed = this.db.seal(record, KEYS.stack(stack.name))
    const stored = revision && sealInChunks(this.db, revision, KEYS.revisions(stack.id), revision.author.name)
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
      stack: sealed,
      briefs: stackBriefs(this.db, record, sealed),
      revisionBrief: revision && this.db.seal(revisionBrief(revision), KEYS.revisionBriefs(stack.id)),
      number: revision?.number,
      request: revision?.request,
      revision: stored?.sealed,
      revisionReference: stored?.reference,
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

  private search(scan: Scan, page: { limit: number; after?: string }, wanted: Wanted): Promise<Page<Briefed>> {
    let read = new Map<string | undefined, Briefed | undefined>()
    const scanAndRead: Scan = async (after, most) => {
      const batch = await scan(after, most)
      const names = batch.found.map(([name]) => name)
      read = new Map((await readBriefs(this.db, names)).map((found, at) => [names[at], found]))
      return batch
    }
    return search(scanAndRead, page, async (name) => {
      const found = read.get(name)
      return found && wanted(found.brief) ? found : undefined
    })
  }
}
