import { shapeOf } from '../../core/input/shape.ts'
import { shortType } from '../../core/model/pulumi.ts'
import { stackReference } from '../../stacks/document/stack-reference.ts'
import type { DataSource, Resource } from '../../stacks/provider/resource.ts'
import type { Caller } from '../access/caller.ts'

export interface TypeView {
  name: string
  kind: 'resource' | 'data source'
  description: string
  /** Made when asked for, since a Terraform provider has hundreds of large ones. */
  shapes(): Record<'inputs' | 'outputs', ReturnType<typeof shapeOf>>
}

/** The types of this exact name if there are any, and otherwise those whose name or description has every word. */
export function findTypes({ registry }: Pick<Caller, 'registry'>, query = ''): { types: TypeView[]; isExact: boolean } {
  const exact = [
    ...viewsOf([registry.resource(query)], 'resource'),
    ...viewsOf([registry.dataSource(query)], 'data source'),
  ]
  if (exact.length > 0) return { types: exact, isExact: true }
  const words = query.toLowerCase().split(/\s+/)
  const has = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word))
  const types = [
    ...viewsOf([...registry.resources, stackReference], 'resource'),
    ...viewsOf(registry.dataSources, 'data source'),
  ]
    .filter(({ name, description }) => has(`${name} ${description}`))
    .sort((a, b) => Number(has(b.name)) - Number(has(a.name)))
  return { types, isExact: false }
}

function viewsOf(types: (Resource | DataSource | undefined)[], kind: TypeView['kind']): TypeView[] {
  return types
    .filter((one) => one !== undefined)
    .filter(({ isStandIn }) => !isStandIn)
    .map((one) => ({
      name: shortType(one.type),
      kind,
      description: one.description,
      shapes: () => ({ inputs: shapeOf(one.inputs), outputs: shapeOf(one.outputs) }),
    }))
}
