import { type Shape, shapeOf } from '../../core/input/shape.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { type Properties, unique } from '../../core/util/json.ts'
import { type Claim, ClaimIndex } from '../../stacks/provider/claim.ts'
import { refusalToManage } from '../../stacks/provider/own-credential.ts'
import type { Found, Live, Resource } from '../../stacks/provider/resource.ts'
import { hasUnknown } from '../../stacks/provider/values.ts'
import type { Clash, Holder } from '../../store/stacks/claims.ts'
import type { ResourceState } from '../state/entry.ts'
import type { PlanContext } from './context.ts'
import type { Desired } from './desired.ts'

/** Decides which objects a stack may write. The planner asks first, and the gate asks again on what it finds. */
export class Ownership {
  readonly stack: Holder
  private readonly context: PlanContext
  private readonly held = new ClaimIndex<true>()
  private readonly lost = new Set<string>()
  private readonly wanted = new ClaimIndex<{ name: string; title: string }>()

  constructor(context: PlanContext, stack: Holder, entries: ResourceState[]) {
    this.context = context
    this.stack = stack
    for (const entry of entries)
      for (const claim of context.claimsOf(entry)) this.held.add(this.scoped(entry, claim), true)
  }

  holds(kind: { type: string }, claim: Claim): boolean {
    const scoped = this.scoped(kind, claim)
    return !this.lost.has(scoped.key) && this.held.covering(scoped).length > 0
  }

  /** The stack's objects under these names are gone, so whatever has one of the names now is someone else's. */
  lose(kind: { type: string }, claims: Claim[]): void {
    for (const claim of claims) this.lost.add(this.scoped(kind, claim).key)
  }

  /** The names of the resources that want this object, or one above or under it. */
  wantedBy(kind: { type: string }, claim: Claim): string[] {
    return this.wanted.overlapping(this.scoped(kind, claim)).map(({ name }) => name)
  }

  /** Notes what a resource wants, and refuses if another in the document wants it too. */
  want(resource: Resource, name: string, claims: Claim[]): void {
    for (const claim of claims) {
      const others = this.wanted.overlapping(this.scoped(resource, claim))
      const rival = others.find((other) => other.name !== name)
      if (rival) {
        const overlap = rival.title === claim.title ? claim.title : `the same keys: ${claim.title} and ${rival.title}`
        const message = `"${rival.name}" and "${name}" both manage ${overlap}; keep one`
        throw new StackhandError('claimed', message, { resource: name })
      }
      if (others.length === 0) this.wanted.add(this.scoped(resource, claim), { name, title: claim.title })
    }
  }

  async refuseIfClaimed(resource: Resource, claims: Claim[]): Promise<void> {
    const fresh = claims.filter((claim) => !this.holds(resource, claim))
    if (fresh.length === 0) return
    await this.context.caughtUp('claims')
    const clash = await this.context.store.claims.findClash(this.stack, this.context.keysOf(resource, fresh))
    if (clash) throw claimed(fresh, clash)
  }

  /** The state alone is no right to delete: after a restore, another stack may hold the object too. */
  async refuseIfShared(resource: Resource, claims: Claim[]): Promise<void> {
    if (claims.length === 0) return
    const clash = await this.context.store.claims.findClash(this.stack, this.context.keysOf(resource, claims))
    if (!clash) return
    const message = `${claims[clash.index]?.title} is managed by the stack "${clash.holder.name}", so it is not deleted`
    throw new StackhandError('claimed', `${message}; release it from this stack`)
  }

  /** Throws unless each object that was found is the stack's, or is named by `import`. Says whether any is imported. */
  async admit({ node: { resource }, options }: Desired, found: Live | undefined): Promise<boolean> {
    const unheld = (found?.objects ?? []).filter(({ claim, isShared }) => !isShared && !this.holds(resource, claim))
    if (found?.isCredential && unheld[0]) throw refusalToManage(unheld[0].claim.title, 'imported')
    const named = resource.identity.parts ? options.import?.split(',').map((id) => id.trim()) : []
    const isNamed = ({ importIds }: Found): boolean =>
      importIds.some((id) => id === options.import || named?.includes(id))
    const left = await Promise.all(unheld.map(({ claim }) => this.leftMark(resource, claim)))
    const others = unheld.filter(({ mark }, index) => mark !== left[index])
    const [foreign, ...more] = others.filter((object) => !isNamed(object))
    if (foreign) {
      const id = unique(others.map(({ importIds }) => importIds[0])).join(',')
      const subject =
        more.length > 0 ? `${foreign.claim.title} and ${more.length} more exist` : `${foreign.claim.title} exists`
      throw this.alreadyExists(subject, id)
    }
    if (others.length > 0) this.context.authorizer.requireImport()
    return others.length > 0
  }

  /** Throws if an object that is not the stack's has the name that these inputs ask for. Gives the ID of one that is. */
  async admitName(desired: Desired): Promise<string | undefined> {
    const { resource } = desired.node
    const existing = await this.findByName(desired)
    if (!existing || this.holds(resource, existing.claim)) return existing?.id
    await this.refuseIfClaimed(resource, [existing.claim])
    throw this.alreadyExists(`${existing.claim.title} has this name`, existing.id)
  }

  /** Where the server picks the ID and allows a name only once, the object that has the name. */
  async findByName({ node: { resource }, inputs }: Desired): Promise<{ id: string; claim: Claim } | undefined> {
    const { identity } = resource
    if (identity.kind === 'named' || !knowsName(resource, identity.nameField, inputs.values)) return undefined
    return identity.findByName?.(inputs.values, this.context.readContext(resource))
  }

  /** The mark of an object when a stack of this name let go of it, if one did and the requester may follow it. */
  async leftMark(kind: { type: string }, claim: Claim): Promise<string | undefined> {
    const { store, principal, authorizer } = this.context
    const left = await store.claims.leftBehind(this.context.keyOf(kind, claim))
    if (left?.stack.name !== this.stack.name) return undefined
    const inherits = left.stack.id === this.stack.id || left.owner === principal.name || authorizer.mayImport()
    return inherits ? left.mark : undefined
  }

  private alreadyExists(subject: string, importId: string): StackhandError {
    const how = this.context.authorizer.isForTemplate()
      ? 'send the request with --adopt (adopt: true), which takes the permission "import"'
      : `give the resource the option import: ${JSON.stringify(importId)}`
    return new StackhandError(
      'already_exists',
      `${subject} already, and this stack did not create it; to take it over, ${how}`,
    )
  }

  private scoped(kind: { type: string }, claim: Claim): Claim {
    return { ...claim, key: this.context.keyOf(kind, claim) }
  }
}

function knowsName({ inputs }: Resource, nameField: string | undefined, values: Properties): boolean {
  const decides = ([field, shape]: [string, Shape]): boolean => field === nameField || shape.naming === true
  return Object.entries(shapeOf(inputs).properties ?? {})
    .filter(decides)
    .every(([field]) => !hasUnknown(values[field]))
}

export function claimed(claims: Claim[], { index, holder }: Clash): StackhandError {
  const message = `${claims[index]?.title} is, in whole or in part, managed by the stack "${holder.name}"`
  return new StackhandError('claimed', `${message}; release it there before you import it here`)
}
