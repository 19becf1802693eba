import { fieldLines } from '../../core/render/fields.ts'
import { printable } from '../../core/render/text.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { findTypes } from '../../services/stacks/types.ts'
import { requestJsonSchema, tidy } from '../../stacks/document/json-schema.ts'
import { usualRegistry } from '../registry.ts'
import type { ConfigOption } from '../settings.ts'
import { paint, print, printJson, printList } from '../terminal.ts'

const LONGEST_SUMMARY = 80

export async function printSchema(options: ConfigOption): Promise<void> {
  printJson(requestJsonSchema(await usualRegistry(options)))
}

export async function printTypes(words: string[], options: ConfigOption & { json?: boolean }): Promise<void> {
  const [registry, query] = [await usualRegistry(options), words.join(' ')]
  const { types, isExact } = findTypes({ registry }, query)
  if (types.length === 0) {
    const isUnlisted = registry.resource(query)?.isStandIn
    const advice =
      'its schema is not at hand; set STACKHAND_URL and STACKHAND_TOKEN, or give a --config that lists its provider'
    throw new StackhandError('not_found', isUnlisted ? `"${query}": ${advice}` : registry.whyNot(query, 'resource'))
  }
  if (!isExact) {
    return printList(types, options.json, ['TYPE', 'KIND', 'DESCRIPTION'], ({ name, kind, description }) => {
      const [sentence = ''] = description.trim().split(/(?<=\.)\s|\n/)
      return [name, kind, sentence.length > LONGEST_SUMMARY ? `${sentence.slice(0, LONGEST_SUMMARY)}…` : sentence]
    })
  }
  const detailed = types.map(({ shapes, ...type }) => ({ ...type, ...shapes() }))
  if (options.json)
    return printJson(detailed.map((one) => ({ ...one, inputs: tidy(one.inputs), outputs: tidy(one.outputs) })))
  for (const { name, kind, description, inputs, outputs } of detailed) {
    print(`${paint('strong', name)} (${kind})`, ...description.split('\n').filter(Boolean).map(printable))
    print('inputs:', ...fieldLines(inputs).map(printable), 'outputs:', ...fieldLines(outputs).map(printable))
  }
}
