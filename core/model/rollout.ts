import { z } from 'zod'
import type { Principal } from './identity.ts'
import { type Failure, type Need, type RequestRecord, recordSchema, STATUSES, type Status } from './record.ts'
import { requestSchema } from './request.ts'

export const isRolloutId = (id: string): boolean => /^rol_[a-z0-9]{20,}$/.test(id)

export const rolloutRequestSchema = z
  .strictObject({
    template: z.string().min(1).optional().describe('Takes the stacks that are made from this template'),
    stacks: z.string().min(1).max(200).optional().describe('Takes the stacks whose name fits; it may contain `*`'),
    target: z.string().min(1).optional().describe('Takes only the stacks on this target'),
    ...requestSchema.pick({ set: true, upgrade: true, reason: true, callback: true, ifPlan: true }).shape,
    action: z.enum(['apply', 'plan']).default('apply'),
    waves: z
      .array(z.int().min(1, 'must be at least 1'))
      .max(100)
      .default([1])
      .describe('How many stacks each wave takes. The rest are the last wave'),
    onFailure: z.enum(['stop', 'rollback']).default('stop'),
  })
  .meta({ anyCase: true })

const { shape } = recordSchema
const stackInRollout = z.object({
  stack: z.string(),
  target: z.string(),
  wave: z.int().describe('Counted from 1'),
  status: z.enum([...STATUSES, 'skipped']).describe('`skipped` if the rollout has ended without reaching it'),
  request: z.string().nullable().describe('The request that changes it. Its plan, if that has failed or is all'),
  waiting: z.string().nullable().describe('The freeze that holds it'),
  error: shape.error,
  rollback: z
    .object({ request: z.string(), status: shape.status, error: shape.error })
    .nullable()
    .describe('The request that puts it back'),
})

export const rolloutSchema = z.object({
  id: z.string(),
  action: z.enum(['apply', 'plan']),
  template: z.string().nullable(),
  pattern: z.string().nullable(),
  upgrade: z.boolean(),
  set: z.array(z.string()).describe('The names of the values that it sets'),
  onFailure: z.enum(['stop', 'rollback']),
  ...recordSchema.pick({ status: true, requester: true, channel: true, reason: true, plan: true, destructive: true })
    .shape,
  groups: z
    .array(z.object({ stacks: z.array(z.string()), changes: shape.changes, settings: shape.settings }))
    .describe("Its plan, with each diff once. In a diff that several stacks share, `{stack}` is each one's name"),
  stacks: z.array(stackInRollout).describe('In the order in which they are changed'),
  ...recordSchema.pick({ notes: true, approval: true, decision: true, error: true, callback: true }).shape,
  ...recordSchema.pick({ createdAt: true, deadline: true, finishedAt: true }).shape,
})

export type RolloutRequest = z.input<typeof rolloutRequestSchema>
export type RolloutFields = z.output<typeof rolloutRequestSchema>
export type RolloutRecord = z.output<typeof rolloutSchema>
export type RolloutPlan = Pick<RolloutRecord, 'groups' | 'notes'>

/** What a rollout last saw of a request that it has sent. */
export interface Sent extends Partial<Pick<RequestRecord, 'plan' | 'revision' | 'error' | 'destructive'>> {
  id: string
  status: Status
  waiting?: string
  /** It is a plan that has found something to change. */
  differs?: boolean
  /** It has written to its target, or may have. */
  wrote?: boolean
  /** The rollout had halted before it began. */
  isSkipped?: boolean
  /** The rollout has asked it to stop. */
  isStopping?: boolean
}

export type Phase = 'plan' | 'apply' | 'rollback'

/** One stack of a rollout, with the request of each phase that it has reached. */
export interface Member extends Partial<Record<Phase, Sent>> {
  stack: string
  target: string
  owner: string
  wave: number
  /** The members whose outputs it reads. */
  reads: string[]
  /** Those of them that go before it, which is all unless they form a cycle. */
  upstreams: string[]
  /** The plans of its upstreams against which its own was made. */
  basis?: string
  needs?: Need[]
}

/** A rollout as it is stored. */
export interface Rollout extends Pick<RolloutRecord, 'id' | 'status' | 'channel' | 'createdAt'> {
  asked: RolloutFields
  principal: Principal
  members: Member[]
  approvals: { by: Principal; at: string; reason?: string }[]
  /** The digest of its plan, once every stack has one. */
  plan?: string
  decision?: RolloutRecord['decision']
  /** How it ends, once its open requests have. */
  ending?: Status
  error?: Failure
  deadline?: string
  finishedAt?: string
}
