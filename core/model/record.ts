import { z } from 'zod'
import { ERROR_CODES, type ErrorCode } from '../util/error-codes.ts'
import { driftSettings } from './drift-schedule.ts'
import { OPERATIONS, overrideSchema } from './operation.ts'
import { PURPOSES } from './purpose.ts'
import { ACTIONS } from './request.ts'

export const FINAL_STATUSES = ['succeeded', 'failed', 'rejected', 'cancelled', 'expired'] as const
export const STATUSES = ['queued', 'running', 'awaiting_approval', 'awaiting_promotion', ...FINAL_STATUSES] as const
export type Status = (typeof STATUSES)[number]

export function isFinal(status: Status): boolean {
  return FINAL_STATUSES.some((final) => final === status)
}

/** Nothing more happens to a request in this status unless someone acts. */
export function isSettled(status: Status): boolean {
  return isFinal(status) || status === 'awaiting_approval' || status === 'awaiting_promotion'
}

const time = z.iso.datetime()
const values = z.record(z.string(), z.unknown())
const op = z.enum(['create', 'update', 'replace', 'delete', 'import', ...OPERATIONS])
const code = z.enum(Object.keys(ERROR_CODES) as ErrorCode[])

const difference = z.object({
  path: z.string(),
  object: z.string().optional().describe('Names the object where `path` has only its position in a list'),
  from: z.unknown().optional(),
  to: z.unknown().optional(),
  kept: z.literal(true).optional().describe('The object leaves the stack but stays in place, while others may not'),
})
const change = z.object({
  op,
  type: z.string(),
  name: z.string(),
  diff: z.array(difference),
  kept: z.literal(true).optional().describe('A delete, or a replacement, that leaves the old object where it is'),
  overwritesEdit: z.literal(true).optional().describe('It undoes something that was done by hand'),
})
const problem = z.object({ path: z.string(), message: z.string(), line: z.int().optional() })
const failure = z.object({ code, message: z.string(), resource: z.string().nullable() })

const unfinished = z.object({ op, type: z.string(), name: z.string(), state: z.enum(['failed', 'skipped']) })
const waiting = z.object({
  reason: z.enum(['no_worker', 'stack_busy', 'retry', 'next', 'frozen', 'scheduled', 'not_ready']),
  message: z.string(),
  ahead: z.int().optional().describe("How many requests come first: in its stack's queue, or else for a free worker"),
  heldBy: z.string().optional().describe('The request that holds its stack'),
})

const need = z.object({
  count: z.int(),
  role: z.string().nullable(),
  reason: z.string(),
  on: z
    .object({ stack: z.string(), owner: z.string() })
    .optional()
    .describe('For a move: the other stack, if the need is its own'),
})
const decision = z.object({ by: z.string(), at: time, reason: z.string().optional() })
const approval = z.object({ needs: z.array(need), given: z.array(decision) })
const template = z.object({ name: z.string(), version: z.string(), parameters: values })

const inputs = z.object({
  template: z.object({ name: z.string(), version: z.string(), versionBefore: z.string().optional() }).optional(),
  values: z.array(
    z.object({
      name: z.string(),
      value: z.unknown(),
      changed: z.literal(true).optional(),
      before: z.unknown().optional(),
    }),
  ),
})

const delivery = z.object({
  id: z.string().describe('The webhook-id header'),
  type: z.string(),
  status: z.enum(['pending', 'delivered', 'failed']),
  nextAttemptAt: time.nullable(),
  attempts: z.array(z.object({ at: time, status: z.int().nullable(), error: z.string().nullable() })),
})

export const recordSchema = z.object({
  id: z.string(),
  stack: z.string(),
  action: z.enum(ACTIONS),
  purpose: z.enum(PURPOSES).optional().describe('What it is for, where `action` alone does not tell'),
  target: z.string(),
  status: z.enum(STATUSES),
  waiting: waiting.nullable().describe('Why no worker is running it'),
  requester: z.string(),
  channel: z.string(),
  rollout: z.string().optional().describe('The rollout that sent it'),
  reason: z.string().nullable(),
  plan: z.string().nullable().describe("The plan's digest, which an approval must name"),
  destructive: z.literal(true).optional().describe('Its plan counts as destructive'),
  inputs: inputs.optional().describe('Its template and parameters, or the variables that it sets, with secrets hidden'),
  changes: z.array(change),
  unfinished: z.array(unfinished).describe('The planned steps that a failed or cancelled change did not complete'),
  settings: z.array(difference).describe("The changes to the stack's own settings, such as its ttl"),
  approval: approval.nullable().describe('What its plan needs, and who has approved it'),
  breakGlass: z.boolean(),
  outputs: values,
  notes: z
    .array(z.string())
    .describe('What is worth knowing though nothing failed, such as which version runs after a cancel'),
  error: failure.nullable(),
  revision: z.int().nullable(),
  decision: decision.nullable().describe('Who approved, rejected or cancelled, and why'),
  attempts: z.array(z.object({ number: z.int(), worker: z.string(), startedAt: time })),
  callback: z.object({ url: z.string(), deliveries: z.array(delivery) }).nullable(),
  notBefore: time.nullable().describe('It changes nothing before this time'),
  notAfter: time.nullable().describe('It expires unless it has begun by this time'),
  createdAt: time,
  deadline: time.nullable().describe('When it is ended, unless it has moved on'),
  finishedAt: time.nullable(),
})

export const eventSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('status'), at: time, status: z.enum(STATUSES) }),
  z.object({
    type: z.literal('plan'),
    at: time,
    changes: z.array(change),
    sources: z
      .array(change.pick({ name: true, diff: true }))
      .optional()
      .describe("How the text of each job file differs, where `changes` has only Nomad's reading of it"),
  }),
  z.object({ type: z.literal('step'), at: time, name: z.string(), op, state: z.enum(['started', 'done', 'failed']) }),
  decision.extend({ type: z.literal('approval') }).describe('It stays here if the approval is voided later'),
  z.object({ type: z.literal('log'), at: time, name: z.string().optional(), message: z.string() }),
])

export const driftStatus = z.enum(['in_sync', 'drifted', 'unknown'])

const driftSummary = z.object({
  status: driftStatus,
  checkedAt: time.nullable(),
  since: time.nullable().describe('When it got this status'),
  cause: z.string().nullable().describe('Why it is unknown, or cannot be repaired'),
  snoozedUntil: time.nullable(),
  repairStopped: z.string().nullable().describe('Why it is no longer repaired without being asked'),
})

const stackDrift = driftSummary.extend({
  watched: z.boolean().describe('Whether events or a schedule have it checked. If not, `status` held at `checkedAt`'),
  settings: z
    .union([driftSettings, z.literal(false)])
    .nullable()
    .describe("The stack's own"),
  pausedSettings: driftSettings.optional().describe('While `settings` is false, those that it had before'),
})

export const driftSchema = stackDrift.extend({
  stack: z.string(),
  target: z.string(),
  owner: z.string(),
  changes: z.array(change).describe('What a repair would do'),
})

export const driftEntrySchema = z.object({
  at: time,
  status: driftStatus,
  changes: z.array(change),
  cause: z.string().nullable(),
  request: z.string().nullable().describe('The request that found or caused it, if any'),
})

export const driftPatchSchema = z.object({
  revision: z.int(),
  checkedAt: time.nullable(),
  patch: z
    .array(z.object({ op: z.enum(['add', 'replace', 'remove']), path: z.string(), value: z.unknown().optional() }))
    .describe('JSON Patch (RFC 6902) for the request that made the revision'),
  manual: z
    .array(difference.extend({ resource: z.string(), reason: z.string() }))
    .describe('What differs and is not in the patch; `from` is the live value'),
})

export const stackSchema = z.object({
  id: z.string(),
  name: z.string(),
  target: z.string(),
  owner: z.string(),
  revision: z.int(),
  resources: z.array(
    z.object({ name: z.string(), type: z.string(), id: z.string(), dependsOn: z.array(z.string()).optional() }),
  ),
  resourceCount: z.int().optional().describe('Only with `brief`, which leaves `resources` empty'),
  outputs: values,
  drift: stackDrift,
  template: template.nullable(),
  outdated: z.literal(true).optional().describe('The config has another version of its template'),
  expiresAt: time.nullable(),
  overrides: z.array(overrideSchema).describe("The counts that `scale` has put in the place of the document's"),
  reads: z.array(z.string()).describe('The stacks whose outputs it reads'),
  halfApplied: z
    .string()
    .optional()
    .describe(
      'The request that has begun to change it and not succeeded, so that its objects may be ahead of its revision',
    ),
  createdAt: time,
  updatedAt: time,
})

export const revisionSchema = z.object({
  number: z.int(),
  request: z.string(),
  author: z.string(),
  template: template.nullable(),
  resources: z.array(z.string()),
  createdAt: time,
})

export const comparisonSchema = z.object({ changes: z.array(change), outputs: z.array(difference) })

export const freezeSchema = z.object({
  id: z.string(),
  targets: z.array(z.string()),
  stacks: z.array(z.string()),
  reason: z.string(),
  by: z.string(),
  until: time.nullable(),
})

export const tokenSchema = z.object({
  id: z.string().describe('Names this token alone, to revoke it'),
  name: z.string(),
  roles: z.array(z.string()),
  groups: z.array(z.string()),
  madeBy: z.string().nullable().describe('Who made it through the API or the console'),
  createdAt: time,
  expiresAt: time.nullable(),
})

const auditedChange = change.omit({ diff: true, overwritesEdit: true }).extend({
  keptObjects: z.int().optional().describe('How many of its objects left the stack but stay in place, if only some do'),
})

export const auditSchema = z.object({
  at: time,
  event: z.string(),
  by: z.string(),
  stack: z.string().optional(),
  request: z.string().optional(),
  token: z.string().optional(),
  channel: z.string().optional(),
  target: z.string().optional(),
  plan: z.string().optional().describe('The digest that was approved, or that ran'),
  changes: z.array(auditedChange).optional(),
  objects: z.array(z.string()).optional().describe('The names of the objects that the request wrote to, or tried to'),
  reason: z.string().optional().describe('The reason that `by` gave'),
  approvers: z.array(z.string()).optional(),
  detail: z.string().optional(),
})

export const problemsSchema = z.object({ problems: z.array(problem) })

export const errorSchema = z.object({
  error: z.object({ code, message: z.string(), problems: z.array(problem).optional() }),
})

export type Op = z.output<typeof op>
export type Difference = z.output<typeof difference>
export type Change = z.output<typeof change>
export type Failure = z.output<typeof failure>
export type Waiting = z.output<typeof waiting>
export type DeliveryView = z.output<typeof delivery>
export type RequestRecord = z.output<typeof recordSchema>
export type RequestEvent = z.output<typeof eventSchema>
export type StackView = z.output<typeof stackSchema>
export type DriftSummary = z.output<typeof driftSummary>
export type DriftView = z.output<typeof driftSchema>
export type DriftEntry = z.output<typeof driftEntrySchema>
export type DriftPatch = z.output<typeof driftPatchSchema>
export type RevisionView = z.output<typeof revisionSchema>
export type Decision = z.output<typeof decision>
export type Comparison = z.output<typeof comparisonSchema>
export type Need = z.output<typeof need>
export type Freeze = z.output<typeof freezeSchema>
export type TokenView = z.output<typeof tokenSchema>
export type AuditEntry = z.output<typeof auditSchema>

type Untimed<Event> = Event extends unknown ? Omit<Event, 'at'> : never
export type Progress = Untimed<RequestEvent>

export interface Page<Item> {
  items: Item[]
  next: string | null
}
