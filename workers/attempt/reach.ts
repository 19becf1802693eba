import type { Resource } from '../../stacks/provider/resource.ts'
import { type StepContext, writeContext } from '../apply/write-context.ts'
import { Ownership } from '../plan/ownership.ts'
import type { ResourceState } from '../state/entry.ts'
import type { AttemptContext } from './context.ts'

/** The clients for an object that a request operates on or is waiting for, outside any plan. */
export function reach(context: AttemptContext, entry: ResourceState): [Resource, StepContext] {
  const resource = context.registry.resourceOf(entry)
  const ownership = new Ownership(context, { id: '', name: '' }, [entry])
  const details = { kind: 'update', hasSecrets: entry.inputs.secrets.length > 0, keeps: () => false } as const
  return [
    resource,
    writeContext(context, ownership, { name: entry.name, resource, entry, desired: undefined }, details),
  ]
}
