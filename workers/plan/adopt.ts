import { unique } from '../../core/util/json.ts'
import type { ResourceState } from '../state/entry.ts'
import type { PlanContext } from './context.ts'
import { resolveNew } from './desired.ts'
import type { Declared } from './evaluation.ts'
import type { Ownership } from './ownership.ts'

/** For a request with `adopt`: gives a resource the `import` option for the objects that are at its place already. */
export async function withAdoption(
  context: PlanContext & { ownership: Ownership },
  declared: Declared,
  entry: ResourceState | undefined,
): Promise<Declared> {
  const { resource } = declared.node
  const isNamed = resource.identity.kind === 'named'
  if (!context.adopts || declared.options.import !== undefined || (entry && !isNamed)) return declared
  const { desired, found } = await resolveNew(context, declared, entry)
  const namesake = isNamed ? undefined : await context.ownership.findByName(desired)
  const objects = namesake ? [{ ...namesake, importIds: [namesake.id], isShared: false }] : (found?.objects ?? [])
  const foreign = objects.filter(({ claim, isShared }) => !isShared && !context.ownership.holds(resource, claim))
  const id = unique(foreign.map(({ importIds }) => importIds[0])).join(',')
  return id ? { ...declared, options: { ...declared.options, import: id } } : declared
}
