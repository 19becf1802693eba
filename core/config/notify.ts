import { z } from 'zod'
import { fitsAny } from '../access/glob.ts'
import { parseHttpUrl } from './allow-list.ts'

export const EVENTS = ['stack.drifted', 'stack.in_sync', 'stack.unknown', 'stack.repair_stopped', 'stack.expiring']

const patterns = z.array(z.string().min(1)).min(1).default(['*'])

const event = z
  .string()
  .refine((pattern) => EVENTS.some((name) => fitsAny([pattern], name)), `must match one of ${EVENTS.join(', ')}`)

export const notifyRoute = z.strictObject({
  events: z.array(event).min(1),
  stacks: patterns,
  targets: patterns,
  url: z.string().refine((text) => parseHttpUrl(text) !== undefined, 'must be an http or https URL without a password'),
})

export type NotifyRoute = z.output<typeof notifyRoute>
