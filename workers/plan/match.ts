import { shapeOf } from '../../core/input/shape.ts'
import type { ResourceNode } from '../../stacks/document/language/program.ts'
import { compare } from '../../stacks/provider/compare.ts'
import { fromMarked } from '../../stacks/provider/values.ts'
import { addressOf, type ResourceState } from '../state/entry.ts'
import type { PlanContext } from './context.ts'
import { resolveDesired } from './desired.ts'
import type { Declared } from './evaluation.ts'

/** Pairs each declared resource with its entry in the state, also across a rename, so that none is lost to one. */
export class Matcher {
  private readonly context: PlanContext
  private readonly named = new Map<string, ResourceState>()
  /** Entries whose name the document no longer has. */
  private readonly orphans: Set<ResourceState>
  private readonly orphanByClaim = new Map<string, ResourceState>()

  constructor(context: PlanContext, entries: ResourceState[], nodes: ResourceNode[]) {
    this.context = context
    const declared = new Set(nodes.map(({ name, resource }) => addressOf({ type: resource.type, name })))
    const current = entries.filter((entry) => !entry.condemned)
    for (const entry of current) this.named.set(addressOf(entry), entry)
    this.orphans = new Set(current.filter((entry) => !declared.has(addressOf(entry))))
    for (const entry of this.orphans) for (const { key } of context.claimsOf(entry)) this.orphanByClaim.set(key, entry)
  }

  async match(declared: Declared): Promise<ResourceState | undefined> {
    const { name, resource } = declared.node
    const entry = this.named.get(addressOf({ type: resource.type, name })) ?? (await this.renamed(declared))
    if (entry) this.orphans.delete(entry)
    return entry
  }

  private async renamed(declared: Declared): Promise<ResourceState | undefined> {
    const { resource } = declared.node
    const candidates = [...this.orphans].filter(({ type }) => type === resource.type)
    const aliased = candidates.find(({ name }) => declared.options.aliases.includes(name))
    if (aliased || candidates.length === 0) return aliased

    const { claims } = await resolveDesired(this.context, declared)
    const sameObject = claims
      .map(({ key }) => this.orphanByClaim.get(key))
      .find((one) => one && candidates.includes(one))
    if (sameObject || declared.options.import) return sameObject

    // What is left has no name of its own to go by: the server picks it, or we made it up.
    const { autoname } = resource.identity
    const given = declared.inputs.values
    const mayBeMadeUp = autoname ? given[autoname] === undefined : resource.identity.withNames !== undefined
    if (resource.identity.kind === 'named' && !mayBeMadeUp) return undefined
    for (const candidate of candidates) {
      const { inputs } = await resolveDesired(this.context, declared, candidate)
      if (compare(shapeOf(resource.inputs), fromMarked(candidate.inputs), fromMarked(inputs)).length === 0)
        return candidate
    }
    const nameField = resource.identity.kind === 'assigned' && resource.identity.nameField
    const called = nameField && given[nameField]
    return called ? candidates.find(({ inputs }) => inputs.values[nameField] === called) : undefined
  }
}
