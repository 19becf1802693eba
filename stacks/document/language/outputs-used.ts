import type { Path } from '../../../core/util/paths.ts'
import { type Expression, partsOf } from './expression.ts'
import type { Reference } from './interpolation.ts'
import type { Node, Program } from './program.ts'

/** The paths that a program reads in the outputs of the stack reference `key`. An empty one stands for all of them. */
export function outputsUsed({ levels, outputs }: Program, key: string): Path[] {
  // The reference itself, and each variable that is only another name for it or for its outputs.
  const aliases = new Map<string, Path>([[key, []]])
  const resolve = ({ name, access }: Reference): Path[] => {
    const start = aliases.get(name)
    return start ? [[...start, ...access]] : []
  }
  const used: Path[] = []
  for (const node of levels.flat()) {
    const [path] = node.kind === 'variable' && node.value.kind === 'reference' ? resolve(node.value) : []
    if (path && path.length < 2) aliases.set(node.key, path)
    else used.push(...expressionsOf(node).flatMap(referencesIn).flatMap(resolve))
  }
  return [...used, ...referencesIn(outputs).flatMap(resolve)]
    .filter(([field = 'outputs']) => field === 'outputs')
    .map((path) => path.slice(1))
}

function expressionsOf(node: Node): Expression[] {
  if (node.kind === 'resource') return [node.properties, node.options]
  return [node.kind === 'variable' ? node.value : node.arguments]
}

function referencesIn(expression: Expression): Reference[] {
  return expression.kind === 'reference' ? [expression] : partsOf(expression).flatMap(referencesIn)
}
