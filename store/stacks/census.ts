import type { StackBrief } from '../../core/model/stack.ts'
import { StorePart, script } from '../redis/database.ts'
import { BRIEFS, readBriefs } from './briefs.ts'

/** How a stack is counted: in a group, and apart from the rest of that once a time has passed. */
export interface Standing {
  group: string
  /** In ms. */
  until: number
}

export interface Count {
  group: string
  isPast: boolean
  count: number
}

const BATCH = 250

// A stack's line starts with a mark of all that its standing rests on, so it cannot be stale.
const MARK = `${BRIEFS}
local function markOf(name) return redis.sha1hex(a.rules .. nonceOf(key.stack(name)) .. nonceOf(key.drift(name))):sub(1, 16) end
`

// Counts the next stacks by their lines, and names those that have none which holds.
// Keys: stacks, stack, drift, census. Arguments: rules, after, now. Result: the counts by `0 GROUP`, or `1 GROUP` for
// those that are past their time, the others with their marks, and the name to go on after.
const COUNT = script<{ counts: Record<string, number>; unknown: [string, string][] | false; next?: string }>(`${MARK}
local names = call('ZRANGEBYLEX', key.stacks, a.after and '(' .. a.after or '-', '+', 'LIMIT', 0, ${BATCH})
local counts, unknown = {}, {}
for _, name in ipairs(names) do
  local mark = markOf(name)
  local noted, time, group = (call('HGET', key.census, name) or ''):match('^(%S+) (%S+) (.*)$')
  if noted == mark then
    group = (a.now > tonumber(time) and '1 ' or '0 ') .. group
    counts[group] = (counts[group] or 0) + 1
  else table.insert(unknown, { name, mark }) end
end
return { counts = counts, unknown = #unknown > 0 and unknown, next = names[${BATCH}] }
`)

// Stores the lines of the stacks that have not changed since they were marked.
// Keys: stack, drift, census. Arguments: rules, lines as [name, mark, standing]. Result: none.
const NOTE = script<false>(`${MARK}
for _, line in ipairs(a.lines) do
  if markOf(line[1]) == line[2] then call('HSET', key.census, line[1], line[2] .. ' ' .. line[3]) end
end
`)

/** Counts all stacks, and opens only those that have changed since the last count. */
export class Census extends StorePart {
  /** `rules` has to differ whenever `standingOf` could judge the same stack differently. A group may come more than once. */
  async count(rules: string, standingOf: (stack: StackBrief) => Standing): Promise<Count[]> {
    const [all, now, digest] = [[] as Count[], Date.now(), this.db.keyring.digest(rules)]
    let after: string | undefined
    do {
      const { counts, unknown, next } = await this.db.run(COUNT, { rules: digest, after, now })
      for (const [key, count] of Object.entries(counts))
        all.push({ group: key.slice(2), isPast: key[0] === '1', count })
      const names = (unknown || []).map(([name]) => name)
      const lines = (await readBriefs(this.db, names)).flatMap((found, at) => {
        if (!found || !unknown) return []
        const { group, until } = standingOf(found.brief)
        all.push({ group, isPast: now > until, count: 1 })
        return [[...(unknown[at] ?? []), `${until} ${group}`]]
      })
      // They only save work, so a Redis that is full may refuse them.
      if (lines.length > 0) await this.db.run(NOTE, { rules: digest, lines }).catch(() => {})
      after = next
    } while (after)
    return all
  }
}
