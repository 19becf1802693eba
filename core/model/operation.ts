import { z } from 'zod'
import { duration, parseDuration } from '../util/duration.ts'

/** The actions that act on one running job of a stack, and leave its document as it is. */
export const OPERATIONS = ['restart', 'scale', 'dispatch'] as const
export type OperationName = (typeof OPERATIONS)[number]

export function isOperation(action: string): action is OperationName {
  return OPERATIONS.some((name) => name === action)
}

export const operationSchema = z.object({
  resource: z
    .string()
    .min(1)
    .optional()
    .describe('The resource to move, or the job to operate on. A job may be left out if the stack has only one'),
  group: z
    .string()
    .min(1)
    .optional()
    .describe('A group of that job. Without it, a restart takes all groups, and a scale the only one'),
  count: z.int().min(0).max(1_000_000).optional().describe('For a scale: the count to keep; null clears the override'),
  for: duration
    .refine(
      (text) => !(parseDuration(text) < 1000 || parseDuration(text) > parseDuration('3650d')),
      'must be from 1s to 3650d',
    )
    .optional()
    .describe('For a scale: how long the override lasts. Without it, it lasts until it is cleared'),
  meta: z.record(z.string(), z.string()).optional().describe('For a dispatch: the values of its meta keys'),
  payload: z.string().optional().describe('For a dispatch: its payload, as text'),
})

export type Operation = Omit<z.output<typeof operationSchema>, 'count'> & { count?: number | null }

export const overrideSchema = z.object({
  resource: z.string(),
  group: z.string(),
  count: z.int(),
  until: z.iso.datetime().nullable().describe('When it ends; null if it lasts until it is cleared'),
  by: z.string(),
  request: z.string(),
})

export type OverrideView = z.output<typeof overrideSchema>

/** A count that `scale` has set, which takes the place of the document's. */
export interface Override extends OverrideView {
  /** The key of the job's claim, which a rename of its resource does not change. */
  object: string
  /** The count before the first override, for a group whose count the document does not decide. */
  before: number
}

export function describeOverride({ resource, group, count, until, by }: OverrideView): string {
  return `${by} has scaled the group "${group}" of ${resource} to ${count}, until ${until ?? 'that is cleared'}`
}
