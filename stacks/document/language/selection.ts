import { ANY, formatPath } from '../../../core/util/paths.ts'
import { ExpressionError } from '../../provider/values.ts'
import { type Expression, findAll, type Instance } from './expression.ts'
import { conditionOf, instanceName, keyedItemsOf, NOT_KNOWN_YET } from './instances.ts'
import { collectionKey, expressionsOf, type GroupNode } from './nodes.ts'
import { type Scope, sizeOf } from './scope.ts'
import { resourceName } from './syntax.ts'

/** What each resource or data source call in a loop counts for, besides its text. */
const COST_OF_A_NODE = 1000

export interface Selection {
  /** A resource that has only `when` has one instance at most, which needs no key. */
  instances: (Instance | undefined)[]
  /** The keys of the nodes that `when` leaves out. */
  leftOut: string[]
}

/**
 * Decides which instances a resource has, and refuses more than `room` before any is made. Gives nothing while that
 * depends on what is unknown. `evaluate` is the scope's, but may refuse an expression first.
 */
export function select(
  group: GroupNode,
  scope: Scope,
  room: number,
  evaluate: (expression: Expression) => unknown,
): Selection | undefined {
  const { forEach, when } = group.selector
  function decide<Result>(expression: Expression, read: (value: unknown) => Result | undefined): Result | undefined {
    try {
      const result = read(evaluate(expression))
      if (result === undefined && scope.options.isPlanning) throw new TypeError(NOT_KNOWN_YET)
      return result
    } catch (error) {
      throw error instanceof TypeError ? new ExpressionError(expression.path, error.message) : error
    }
  }

  const isForEachItem = forEach && when && readsItem(when)
  const holds = when && !isForEachItem ? decide(when, conditionOf) : true
  if (holds === false) return { instances: [], leftOut: [group.key] }
  const items = forEach ? decide(forEach, keyedItemsOf) : [undefined]
  if (!holds || !items) return undefined

  const selection: Selection = { instances: [], leftOut: [] }
  if (isForEachItem) scope.charge(items.length * sizeOf(when), forEach)
  for (const item of items) {
    const instance = item && { key: String(item.key), collection: collectionKey(group.key), step: item.step }
    const isWanted = item && isForEachItem ? scope.at('each', item, () => decide(when, conditionOf)) : true
    if (isWanted === undefined) return undefined
    if (isWanted) selection.instances.push(instance)
    else selection.leftOut.push(instanceName(group.key, instance?.key ?? ''))
  }
  checkInstances(group, selection.instances, scope, room)
  return selection
}

function readsItem(when: Expression): boolean {
  const references = findAll('reference', when)
  return findAll('item', when).length > 0 || references.some(({ access }) => access.includes(ANY))
}

function checkInstances(group: GroupNode, instances: Selection['instances'], scope: Scope, room: number): void {
  const { forEach } = group.selector
  const path = forEach?.path ?? group.path
  if (instances.length > room) {
    const most = `a stack may have ${scope.limits.resources} resources in all (limits.resources)`
    throw new ExpressionError(path, `makes ${instances.length} more, and ${most}; split it`)
  }
  if (!forEach) return
  const size = expressionsOf(group).reduce((sum, one) => sum + sizeOf(one), group.prototype.length * COST_OF_A_NODE)
  scope.charge(instances.length * size, forEach)
  for (const { key } of instances.flatMap((instance) => instance ?? [])) {
    const [issue] = resourceName.safeParse(instanceName(group.name, key)).error?.issues ?? []
    if (issue)
      throw new ExpressionError(
        path,
        `cannot name an instance ${formatPath([group.name, key.slice(0, 80)])}: ${issue.message}`,
      )
  }
}
