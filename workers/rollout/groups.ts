import type { Difference, RequestRecord } from '../../core/model/record.ts'
import type { RolloutPlan } from '../../core/model/rollout.ts'
import { canonicalJson, mapTexts } from '../../core/util/json.ts'
import { someNames } from '../../core/util/shorten.ts'
import { slugOf } from '../../stacks/templates/template.ts'

type Planned = Pick<RequestRecord, 'stack' | 'changes' | 'settings' | 'notes'>
type Group = RolloutPlan['groups'][number]

/** Shows each diff once. Diffs that differ only in their stack's own name are one too. */
export function groupPlans(plans: Planned[]): RolloutPlan {
  const alone = plans.map(({ stack, changes, settings }) => ({ stacks: [stack], changes, settings }))
  const groups = merge(
    merge(alone, (group) => group),
    withPlaceholders,
  )
  const noted = plans.flatMap(({ stack, notes }) => notes.map((note) => ({ stack, note })))
  const notes = [...Map.groupBy(noted, ({ note }) => note)].map(
    ([note, all]) => `${someNames(all.map(({ stack }) => stack))}: ${note}`,
  )
  return { groups, notes }
}

/** Joins the groups that `generalize` makes the same. One that joins no other stays as it is. */
function merge(groups: Group[], generalize: (group: Group) => Group): Group[] {
  const alike = Map.groupBy(groups, (group) => canonicalJson({ ...generalize(group), stacks: [] }))
  return [...alike.values()].flatMap((all) =>
    all.length > 1 && all[0] ? { ...generalize(all[0]), stacks: all.flatMap(({ stacks }) => stacks) } : all,
  )
}

function withPlaceholders(group: Group): Group {
  const [stack = '', other] = group.stacks
  if (other) return group
  // A value that is a placeholder already must not pass for another stack's name.
  if (/\{(stack|slug)\}/.test(JSON.stringify(group)))
    return { ...group, settings: [...group.settings, { path: stack }] }
  const name = new RegExp(`(?<![a-z0-9])${stack.replaceAll('.', '\\.')}(?![a-z0-9])`, 'gi')
  const slug = slugOf(stack)
  const general = (text: string): string =>
    text.replaceAll(slug, '{slug}').replace(name, (found) => (found === stack ? '{stack}' : found))
  const changes = group.changes.map((change) => ({ ...change, diff: mapTexts(change.diff, general) as Difference[] }))
  return { ...group, changes }
}
