import { type DriftState, summaryOf } from '../../core/model/drift-state.ts'
import { briefOf, type StackBrief, type StackOutputs, type StackRecord } from '../../core/model/stack.ts'
import { type Database, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'

// A stack's record lists every resource, and its drift state every difference, so either can run to megabytes. Beside a
// large one we keep briefs: the small parts of it that most readers want. A brief names the nonce of the value that it was
// made from, so it cannot be stale. Without one that fits, the value is read whole and the brief is made again.

/** A sealed value up to this length has no briefs. */
const SMALL_VALUE = 2048

/** Where a sealed value has its nonce, which tells it from any other. */
const NONCE = { from: 11, to: 26 }

type DriftBrief = Omit<DriftState, 'changes' | 'upstream'>

interface Kind<Whole, Brief> {
  name: string
  source: 'stack' | 'drift'
  of(whole: Whole): Brief
}

const STACK: Kind<StackRecord, StackBrief> = { name: 'stack', source: 'stack', of: briefOf }
const OUTPUTS: Kind<StackRecord, StackOutputs> = {
  name: 'outputs',
  source: 'stack',
  of: ({ name, target, owner, outputs }) => ({ name, target, owner, outputs }),
}
const DRIFT: Kind<DriftState, DriftBrief> = {
  name: 'drift',
  source: 'drift',
  of: ({ changes: _, upstream: __, ...rest }) => rest,
}

/** Defines `nonceOf(key)`, and `setBriefs(stack, briefs)` for what `stackBriefs` or `driftBriefs` gives. */
export const BRIEFS = `
local function nonceOf(at) return call('GETRANGE', at, ${NONCE.from}, ${NONCE.to}) end
local function setBriefs(stack, briefs)
  for kind, sealed in pairs(briefs) do
    if sealed then call('HSET', key.briefs(stack), kind, sealed) else call('HDEL', key.briefs(stack), kind) end
  end
end
`

/** A small value itself, which is empty if there is none, or else a large one's nonce and brief. */
export type Stored = string | [nonce: string, brief: string | false]

/** Defines `stored(name, kinds)`, which gives what is Stored for each kind, up to one that is missing. Keys: stack, drift, briefs. */
export const STORED = `${BRIEFS}
local function stored(name, kinds)
  local found, sources = {}, { stack = key.stack(name), drift = key.drift(name) }
  for _, kind in ipairs(kinds) do
    local source = sources[kind.source]
    local start = call('GETRANGE', source, '0', '${SMALL_VALUE}')
    table.insert(found, #start <= ${SMALL_VALUE} and start or { nonceOf(source), call('HGET', key.briefs(name), kind.name) })
    if start == '' then break end
  end
  return found
end
`

/** The kinds that `openBriefed` takes. */
export const BRIEF_KINDS = [STACK, DRIFT]

// Keys: stack, drift, briefs. Arguments: names, kinds. Result: for each name, what is Stored for each kind.
const READ = script<Stored[][]>(`${STORED}
local found = {}
for at, name in ipairs(a.names) do found[at] = stored(name, a.kinds) end
return found
`)

// Stores briefs, unless their value has been replaced or removed since it was read.
// Keys: stack or drift, briefs. Arguments: stack, source, nonce, briefs. Result: none.
const MEND = script<false>(`${BRIEFS}
if nonceOf(key[a.source](a.stack)) == a.nonce then setBriefs(a.stack, a.briefs) end
`)

type Sealed = Record<string, string | false>

export function stackBriefs(db: Database, stack: StackRecord, sealed: string): Sealed {
  return { ...sealBrief(db, STACK, stack.name, stack, sealed), ...sealBrief(db, OUTPUTS, stack.name, stack, sealed) }
}

export function driftBriefs(db: Database, name: string, state: DriftState, sealed: string): Sealed {
  return sealBrief(db, DRIFT, name, state, sealed)
}

export interface Briefed {
  brief: StackBrief
  /** If it was read anyway. */
  whole?: StackRecord
}

/** In the order of the names, with nothing for a stack that does not exist. */
export async function readBriefs(db: Database, names: string[]): Promise<(Briefed | undefined)[]> {
  const stored = names.length > 0 ? await db.run(READ, { names, kinds: BRIEF_KINDS }) : []
  return Promise.all(names.map((name, at) => openBriefed(db, name, stored[at] ?? [])))
}

export async function openBriefed(db: Database, name: string, [record, state]: Stored[]): Promise<Briefed | undefined> {
  if (!record) return undefined
  const [stack, drift] = await Promise.all([open(db, STACK, name, record), open(db, DRIFT, name, state)])
  const whole = stack?.whole && withDrift(stack.whole, drift?.brief)
  return stack && { brief: withDrift(stack.brief, drift?.brief), whole }
}

export async function readStack(db: Database, name: string): Promise<StackRecord | undefined> {
  const [record, state] = await Promise.all([db.redis.get(KEYS.stack(name)), ifSmall(db, KEYS.drift(name))])
  if (!record) return undefined
  const drift = state === undefined ? await readOne(db, DRIFT, name) : (await open(db, DRIFT, name, state))?.brief
  return withDrift(db.open<StackRecord>(record, KEYS.stack(name)), drift)
}

export async function readBrief(db: Database, name: string): Promise<StackBrief | undefined> {
  const [record, state] = await Promise.all([ifSmall(db, KEYS.stack(name)), ifSmall(db, KEYS.drift(name))])
  if (record === undefined || state === undefined) return (await readBriefs(db, [name]))[0]?.brief
  if (!record) return undefined
  const drift = state ? db.open<DriftState>(state, KEYS.drift(name)) : undefined
  return withDrift(briefOf(db.open(record, KEYS.stack(name))), drift)
}

export function readOutputs(db: Database, name: string): Promise<StackOutputs | undefined> {
  return readOne(db, OUTPUTS, name)
}

/** A stack with what is known of its drift. The state of an earlier stack of that name does not count. */
export function withDrift<Stack extends StackRecord | StackBrief>(stack: Stack, state: DriftBrief | undefined): Stack {
  if (state?.stackId !== stack.id) return stack
  const halfApplied = stack.halfApplied === state.undone ? undefined : stack.halfApplied
  return { ...stack, halfApplied, drift: summaryOf(state) }
}

/** Nearly every value is small, and a plain command costs less than a script. It is empty if there is no value. */
async function ifSmall({ redis }: Database, key: string): Promise<string | undefined> {
  const start = await redis.getrange(key, 0, SMALL_VALUE)
  return start.length <= SMALL_VALUE ? start : undefined
}

async function readOne<Whole, Brief>(db: Database, kind: Kind<Whole, Brief>, name: string): Promise<Brief | undefined> {
  const [found] = await db.run(READ, { names: [name], kinds: [kind] })
  return (await open(db, kind, name, found?.[0]))?.brief
}

async function open<Whole, Brief>(
  db: Database,
  kind: Kind<Whole, Brief>,
  name: string,
  stored: Stored = '',
): Promise<{ brief: Brief; whole?: Whole } | undefined> {
  const key = KEYS[kind.source](name)
  const isSmall = typeof stored === 'string'
  if (!isSmall && stored[1]) {
    const { of, brief } = db.open<{ of: string; brief: Brief }>(stored[1], KEYS.briefs(name))
    if (of === `${kind.name} ${stored[0]}`) return { brief }
  }
  const sealed = isSmall ? stored : await db.redis.get(key)
  if (!sealed) return undefined
  const whole = db.open<Whole>(sealed, key)
  if (!isSmall) {
    const briefs = sealBrief(db, kind, name, whole, sealed)
    // It only saves work, so a Redis that is full may refuse it.
    await db.run(MEND, { stack: name, source: kind.source, nonce: nonceOf(sealed), briefs }).catch(() => {})
  }
  return { brief: kind.of(whole), whole }
}

/** One that would save less than half is not worth its room. */
function sealBrief<Whole>(
  db: Database,
  kind: Kind<Whole, unknown>,
  name: string,
  whole: Whole,
  sealed: string,
): Sealed {
  const brief =
    sealed.length > SMALL_VALUE &&
    db.seal({ of: `${kind.name} ${nonceOf(sealed)}`, brief: kind.of(whole) }, KEYS.briefs(name))
  return { [kind.name]: brief && brief.length < sealed.length / 2 && brief }
}

function nonceOf(sealed: string): string {
  return sealed.slice(NONCE.from, NONCE.to + 1)
}
