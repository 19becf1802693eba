import { StackhandError } from '../../core/util/errors.ts'
import { own, type Properties } from '../../core/util/json.ts'

const PLACEHOLDER = /\{(\w+)(?:\|(\w+)|=([^{}]+))?\}/g

export function attributesIn(pattern: string): string[] {
  return [...pattern.matchAll(PLACEHOLDER)].flatMap(([, first = '', second]) => (second ? [first, second] : first))
}

/** The import ID that these values lead to. Servers ignore a slash at either end of a part. */
export function fillPattern(pattern: string, values: Properties): string {
  const textOf = (name: string): string => String(own(values, name) ?? '').replace(/^\/+|\/+$/g, '')
  return pattern.replace(PLACEHOLDER, (_, first: string, second = '', fallback = '') => {
    const text = textOf(first) || textOf(second) || fallback
    if (!text) throw new StackhandError('invalid_document', `${first} is required, since it says which object this is`)
    return text
  })
}
