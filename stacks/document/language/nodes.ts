import { unique } from '../../../core/util/json.ts'
import type { Path } from '../../../core/util/paths.ts'
import type { DataSource, Resource } from '../../provider/resource.ts'
import type { Expression, Instance } from './expression.ts'

export interface BaseNode {
  /** What references call it. */
  key: string
  path: Path
  needs: Set<string>
  /** The keys of the resources that it needs, directly or through variables and data sources. */
  after: string[]
}

export interface VariableNode extends BaseNode {
  kind: 'variable'
  value: Expression
}

export interface InvokeNode extends BaseNode {
  kind: 'invoke'
  source: DataSource
  arguments: Expression
  /** The name of the resource, where this is one with `get`. */
  gets?: string
}

export interface ResourceNode extends BaseNode {
  kind: 'resource'
  /** What the state and the plan call it. */
  name: string
  resource: Resource
  properties: Expression
  options: Expression
}

export type Node = VariableNode | InvokeNode | ResourceNode

/** Decides which instances a resource with `forEach` or `when` has. That is often possible long before they can be planned. */
export interface SelectorNode extends BaseNode {
  kind: 'selector'
  /** A reference to the variable that holds what `forEach` runs over. */
  forEach?: Expression
  when?: Expression
}

/** A resource with `forEach` or `when`, until it is expanded into its instances. */
export interface GroupNode extends BaseNode {
  kind: 'group'
  name: string
  selector: SelectorNode
  /** The nodes of any one instance, with `each` left open. The resource itself comes last. */
  prototype: Node[]
  instantiate(instance: Instance | undefined): Node[]
}

export type DeclaredNode = Node | SelectorNode | GroupNode

export function baseNode(key: string, path: Path): BaseNode {
  return { key, path, needs: new Set(), after: [] }
}

/** The key of the variable that holds what a resource's `forEach` runs over. No declared name has "::" in it. */
export function collectionKey(key: string): string {
  return `${key}::forEach`
}

export function expressionsOf(node: DeclaredNode): Expression[] {
  if (node.kind === 'group') return node.prototype.flatMap(expressionsOf)
  if (node.kind === 'selector') return [node.forEach ?? [], node.when ?? []].flat()
  if (node.kind === 'resource') return [node.properties, node.options]
  return [node.kind === 'variable' ? node.value : node.arguments]
}

export function resourcesBefore({ needs }: Node, earlier: Map<string, Node>): string[] {
  const needed = [...needs].flatMap((key) => earlier.get(key) ?? [])
  return unique(needed.flatMap((other) => (other.kind === 'resource' ? other.key : other.after)))
}
