import { type RolloutRecord, rolloutRequestSchema, rolloutSchema } from '../../../core/model/rollout.ts'
import { approval, redelivery, rejection } from '../../../services/requests/decide.ts'
import { rolloutQuery } from '../../../services/rollouts/queries.ts'
import * as useCases from '../../../services/use-cases.ts'
import { readBody } from '../../http/body.ts'
import { preferredWait } from '../progress.ts'
import { type Call, get, pageOf, post } from '../route.ts'

const ANSWER = {
  headers: { Prefer: '`wait=N` holds the answer for up to N seconds, until the rollout is final or awaits a person' },
  response: rolloutSchema,
}

const whenReady = (call: Call, id = call.id): Promise<RolloutRecord> =>
  useCases.getRollout(call, id, preferredWait(call))

export const rolloutRoutes = [
  post('/v1/rollouts', {
    ...ANSWER,
    useCase: useCases.submitRollout,
    summary: 'Starts one `upgrade` or `set` over many stacks. The caller needs the permission for it on each',
    headers: { ...ANSWER.headers, 'Idempotency-Key': 'A retry with the same key and body gets the same rollout' },
    body: rolloutRequestSchema,
    bodyIs: 'unread',
    status: 202,
    async handle(call) {
      const parse = await readBody(call.http.req.raw, call.config.limits)
      const id = await useCases.submitRollout(call, { parse, idempotencyKey: call.idempotencyKey })
      call.http.header('location', `/v1/rollouts/${id}`)
      return whenReady(call, id)
    },
  }),
  get('/v1/rollouts', {
    useCase: useCases.listRollouts,
    summary: 'Lists rollouts, newest first and without their plans',
    query: rolloutQuery,
    response: pageOf(rolloutSchema),
  }),
  get('/v1/rollouts/:id', {
    ...ANSWER,
    useCase: useCases.getRollout,
    summary: "Gives a rollout's record",
    handle: (call) => whenReady(call),
  }),
  post('/v1/rollouts/:id/approve', {
    ...ANSWER,
    useCase: useCases.approveRollout,
    summary: "Approves someone else's rollout, if its plan has the given digest",
    body: approval,
    handle: (call, { plan, reason }) =>
      useCases.approveRollout(call, call.id, plan, reason).then(() => whenReady(call)),
  }),
  post('/v1/rollouts/:id/reject', {
    useCase: useCases.rejectRollout,
    summary: 'Rejects a rollout that awaits approval',
    response: rolloutSchema,
    body: rejection,
    bodyIs: 'optional',
    handle: (call, { plan, reason }) => useCases.rejectRollout(call, call.id, plan, reason).then(() => whenReady(call)),
  }),
  post('/v1/rollouts/:id/cancel', {
    ...ANSWER,
    useCase: useCases.cancelRollout,
    summary: "Cancels a rollout. Someone else's needs the permission `cancel` on all its stacks",
    handle: (call) => useCases.cancelRollout(call, call.id).then(() => whenReady(call)),
  }),
  post('/v1/rollouts/:id/redeliver', {
    useCase: useCases.redeliverRollout,
    summary: "Sends a rollout's callback again. Someone else's needs the permission `redeliver` on all its stacks",
    body: redelivery,
    bodyIs: 'optional',
    response: rolloutSchema,
  }),
]
