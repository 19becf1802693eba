import { type Database, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { MAY_HAVE, needleIn } from '../redis/needles.ts'
import { BATCH, type Scan } from '../search.ts'

/** What can be told about a stack without opening it. */
export interface StackPrefilter {
  /** Part of the name. */
  text?: string
  /** The only names that come into question. */
  among?: string[]
  mayMatch?(name: string, owner: string): boolean
  target?(name: string): boolean
  template?(name: string): boolean
  /** A part of each of these that every match has, by which Redis keeps the others to itself. */
  parts?: { name?: string; owner?: string; target?: string; template?: string }
  onlyDrifted?: boolean
  /** In ms. */
  expiresBy?: number
}

type Indexed = [name: string, owner: string | false, target: string | false, template: string | false]

// Goes through the names after `a.after`, or through `a.names`, until it has `a.most` that have the needles.
// Keys: stacks, owners, stackTargets, stackTemplates. Arguments: after or names, most, needles. Result: those, and the
// name to go on after.
const SCAN = script<{ found: Indexed[] | false; next: string | false }>(`${MAY_HAVE}
local size = next(a.needles) and ${BATCH} or a.most
local names = a.names or call('ZRANGEBYLEX', key.stacks, a.after == '' and '-' or '(' .. a.after, '+', 'LIMIT', 0, size)
local found, last = {}, not a.names and #names == size and names[size]
local function passes(index, name, needle) return not needle or mayHave(call('HGET', index, name), needle) end
for _, name in ipairs(names) do
  if mayHave(name, a.needles.name) and passes(key.owners, name, a.needles.owner)
    and passes(key.stackTargets, name, a.needles.target) and passes(key.stackTemplates, name, a.needles.template) then
    table.insert(found, { name, call('HGET', key.owners, name), call('HGET', key.stackTargets, name), call('HGET', key.stackTemplates, name) })
    if #found == a.most then last = name break end
  end
end
return { found = #found > 0 and found, next = last }
`)

/** In order of name. A stack that an index lacks passes that one's filter. */
export function scanStacks(db: Database, prefilter: StackPrefilter): Scan {
  const { text = '', among, mayMatch, target, template, parts = {}, onlyDrifted, expiresBy } = prefilter
  // These indexes are in no useful order, but far shorter than the one of all names.
  const few =
    expiresBy !== undefined
      ? db.redis.zrangebyscore(KEYS.expiries, '-inf', expiresBy)
      : (among ?? (onlyDrifted && db.redis.hkeys(KEYS.drifted)))
  const needles = Object.fromEntries(
    Object.entries({ ...parts, name: text || parts.name }).map(([field, part]) => [field, needleIn(part)]),
  )
  const passes = ([name, itsOwner, itsTarget, itsTemplate]: Indexed): boolean =>
    name.includes(text) &&
    (among?.includes(name) ?? true) &&
    (itsOwner === false || (mayMatch?.(name, itsOwner) ?? true)) &&
    (itsTarget === false || (target?.(itsTarget) ?? true)) &&
    (itsTemplate === false || (template?.(itsTemplate) ?? true))
  // It asks for whole batches only once Redis has given it names that do not pass.
  let isSparse = false
  return async (after = '', most) => {
    const rest = few ? (await few).filter((name) => name > after).sort() : undefined
    const names = rest?.slice(0, BATCH)
    const batch = await db.run(SCAN, { after, names, needles, most: isSparse ? BATCH : most })
    const found = (batch.found || []).filter(passes).slice(0, most)
    isSparse ||= found.length < (batch.found || []).length
    const behindBatch = batch.next || (rest && rest.length > BATCH ? names?.at(-1) : undefined)
    return { found: found.map(([name]) => [name, name]), next: found.length === most ? found.at(-1)?.[0] : behindBatch }
  }
}
