import { shapeOf } from '../../core/input/shape.ts'
import type { Expansion } from '../../stacks/document/language/expansion.ts'
import { instanceName, parseInstance } from '../../stacks/document/language/instances.ts'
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
  private readonly orphans = new Set<ResourceState>()
  /** Entries whose name only a resource with `forEach` or `when` can have. */
  private readonly conditional: Set<ResourceState>
  private readonly expansion: Expansion
  private readonly orphanByClaim = new Map<string, ResourceState>()

  constructor(context: PlanContext, entries: ResourceState[], expansion: Expansion) {
    this.expansion = expansion
    this.context = context
    const declared = new Set(
      expansion.plainResources().map(({ name, resource }) => addressOf({ type: resource.type, name })),
    )
    const current = entries.filter((entry) => !entry.condemned)
    for (const entry of current) this.named.set(addressOf(entry), entry)
    this.conditional = new Set(current.filter((entry) => !declared.has(addressOf(entry))))
  }

  /** Call it before each level. An entry becomes an orphan once no loop can turn out to have its name. */
  update(): void {
    for (const entry of this.conditional) {
      if (this.expansion.mayHave(entry.name)) continue
      this.conditional.delete(entry)
      this.orphans.add(entry)
      for (const { key } of this.context.claimsOf(entry)) this.orphanByClaim.set(key, entry)
    }
  }

  async match(declared: Declared): Promise<ResourceState | undefined> {
    const { name, resource } = declared.node
    const entry = this.named.get(addressOf({ type: resource.type, name })) ?? (await this.renamed(declared))
    if (entry) for (const unmatched of [this.orphans, this.conditional]) unmatched.delete(entry)
    return entry
  }

  private async renamed(declared: Declared): Promise<ResourceState | undefined> {
    const { resource } = declared.node
    const candidates = [...this.orphans].filter(({ type }) => type === resource.type)
    const instance = parseInstance(declared.node.name)
    const { aliases } = declared.options
    const earlier = [...aliases, ...(instance ? aliases.map((alias) => instanceName(alias, instance.key)) : [])]
    const aliased = candidates.find(({ name }) => earlier.includes(name))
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
    // An instance is known by its key: a new one must not inherit the token of one that has been removed.
    const alike = candidates.filter(
      ({ name }) => !instance || (parseInstance(name)?.key ?? instance.key) === instance.key,
    )
    for (const candidate of alike) {
      const { inputs } = await resolveDesired(this.context, declared, candidate)
      if (compare(shapeOf(resource.inputs), fromMarked(candidate.inputs), fromMarked(inputs)).length === 0)
        return candidate
    }
    const nameField = resource.identity.kind === 'assigned' && resource.identity.nameField
    const called = nameField && given[nameField]
    return called ? alike.find(({ inputs }) => inputs.values[nameField] === called) : undefined
  }
}
