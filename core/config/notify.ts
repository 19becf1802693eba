import { z } from 'zod'
import { fitsAny } from '../util/glob.ts'
import { httpUrl, patterns } from './fields.ts'

const EVENTS = [
  ...['awaiting_approval', 'succeeded', 'failed', 'rejected', 'cancelled', 'expired'].map((name) => `request.${name}`),
  ...['drifted', 'in_sync', 'unknown', 'repair_stopped', 'expiring'].map((name) => `stack.${name}`),
]

const CHANGING = ['apply', 'destroy', 'rollback', 'release'] as const

const event = z
  .string()
  .refine((pattern) => EVENTS.some((name) => fitsAny([pattern], name)), `must match one of ${EVENTS.join(', ')}`)

export const notifyRoute = z.strictObject({
  events: z.array(event).min(1).describe('The types of event to report, which may contain `*`'),
  stacks: patterns.describe('The stacks to report on. A name may contain `*`'),
  targets: patterns.describe('The targets to report on. A name may contain `*`'),
  actions: z
    .array(z.enum([...CHANGING, 'plan', 'check']))
    .min(1)
    .default([...CHANGING])
    .describe('Only requests with these actions are reported'),
  url: httpUrl.optional().describe('A URL under `callbacks.allow` that is sent a signed callback'),
  slack: z
    .string()
    .regex(/^[CGDUW][A-Z0-9]+$/, "must be a channel's ID, such as C0123ABCD, and not its name")
    .optional()
    .describe('The ID of the Slack channel to post in'),
})

export type NotifyRoute = z.output<typeof notifyRoute>
