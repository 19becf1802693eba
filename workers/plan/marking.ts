import type { Redactor, WithSecrets } from '../../core/crypto/secrets.ts'
import { placesWith, shapeOf } from '../../core/input/shape.ts'
import { mapChildren, type Properties } from '../../core/util/json.ts'
import { ANY, formatPath, parsePattern } from '../../core/util/paths.ts'
import { withFixedSecrets } from '../../stacks/document/language/resolve.ts'
import { align } from '../../stacks/provider/compare.ts'
import type { Live, Resource } from '../../stacks/provider/resource.ts'
import { withStandIns } from '../../stacks/provider/stand-ins.ts'
import { fromMarked, Secret, toMarked } from '../../stacks/provider/values.ts'
import type { ResourceState } from '../state/entry.ts'

/**
 * What is on the server as it compares with `wanted`, with `Secret` wherever the inputs that it was read for have or may
 * have put one.
 */
export function liveInputs(
  resource: Resource,
  { inputs, veiled = [] }: Pick<ResourceState, 'inputs' | 'veiled'>,
  live: Live,
  wanted = inputs.values,
): Properties {
  const shape = shapeOf(resource.inputs)
  const before = inputs.values
  const whole = (values: Properties): Properties => withStandIns(shape, values) as Properties
  const seen = resource.diff.normalize?.(whole(wanted), live, whole(before))
  const values = align(shape, seen ?? live.inputs, before) as Properties
  return fromMarked(withFixedSecrets(shape, { values, secrets: [...inputs.secrets, ...veiled] }))
}

/** Outputs, marked secret where they always are, where the user asks, and where they may repeat a secret. */
export function markOutputs(
  redactor: Redactor,
  resource: Resource,
  values: Properties,
  inputs: WithSecrets,
  asked: string[],
): WithSecrets {
  const shape = shapeOf(resource.outputs)
  const { secretOutputs = [], echoes = [] } = resource.fields
  const quotes = (field: string): boolean =>
    markLeaks(redactor, { values: { [field]: values[field] }, secrets: [] }).secrets.length > 0
  const withSecrets = inputs.secrets.map((path) => parsePattern(path)?.[0])
  const isSecret = (field: string): boolean =>
    shape.properties?.[field]?.secret === true ||
    [...asked, ...inputs.secrets].includes(field) ||
    (secretOutputs.includes(field) && (inputs.secrets.length > 0 || quotes(field))) ||
    (echoes.includes(field) && (withSecrets.includes(field) || quotes(field)))
  const whole = Object.keys(values).filter(isSecret)
  const deeper = asked.filter((path) => {
    const [first] = parsePattern(path) ?? []
    return first === ANY || (Object.hasOwn(values, String(first)) && !whole.includes(String(first)))
  })
  const nested = placesWith('secret', shape, values).filter(([field]) => !whole.includes(String(field)))
  return { values, secrets: [...whole, ...deeper, ...nested.map(formatPath)] }
}

/** Also marks any text that holds a known secret, which has come back by a way that we cannot follow. */
export function markLeaks(redactor: Redactor, marked: WithSecrets): WithSecrets {
  const mark = (value: unknown): unknown => {
    if (typeof value === 'string') return redactor.clean(value) === value ? value : new Secret(value)
    return mapChildren(value, mark)
  }
  return toMarked(mark(fromMarked(marked)) as Properties)
}
