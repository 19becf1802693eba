import { fieldsOf, shapeOf } from '../../../core/input/shape.ts'
import { PLUGIN_PACKAGE, packageOf } from '../../../stacks/provider/resource.ts'
import type { Conversion } from './conversion.ts'
import { SHORTEST_GENERATED, type StateInstance, textsIn } from './state.ts'

export interface Dependency {
  name: string
  instance: StateInstance
  conversion: Conversion
}

/**
 * The reference for each text that one of these has generated, such as a password or an accessor. Nobody would have
 * typed such a text, whereas a name may be the same by chance.
 */
export function referencesTo(dependencies: Dependency[]): Map<string, string> {
  const bySource = dependencies.flatMap((one) => [...generatedBy(one)])
  const byText = Map.groupBy(bySource, ([text]) => text)
  return new Map(bySource.filter(([text]) => byText.get(text)?.length === 1))
}

function generatedBy({ name, instance, conversion: { resource, properties } }: Dependency): Map<string, string> {
  if (!packageOf(resource).startsWith(PLUGIN_PACKAGE)) return new Map()
  const given = textsIn(properties)
  // An import need not find again what a server has told only once, but it always finds these.
  const isKept = (output: string): boolean => /^(random|tls)_/.test(resource.type) || /^(id|accessor)$/.test(output)
  // Of two outputs with the same text, the later one is used. The first other than `id` is the usual one.
  const outputs = fieldsOf(shapeOf(resource.outputs))
    .toReversed()
    .sort((a, b) => Number(b === 'id') - Number(a === 'id'))
  return new Map(
    outputs.filter(isKept).flatMap((output): [string, string][] => {
      const text = instance.attributes[output]
      const isGenerated = typeof text === 'string' && text.length >= SHORTEST_GENERATED && !given.includes(text)
      return isGenerated ? [[text, `\${${name}.${output}}`]] : []
    }),
  )
}
