import { z } from 'zod'
import { NAME, NAME_RULE } from './config/schema.ts'
import { notYet, refused } from './input/shape.ts'
import type { Json } from './json.ts'

export const ACTIONS = ['apply', 'plan', 'check', 'destroy', 'release'] as const
export type Action = (typeof ACTIONS)[number]

const ignored = z.unknown().optional().describe('Ignored, so that a Pulumi.yaml can be sent as it is')
const expressions = z.record(z.string(), z.unknown())

export const requestSchema = z
  .strictObject({
    stack: z.string().regex(NAME, NAME_RULE),
    action: z.enum(ACTIONS).default('apply'),
    target: z.string().optional().describe('May be left out when there is only one, or the stack exists'),
    reason: z.string().max(2000).optional(),
    variables: expressions.optional(),
    resources: z.unknown().optional().describe('The whole desired state; for release, a list of names'),
    outputs: expressions.optional(),
    callback: z.strictObject({ url: z.string().max(2000) }).optional(),
    name: ignored,
    runtime: ignored,
    description: ignored,
    config: refused('is not supported; put the values under "variables"'),
    template: notYet,
    parameters: notYet,
    ttl: notYet,
    drift: notYet,
  })
  .meta({ anyCase: true })

/** The desired state of a stack, in Pulumi YAML. */
export interface StackDocument {
  variables: Record<string, Json>
  resources: Record<string, Json>
  outputs: Record<string, Json>
}

/** A request that has passed intake. */
export interface ChangeRequest {
  stack: string
  action: Action
  target: string
  reason?: string
  callback?: { url: string }
  /** For apply and plan. */
  document?: StackDocument
  /** For a release of some resources only. */
  release?: string[]
}
