import { Problems } from '../../../core/input/problems.ts'
import { suggest } from '../../../core/input/suggest.ts'
import { ExpressionError } from '../../provider/values.ts'
import { type Expression, findAll, targetOf } from './expression.ts'
import { instanceName, parseInstance } from './instances.ts'
import {
  baseNode,
  type DeclaredNode,
  expressionsOf,
  type GroupNode,
  type Node,
  type ResourceNode,
  resourcesBefore,
  type VariableNode,
} from './nodes.ts'
import { inLevels } from './order.ts'
import type { Program } from './program.ts'
import type { Scope } from './scope.ts'
import { type Selection, select } from './selection.ts'

/**
 * A program with each `forEach` and `when` turned into plain nodes. What a loop runs over may come from a data source,
 * so this happens level by level: whoever runs `unfold` puts the values of one level in the scope before asking for the next.
 */
export class Expansion {
  /** The levels that have been unfolded so far. */
  readonly levels: Node[][] = []
  private readonly program: Program
  private readonly scope: Scope
  private readonly report: (error: ExpressionError) => void
  private readonly groups = new Map<string, GroupNode>()
  /** By the key of the group. One that is missing depends on what is unknown, or has a mistake. */
  private readonly selections = new Map<string, Selection>()
  private readonly nodes = new Map<string, Node>()
  /** For each node that is left out, the resource whose `when` is the cause. */
  private readonly leftOut = new Map<string, string>()
  private readonly names = new Set<string>()
  private readonly undecided = new Set<string>()
  private room: number

  constructor(program: Program, scope: Scope, report: (error: ExpressionError) => void) {
    this.program = program
    this.scope = scope
    this.report = report
    this.room = scope.limits.resources ?? Number.POSITIVE_INFINITY
    for (const node of program.levels.flat()) {
      if (node.kind === 'group') {
        this.groups.set(node.key, node)
        this.undecided.add(node.name)
      } else if (node.kind === 'resource' || (node.kind === 'invoke' && node.gets !== undefined)) this.room--
    }
  }

  /** An output that reads a resource which is left out is null. */
  get outputs(): Expression {
    const withNulls = (one: Expression): Expression => {
      if (one.kind === 'map') return { ...one, entries: one.entries.map(([key, value]) => [key, withNulls(value)]) }
      return this.causeIn([one]) === undefined ? one : { kind: 'literal', path: one.path, value: null }
    }
    return this.leftOut.size === 0 ? this.program.outputs : withNulls(this.program.outputs)
  }

  /** Whether a resource with `forEach` or `when` has an instance of this name, or may still turn out to. */
  mayHave(name: string): boolean {
    return this.names.has(name) || this.undecided.has(name) || this.undecided.has(parseInstance(name)?.loop ?? '')
  }

  /** The resources that have neither `forEach` nor `when`. */
  plainResources(): ResourceNode[] {
    return this.program.levels.flat().filter((node) => node.kind === 'resource')
  }

  *unfold(): Generator<Node[]> {
    const isPlain = this.groups.size === 0
    for (const declared of isPlain ? this.program.levels : variablesFirst(this.program.levels)) {
      const nodes = declared.flatMap((node) => this.expand(node))
      // An instance comes after its own data source calls, and the map of all instances after each of them.
      for (const all of isPlain ? [nodes] : inLevels(nodes, new Problems())) {
        const level = isPlain ? all : all.filter((node) => this.admit(node))
        for (const node of level) {
          node.after = resourcesBefore(node, this.nodes)
          this.nodes.set(node.key, node)
        }
        this.levels.push(level)
        yield level
      }
    }
  }

  private expand(node: DeclaredNode): Node[] {
    if (node.kind === 'group') return this.instantiate(node)
    if (node.kind !== 'selector') return [node]
    const group = this.groups.get(String(node.path[1]))
    if (group) this.decide(group)
    return []
  }

  private decide(group: GroupNode): void {
    try {
      const selection = select(group, this.scope, this.room, (expression) => {
        const cause = this.causeIn([expression])
        if (cause !== undefined) throw new ExpressionError(expression.path, readsLeftOut(cause))
        return this.scope.evaluate(expression)
      })
      if (!selection) return
      this.selections.set(group.key, selection)
      this.room -= selection.instances.length
      this.undecided.delete(group.name)
      for (const instance of selection.instances)
        this.names.add(instance ? instanceName(group.name, instance.key) : group.name)
      for (const key of selection.leftOut) this.leftOut.set(key, key)
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error
      this.report(error)
    }
  }

  private instantiate(group: GroupNode): Node[] {
    const { key, selector, prototype } = group
    const instances = this.selections.get(key)?.instances
    // The prototype stands for instances that are not known. Under another key, it leaves references to them unknown.
    if (!instances)
      return prototype.map((node) => (selector.forEach && node.key === key ? { ...node, key: `${key}::any` } : node))
    const nodes = instances.flatMap((instance) => group.instantiate(instance))
    for (const node of nodes) for (const need of selector.needs) node.needs.add(need)
    if (!selector.forEach || this.leftOut.has(key)) return nodes
    return [
      ...nodes,
      mapOfInstances(
        group,
        instances.flatMap((instance) => instance?.key ?? []),
      ),
    ]
  }

  /** A variable or data source that reads what is left out is left out too. A resource cannot do without it. */
  private admit(node: Node): boolean {
    const expressions = expressionsOf(node)
    const cause = this.causeIn(expressions)
    if (cause !== undefined) {
      this.leftOut.set(node.key, cause)
      if (node.kind === 'resource') this.report(new ExpressionError(node.properties.path, readsLeftOut(cause)))
      return false
    }
    for (const need of node.needs) {
      const { loop = '', key = '' } = (!this.nodes.has(need) && !this.causeOf(need) && parseInstance(need)) || {}
      const keys = this.selections.get(loop)?.instances.flatMap((instance) => instance?.key ?? [])
      if (!keys) continue
      this.report(
        new ExpressionError(expressions[0]?.path ?? node.path, `${loop} has no instance "${key}"${suggest(key, keys)}`),
      )
      return false
    }
    return true
  }

  private causeOf(key: string): string | undefined {
    return this.leftOut.get(key) ?? this.leftOut.get(parseInstance(key)?.loop ?? '')
  }

  private causeIn(expressions: Expression[]): string | undefined {
    const references = this.leftOut.size === 0 ? [] : expressions.flatMap((one) => findAll('reference', one))
    return references.map((reference) => this.causeOf(targetOf(reference))).find((cause) => cause !== undefined)
  }
}

function readsLeftOut(cause: string): string {
  return `reads ${cause}, which its "when" leaves out; give this resource the same "when"`
}

/** What `${allow}` means for a resource with `forEach`. */
function mapOfInstances({ key: name, path }: GroupNode, keys: string[]): VariableNode {
  const entries = keys.map((key): [Expression, Expression] => [
    { kind: 'literal', path, value: key },
    { kind: 'reference', path, name, access: [key], isLoop: true },
  ])
  const needs = new Set(keys.map((key) => instanceName(name, key)))
  return { ...baseNode(name, path), kind: 'variable', needs, value: { kind: 'map', path, entries } }
}

/** Whatever needs no server comes first, so that limits refuse, and renames are seen, before any resource is planned. */
function variablesFirst(levels: DeclaredNode[][]): DeclaredNode[][] {
  const early = new Set(['pulumi'])
  for (const { kind, key, needs } of levels.flat()) {
    if ((kind === 'variable' || kind === 'selector') && [...needs].every((need) => early.has(need))) early.add(key)
  }
  return [true, false].flatMap((isEarly) =>
    levels.map((level) => level.filter(({ key }) => early.has(key) === isEarly)),
  )
}
