import { z } from 'zod'
import { eventSchema, recordSchema } from '../../../core/model/record.ts'
import { requestSchema } from '../../../core/model/request.ts'
import { choicesSchema } from '../../../services/requests/choices.ts'
import { approval, redelivery, rejection } from '../../../services/requests/decide.ts'
import { PAGE_BYTES, requestQuery } from '../../../services/requests/list.ts'
import { retrying } from '../../../services/retry.ts'
import * as useCases from '../../../services/use-cases.ts'
import { parseBody, readBytes } from '../../http/body.ts'
import { accepted, recordWhenReady, streamProgress } from '../progress.ts'
import { get, pageOf, post } from '../route.ts'

const PREFER = {
  Prefer: '`wait=N` holds the answer for up to N seconds, until the request is final or awaits approval',
}

/** How JSON and YAML mostly name the stack. */
const STACK_FIELD = /^(?:\{ *"| *"|)stack"?: *"?([\w.-]+)/m

export const requestRoutes = [
  post('/v1/requests', {
    useCase: useCases.submitRequest,
    summary: 'Queues a request. The caller needs the permission for its action',
    headers: { ...PREFER, 'Idempotency-Key': 'A retry with the same key and body gets the same record' },
    body: requestSchema,
    bodyIs: 'unread',
    countsFirst: true,
    status: 202,
    response: recordSchema,
    async handle(call) {
      const { http, config, idempotencyKey } = call
      const bytes = await readBytes(http.req.raw, config.limits).catch(async (error) => {
        // The use case will not get to look at the token.
        await call.reauthenticate?.()
        throw error
      })
      const parse = () => parseBody(bytes, config.limits)
      const likelyStack = STACK_FIELD.exec(bytes.toString('latin1', 0, 512))?.[1]
      return accepted(call, await useCases.submitRequest(call, { parse, likelyStack, idempotencyKey }))
    },
  }),
  get('/v1/requests', {
    useCase: useCases.listRequests,
    summary: 'Lists requests, newest first. A page of large plans is short',
    query: requestQuery,
    response: pageOf(recordSchema),
    handle: (call, query) => useCases.listRequests(call, query, PAGE_BYTES),
  }),
  get('/v1/requests/:id', {
    useCase: useCases.getRequest,
    summary: "Gives a request's record",
    headers: PREFER,
    response: recordSchema,
    handle: (call) => recordWhenReady(call),
  }),
  get('/v1/requests/:id/choices', {
    useCase: useCases.getChoices,
    summary: 'Says what the caller can do to a request now',
    response: choicesSchema,
  }),
  get('/v1/requests/:id/events', {
    useCase: useCases.followRequest,
    summary: 'Streams progress as server-sent events, ending with the final record',
    query: z.strictObject({ after: z.string().optional().describe('Stands in for Last-Event-ID') }),
    headers: { 'Last-Event-ID': 'Resumes after this event' },
    response: eventSchema,
    streams: true,
    handle: streamProgress,
  }),
  post('/v1/requests/:id/approve', {
    useCase: useCases.approveRequest,
    summary: "Approves someone else's request, if its plan has the given digest",
    body: approval,
    headers: PREFER,
    response: recordSchema,
    async handle(call, { plan, reason }) {
      await useCases.approveRequest(call, call.id, plan, reason)
      return recordWhenReady(call)
    },
  }),
  post('/v1/requests/:id/reject', {
    useCase: useCases.rejectRequest,
    summary: 'Rejects a request that awaits approval',
    body: rejection,
    bodyIs: 'optional',
    response: recordSchema,
    handle: (call, { plan, reason }) => useCases.rejectRequest(call, call.id, plan, reason),
  }),
  post('/v1/requests/:id/promote', {
    useCase: useCases.promoteCanaries,
    summary: "Promotes the canaries of a request that awaits promotion. Someone else's needs the permission `operate`",
    headers: PREFER,
    response: recordSchema,
    async handle(call) {
      await useCases.promoteCanaries(call, call.id)
      return recordWhenReady(call)
    },
  }),
  post('/v1/requests/:id/cancel', {
    useCase: useCases.cancelRequest,
    summary:
      "Cancels a request, and fails its deployments. Someone else's needs the permission `cancel`, or `operate` if it awaits promotion",
    headers: PREFER,
    response: recordSchema,
    async handle(call) {
      await useCases.cancelRequest(call, call.id)
      return recordWhenReady(call)
    },
  }),
  post('/v1/requests/:id/redeliver', {
    useCase: useCases.redeliver,
    summary: "Sends a callback again, with the same webhook-id. Someone else's needs the permission `redeliver`",
    body: redelivery,
    bodyIs: 'optional',
    response: recordSchema,
  }),
  post('/v1/requests/:id/retry', {
    useCase: useCases.retryRequest,
    summary:
      "Queues a change that did not succeed as a new request. Someone else's must have left its stack half-applied",
    headers: { ...PREFER, 'Idempotency-Key': 'As for a request' },
    body: retrying,
    bodyIs: 'optional',
    status: 202,
    response: recordSchema,
    handle: async (call, body) => accepted(call, await useCases.retryRequest(call, call.id, body, call.idempotencyKey)),
  }),
]
