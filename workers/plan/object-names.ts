import type { WithSecrets } from '../../core/crypto/secrets.ts'
import { own, sameJson, unique } from '../../core/util/json.ts'
import { type Claim, nameOf } from '../../stacks/provider/claim.ts'
import { hasUnknown } from '../../stacks/provider/values.ts'
import type { Touched } from '../../store/requests/objects.ts'
import { instanceOf, type ResourceState } from '../state/entry.ts'
import type { PlanContext } from './context.ts'
import type { Step } from './step.ts'

// The names by which people look for an object in the audit log, and among the stacks.

/** Where a server picks the ID, a claim has only that, and people know the object by one of these. */
const NAME_FIELDS = ['name', 'path']

export function objectsOf(context: PlanContext, entry: ResourceState): string[] {
  return withoutSecrets(context, [...context.claimsOf(entry).map(nameOf), ...namesIn(entry.inputs)])
}

/** The names of these entries' objects that their claims do not have. */
export function aliasesOf(context: PlanContext, entries: ResourceState[]): string[] {
  const aliases = entries.flatMap((entry) =>
    namesIn(entry.inputs).filter((name) => !context.claimsOf(entry).map(nameOf).includes(name)),
  )
  return withoutSecrets(context, aliases).sort()
}

/** What a plan's steps write to. With `written`, the entries after its run, it has the names that a plan cannot know. */
export function touchedBy(context: PlanContext, steps: Step[], written: ResourceState[] = []): Touched[] {
  const entries = new Map(written.flatMap((entry) => (entry.condemned ? [] : [[entry.name, entry] as const])))
  return steps.flatMap((step): Touched[] =>
    step.op
      ? [[step.name, withoutSecrets(context, namesFor(context, step, step.desired && entries.get(step.name)))]]
      : [],
  )
}

function namesFor(context: PlanContext, step: Step, written: ResourceState | undefined): string[] {
  const { resource, entry, desired, diff, live, found } = step
  const before = entry ? context.claimsOf(entry) : []
  const after = written ? context.claimsOf(written) : (desired?.claims ?? [])
  if (resource.identity.parts) {
    const moved = after.length > 0 || !desired ? [...lacking(before, after), ...lacking(after, before)] : []
    return [...diff.flatMap(({ object }) => object ?? []), ...moved.map(nameOf)]
  }
  const sides = [entry?.inputs, written?.inputs ?? (desired?.instance && desired.inputs)].flatMap((side) => side ?? [])
  const names = [...[...before, ...after].map(nameOf), ...sides.flatMap(namesIn)]
  // The keys of a map that is secret as a whole are secret too.
  const hasSecretKeys = sides.some(({ values, secrets }) => secrets.some((path) => own(values, path) instanceof Object))
  const { contents } = resource.identity
  if (!contents || hasSecretKeys) return names
  const wanted = written ? instanceOf(written) : desired?.instance
  const [from, to] = [live ?? found, wanted].map((side) => side && contents(side.inputs))
  const changed = Object.keys({ ...from, ...to }).filter((name) => !sameJson(own(from, name), own(to, name)))
  return [...names, ...(desired && !wanted ? [] : changed)]
}

function lacking(claims: Claim[], others: Claim[]): Claim[] {
  const keys = new Set(others.map(({ key }) => key))
  return claims.filter(({ key }) => !keys.has(key))
}

function namesIn({ values, secrets }: WithSecrets): string[] {
  return NAME_FIELDS.flatMap((field) => {
    const value = values[field]
    return typeof value === 'string' && !hasUnknown(value) && !secrets.includes(field) ? value : []
  })
}

function withoutSecrets({ redactor }: PlanContext, names: string[]): string[] {
  return unique(names).filter((name) => name !== '' && redactor.clean(name) === name)
}
