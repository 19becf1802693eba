import type { WithSecrets } from '../../core/crypto/secrets.ts'
import type { Claim } from '../../stacks/provider/claim.ts'
import type { Instance, Resource } from '../../stacks/provider/resource.ts'
import { fromMarked, reveal, Secret, toMarked } from '../../stacks/provider/values.ts'

/** One resource in a stack's state. */
export interface ResourceState {
  type: string
  name: string
  id: string
  inputs: WithSecrets
  outputs: WithSecrets
  /** The addresses of the resources that must outlive it. */
  dependencies: string[]
  protect: boolean
  retainOnDelete: boolean
  /** The `import` option that brought it in. */
  importId?: string
  /** Replaced, or left by a run that failed, and still to be deleted. */
  condemned?: boolean
  /** A write to it began and was not seen to succeed. */
  unfinished?: boolean
  /** The inputs in which such a write had secrets, which may now be on the server. It is stored by this name. */
  veiled?: string[]
  /** An earlier version of its program had a secret, and the server can go back to that version. */
  hadSecrets?: boolean
}

/** The end of a URN. Only condemned entries share theirs with another. */
export function addressOf({ type, name }: { type: string; name: string }): string {
  return `${type}::${name}`
}

export function instanceOf({ id, inputs, outputs, unfinished }: ResourceState): Instance {
  return { id, inputs: inputs.values, outputs: outputs.values, unfinished }
}

/** Of an entry that is a list of objects, only those that `wanted` picks. Any other entry stays whole. */
export function withParts(
  { identity, claims }: Resource,
  entry: ResourceState,
  wanted: (claim: Claim, index: number) => boolean,
): ResourceState {
  const { parts } = identity
  if (!parts) return entry
  const inputs = fromMarked(entry.inputs)
  const list = inputs[parts] instanceof Secret ? inputs[parts].value : inputs[parts]
  const kept = (list as unknown[]).filter((item, index) => {
    const alone = { ...instanceOf(entry), inputs: { ...entry.inputs.values, [parts]: [reveal(item)] } }
    return claims(alone).every((claim) => wanted(claim, index))
  })
  return { ...entry, inputs: toMarked({ ...inputs, [parts]: list === inputs[parts] ? kept : new Secret(kept) }) }
}

/**
 * Each entry after those that it depends on, as Pulumi requires. A dependency that is gone is dropped, and so is one
 * that closes a cycle, which a failed run can leave between what it did and did not update.
 */
export function inDependencyOrder(entries: ResourceState[]): ResourceState[] {
  const current = new Map(entries.filter((entry) => !entry.condemned).map((entry) => [addressOf(entry), entry]))
  const started = new Set<ResourceState>()
  const placed = new Map<ResourceState, ResourceState>()
  const place = (entry: ResourceState): boolean => {
    if (started.has(entry)) return placed.has(entry)
    started.add(entry)
    const dependencies = entry.dependencies.filter((address) => {
      const other = current.get(address)
      return other !== undefined && place(other)
    })
    placed.set(entry, { ...entry, dependencies })
    return true
  }
  for (const entry of [...current.values(), ...entries]) place(entry)
  return [...placed.values()]
}
