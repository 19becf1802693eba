import { mapValues } from '../../core/util/json.ts'
import { type Database, script } from '../redis/database.ts'
import { KEYS } from '../redis/keys.ts'
import { MAY_HAVE, needleIn } from '../redis/needles.ts'
import { BATCH, type Batch, type Scan, sifter } from '../search.ts'

/** The whole value, or a text or glob that it has in any case. */
type Hint = { exact?: string; part?: string }

/** What can be told about a stack without opening it. */
export interface StackPrefilter {
  /** Part of the name. */
  text?: string
  /** The only names that come into question. */
  among?: string[]
  mayMatch?(name: string, owner: string): boolean
  target?(name: string): boolean
  template?(name: string): boolean
  /** What holds for every match, by which Redis keeps the others to itself. */
  hints?: Partial<Record<'name' | 'owner' | 'target' | 'template', Hint>>
  onlyDrifted?: boolean
  /** In ms. */
  expiresBy?: number
}

const FEW = 200

type Indexed = [name: string, owner: string | false, target: string | false, template: string | false]

// Goes through the names after `a.after`, or through `a.names`, until it has `a.most` that fit the hints.
// Keys: stacks, owners, stackTargets, stackTemplates, drifted, expiries. Arguments: after or names, most, hints,
// onlyDrifted, expiresBy. Result: those, and the name to go on after.
const SCAN = script<Batch<Indexed>>(`${MAY_HAVE}
local size = (next(a.hints) or a.onlyDrifted or a.expiresBy) and ${BATCH} or a.most
local names = a.names or call('ZRANGEBYLEX', key.stacks, a.after == '' and '-' or '(' .. a.after, '+', 'LIMIT', 0, size)
local found, last = {}, not a.names and #names == size and names[size]
local function fits(value, hint) return not value or (hint.exact and value == hint.exact) or (hint.needle and mayHave(value, hint.needle)) end
local function passes(index, name, hint) return not hint or fits(call('HGET', index, name), hint) end
for _, name in ipairs(names) do
  if (not a.hints.name or fits(name, a.hints.name)) and passes(key.owners, name, a.hints.owner)
    and passes(key.stackTargets, name, a.hints.target) and passes(key.stackTemplates, name, a.hints.template)
    and (not a.onlyDrifted or call('HEXISTS', key.drifted, name) == 1)
    and (not a.expiresBy or (tonumber(call('ZSCORE', key.expiries, name)) or math.huge) <= a.expiresBy) then
    table.insert(found, { name, call('HGET', key.owners, name), call('HGET', key.stackTargets, name), call('HGET', key.stackTemplates, name) })
    if #found == a.most then last = name break end
  end
end
return { found = #found > 0 and found, next = last }
`)

/** In order of name. A stack that an index lacks passes that one's filter. */
export function scanStacks(db: Database, prefilter: StackPrefilter): Scan {
  const { text = '', mayMatch, target, template, onlyDrifted, expiresBy } = prefilter
  const few = fewNames(db, prefilter)
  const hints = mapValues({ ...prefilter.hints, ...(text && { name: { part: text } }) }, (hint?: Hint) => {
    const needle = needleIn(hint?.part)
    return hint?.exact === undefined ? needle && { needle } : { exact: hint.exact }
  })
  const passes = ([name, itsOwner, itsTarget, itsTemplate]: Indexed): boolean =>
    name.includes(text) &&
    (itsOwner === false || (mayMatch?.(name, itsOwner) ?? true)) &&
    (itsTarget === false || (target?.(itsTarget) ?? true)) &&
    (itsTemplate === false || (template?.(itsTemplate) ?? true))
  const sift = sifter(passes)
  return async (after = '', most) => {
    const rest = (await few)?.filter((name) => name > after).sort()
    const names = rest?.slice(0, BATCH)
    const wanted = { after, names, hints, onlyDrifted, expiresBy }
    const { found, next } = await sift(most, (size) => db.run(SCAN, { ...wanted, most: size }))
    const behindBatch = next ?? (rest && rest.length > BATCH ? names?.at(-1) : undefined)
    return { found: found.map(([name]) => [name, name]), next: found.length === most ? found.at(-1)?.[0] : behindBatch }
  }
}

/** The names from an index that is in no useful order, if they are few enough to sort. */
async function fewNames(
  { redis }: Database,
  { among, onlyDrifted, expiresBy }: StackPrefilter,
): Promise<string[] | undefined> {
  if (among) return among
  if (expiresBy !== undefined && (await redis.zcount(KEYS.expiries, '-inf', expiresBy)) <= FEW)
    return redis.zrangebyscore(KEYS.expiries, '-inf', expiresBy)
  return onlyDrifted && (await redis.hlen(KEYS.drifted)) <= FEW ? redis.hkeys(KEYS.drifted) : undefined
}
