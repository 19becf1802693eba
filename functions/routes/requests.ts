import { z } from 'zod'
import { StackhandError } from '../../core/errors.ts'
import { demand } from '../../core/identity.ts'
import { eventSchema, recordSchema, STATUSES } from '../../core/record.ts'
import { ACTIONS, requestSchema } from '../../core/request.ts'
import { wrongStatus } from '../../core/store/lifecycle.ts'
import { readBody } from '../body.ts'
import { submit } from '../intake.ts'
import { recordWhenReady, streamProgress } from '../progress.ts'
import { checked, defineRoute, pageOf, pageQuery } from '../route.ts'

const PREFER = {
  Prefer: '`wait=N` holds the answer for up to N seconds, until the request is final or awaits approval',
}
const approval = z.strictObject({ plan: z.string().describe("The digest in the record's `plan`") })

export const requestRoutes = [
  defineRoute({
    method: 'post',
    path: '/v1/requests',
    operation: 'submitRequest',
    summary: "Queues a request. It also needs its action's permission",
    permission: 'read',
    headers: { ...PREFER, 'Idempotency-Key': 'A retry with the same key and body gets the same record' },
    body: requestSchema,
    status: 202,
    response: recordSchema,
    async handle({ http, config, store, principal }) {
      const idempotencyKey = http.req.header('idempotency-key') || undefined
      const parse = await readBody(http.req.raw, config.limits)
      const id = await submit(config, store, { parse, principal, channel: 'api', idempotencyKey })
      http.header('location', `/v1/requests/${id}`)
      return recordWhenReady(http, store, id)
    },
  }),
  defineRoute({
    method: 'get',
    path: '/v1/requests',
    operation: 'listRequests',
    summary: 'Lists requests, newest first',
    permission: 'read',
    query: z.strictObject({
      stack: z.string().optional(),
      status: z.enum(STATUSES).optional(),
      action: z.enum(ACTIONS).optional(),
      requester: z.string().optional(),
      ...pageQuery,
    }),
    response: pageOf(recordSchema),
    handle: ({ store, query }) => store.requests.list(query),
  }),
  defineRoute({
    method: 'get',
    path: '/v1/requests/:id',
    operation: 'getRequest',
    summary: "Gives a request's record",
    permission: 'read',
    headers: PREFER,
    response: recordSchema,
    handle: ({ http, store, param }) => recordWhenReady(http, store, param('id')),
  }),
  defineRoute({
    method: 'get',
    path: '/v1/requests/:id/events',
    operation: 'followRequest',
    summary: 'Streams progress as server-sent events, ending with the final record',
    permission: 'read',
    query: z.strictObject({ after: z.string().optional().describe('Stands in for Last-Event-ID') }),
    headers: { 'Last-Event-ID': 'Resumes after this event' },
    response: eventSchema,
    streams: true,
    handle: ({ http, store, param, query }) => streamProgress(http, store, param('id'), query.after),
  }),
  defineRoute({
    method: 'post',
    path: '/v1/requests/:id/approve',
    operation: 'approveRequest',
    summary: "Approves exactly this plan of someone else's request",
    permission: 'approve',
    body: approval,
    headers: PREFER,
    response: recordSchema,
    async handle({ http, config, store, principal, param }) {
      const parse = await readBody(http.req.raw, config.limits)
      const { plan } = checked(approval, parse().value)
      const record = await store.requests.get(param('id'))
      if (record.requester === principal.name)
        throw new StackhandError('forbidden', 'nobody approves their own request')
      if (record.status !== 'awaiting_approval') throw wrongStatus(record.status, 'approved')
      if (plan !== record.plan) throw new StackhandError('stale_plan', "this is not the request's plan; read it again")
      await store.lifecycle.approve(record, principal.name, config.limits)
      return recordWhenReady(http, store, record.id)
    },
  }),
  defineRoute({
    method: 'post',
    path: '/v1/requests/:id/reject',
    operation: 'rejectRequest',
    summary: 'Rejects a request that awaits approval',
    permission: 'approve',
    response: recordSchema,
    async handle({ store, principal, param }) {
      await store.lifecycle.reject(param('id'), principal.name)
      return store.requests.get(param('id'))
    },
  }),
  defineRoute({
    method: 'post',
    path: '/v1/requests/:id/cancel',
    operation: 'cancelRequest',
    summary: "Cancels a request. Someone else's needs the permission `cancel`",
    permission: 'read',
    headers: PREFER,
    response: recordSchema,
    async handle({ http, store, principal, param }) {
      const record = await store.requests.get(param('id'))
      if (record.requester !== principal.name) demand(principal, 'cancel')
      await store.lifecycle.cancel(record, principal.name)
      return recordWhenReady(http, store, record.id)
    },
  }),
  defineRoute({
    method: 'post',
    path: '/v1/requests/:id/redeliver',
    operation: 'redeliverCallback',
    summary: "Sends a request's latest callback again, with the same webhook-id",
    permission: 'redeliver',
    response: recordSchema,
    async handle({ store, principal, param }) {
      const { id, stack, callback } = await store.requests.get(param('id'))
      const latest = callback?.deliveries.at(-1)
      if (!latest)
        throw new StackhandError('wrong_status', callback ? 'no callback is due yet' : 'the request has no callback')
      await store.audit.add({ event: 'callback.redelivered', by: principal.name, stack, request: id })
      await store.deliveries.sendAgain(latest.id)
      return store.requests.get(id)
    },
  }),
]
