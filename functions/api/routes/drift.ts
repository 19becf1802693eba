import { z } from 'zod'
import { driftEntrySchema, driftPatchSchema, driftSchema, recordSchema } from '../../../core/model/record.ts'
import { requestSchema } from '../../../core/model/request.ts'
import { duration, milliseconds } from '../../../core/util/duration.ts'
import { driftQuery } from '../../../services/drift/queries.ts'
import { shortListQuery } from '../../../services/paging.ts'
import * as useCases from '../../../services/use-cases.ts'
import { accepted } from '../progress.ts'
import { get, pageOf, post } from '../route.ts'

const { reason, breakGlass, ifRevision, ifPlan, notBefore, notAfter } = requestSchema.shape

const repairing = z
  .strictObject({
    action: z.enum(['apply', 'plan']).optional().describe('`plan` only shows what the repair would do'),
    reason,
    breakGlass,
    ifRevision,
    ifPlan,
    notBefore,
    notAfter,
  })
  .refine((body) => !body.breakGlass || body.reason?.trim(), {
    path: ['reason'],
    message: 'is required to break the glass',
  })

const snoozing = z.strictObject({
  for: duration
    .refine((text) => !(milliseconds(text) > milliseconds('30d')), 'must be at most 30d')
    .describe('0 ends it'),
  reason,
})

export const driftRoutes = [
  get('/v1/drift', {
    useCase: useCases.listDrift,
    summary: 'Lists what the last check of each stack found, by name',
    query: driftQuery,
    response: pageOf(driftSchema),
  }),
  get('/v1/stacks/:name/drift', {
    useCase: useCases.getDrift,
    summary: "Gives what the stack's last check found",
    response: driftSchema,
  }),
  get('/v1/stacks/:name/drift/history', {
    useCase: useCases.listDriftHistory,
    summary: "Lists each change in the stack's drift, newest first",
    query: shortListQuery,
    response: pageOf(driftEntrySchema),
  }),
  get('/v1/stacks/:name/drift/patch', {
    useCase: useCases.getDriftPatch,
    summary: 'Gives the live values that the last check found, as a patch to the document',
    response: driftPatchSchema,
  }),
  post('/v1/stacks/:name/repair', {
    useCase: useCases.repairStack,
    summary: "Queues an apply of the stack's current revision",
    headers: { Prefer: 'As for a request', 'Idempotency-Key': 'As for a request' },
    body: repairing,
    bodyIs: 'optional',
    status: 202,
    response: recordSchema,
    handle: async (call, body) => accepted(call, await useCases.repairStack(call, call.id, body, call.idempotencyKey)),
  }),
  post('/v1/stacks/:name/snooze', {
    useCase: useCases.snoozeStack,
    summary:
      "Holds back the stack's drift messages and automatic repairs for a while. If that needs approval, it answers 202 with a request",
    headers: { Prefer: 'As for a request' },
    body: snoozing,
    response: z.union([driftSchema, recordSchema]),
    async handle(call, body) {
      const answer = await useCases.snoozeStack(call, call.id, body.for, body.reason)
      return 'drift' in answer ? answer.drift : accepted(call, answer.request)
    },
  }),
]
