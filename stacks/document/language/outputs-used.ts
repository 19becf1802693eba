import { ANY, type Path, type Pattern } from '../../../core/util/paths.ts'
import { findAll } from './expression.ts'
import type { Reference } from './interpolation.ts'
import { expressionsOf } from './nodes.ts'
import type { Program } from './program.ts'

/**
 * The paths that a program reads in the outputs of the stack reference `key`, or of one `instance` of it. An empty one
 * stands for all of them.
 */
export function outputsUsed({ levels, outputs }: Program, key: string, instance?: string): Path[] {
  // The reference itself, and each variable that is only another name for it or for its outputs.
  const aliases = new Map<string, Pattern>([[key, []]])
  const resolve = ({ name, access }: Reference): Pattern[] => {
    const start = aliases.get(name)
    return start ? [[...start, ...access]] : []
  }
  const used: Pattern[] = []
  for (const node of levels.flat()) {
    const [path] = node.kind === 'variable' && node.value.kind === 'reference' ? resolve(node.value) : []
    if (path && path.length < 2) aliases.set(node.key, path)
    else
      used.push(
        ...expressionsOf(node)
          .flatMap((one) => findAll('reference', one))
          .flatMap(resolve),
      )
  }
  return [...used, ...findAll('reference', outputs).flatMap(resolve)]
    .flatMap((path) =>
      instance === undefined ? [path] : [instance, ANY, undefined].includes(path[0] as string) ? [path.slice(1)] : [],
    )
    .map((path) => (path.includes(ANY) ? path.slice(0, path.indexOf(ANY)) : path) as Path)
    .filter(([field = 'outputs']) => field === 'outputs')
    .map((path) => path.slice(1))
}
