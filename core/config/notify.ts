import { z } from 'zod'
import { OPERATIONS } from '../model/operation.ts'
import { fitsAny } from '../util/glob.ts'
import { headerValue, httpUrl, patterns } from './fields.ts'

const RESULTS = ['awaiting_approval', 'awaiting_promotion', 'succeeded', 'failed', 'rejected', 'cancelled', 'expired']

export const EVENTS = [
  ...['request', 'rollout'].flatMap((kind) => RESULTS.map((name) => `${kind}.${name}`)),
  ...['drifted', 'in_sync', 'unknown', 'repair_stopped', 'expiring'].map((name) => `stack.${name}`),
]

const CHANGING = ['apply', 'destroy', 'rollback', 'release', 'move', ...OPERATIONS] as const

const event = z
  .string()
  .refine((pattern) => EVENTS.some((name) => fitsAny([pattern], name)), `must match one of ${EVENTS.join(', ')}`)

const headerName = z
  .string()
  .regex(/^[\w-]+$/, "must be a header's name")
  .regex(
    /^(?!(host|connection|keep-alive|upgrade|expect|content-length|transfer-encoding|webhook-.*)$)/i,
    'is set by stackhand',
  )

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
  headers: z.record(headerName, headerValue).optional().describe('Headers to send to the `url`, such as a token'),
  body: z.string().min(1).optional().describe('A CEL expression for the JSON to send instead of the callback'),
  secrets: z
    .record(z.string(), z.string().min(1))
    .optional()
    .describe('Values that the `body` reads as `secrets.NAME`'),
  slack: z
    .string()
    .regex(/^[CGDUW][A-Z0-9]+$/, "must be a channel's ID, such as C0123ABCD, and not its name")
    .optional()
    .describe('The ID of the Slack channel to post in'),
})

export type NotifyRoute = z.output<typeof notifyRoute>

type Subject = { stack: string; target: string }

export function takesRollouts({ events }: NotifyRoute): boolean {
  return RESULTS.some((name) => fitsAny(events, `rollout.${name}`))
}

/** The routes that take an event. One about a stack has no `action`, and a rollout's is about each of its `stacks`. */
export function routesFor(
  routes: NotifyRoute[],
  type: string,
  about: (Subject | { stacks: Subject[] }) & { action?: string },
): NotifyRoute[] {
  const { action } = about
  const subjects = 'stack' in about ? [about] : about.stacks
  return routes.filter(
    (route) =>
      fitsAny(route.events, type) &&
      subjects.some((subject) => fitsStack(route, subject)) &&
      (action === undefined || route.actions.some((one) => one === action)),
  )
}

export function fitsStack({ stacks, targets }: NotifyRoute, { stack, target }: Subject): boolean {
  return fitsAny(stacks, stack) && fitsAny(targets, target)
}
