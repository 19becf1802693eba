import { z } from 'zod'

export const partialQuery = (fields: string) =>
  z.boolean().optional().describe(`Makes ${fields} match any part, in any case, unless the value is in double quotes`)

export interface TextFilter {
  /** The one value that passes, by which an index can be used. */
  exact?: string
  /** In lower case. */
  part?: string
  passes(value: string | undefined): boolean
}

/** Everything passes a filter that was not given. */
export function textFilter(wanted: string | undefined, isPartial = false): TextFilter {
  if (wanted === undefined) return { passes: () => true }
  const exact = isPartial ? /^"(.*)"$/s.exec(wanted)?.[1] : wanted
  if (exact !== undefined) return { exact, passes: (value) => value === exact }
  const part = wanted.toLowerCase()
  return { part, passes: (value) => value?.toLowerCase().includes(part) ?? false }
}
