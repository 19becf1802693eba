import { z } from 'zod'
import { auditSchema } from '../../../core/model/record.ts'
import { auditQuery, deliveryQuery } from '../../../services/audit.ts'
import * as useCases from '../../../services/use-cases.ts'
import { receiptSchema } from '../../../store/outbox/receipts.ts'
import { get, pageOf } from '../route.ts'

const format = z
  .enum(['json', 'jsonl'])
  .default('json')
  .describe('`jsonl` gives one entry a line, and the next page in `Link`')

export const auditRoutes = [
  get('/v1/audit', {
    useCase: useCases.listAudit,
    summary: 'Lists who did what, newest first',
    query: auditQuery.extend({ format }),
    response: pageOf(auditSchema),
    async handle(call, query) {
      const { http } = call
      const page = await useCases.listAudit(call, query)
      if (query.format === 'json') return page
      if (page.next)
        http.header('link', `</v1/audit?${new URLSearchParams({ ...http.req.query(), after: page.next })}>; rel="next"`)
      return http.body(page.items.map((entry) => `${JSON.stringify(entry)}\n`).join(''), 200, {
        'content-type': 'application/jsonl',
      })
    },
  }),
  get('/v1/hooks/deliveries', {
    useCase: useCases.listHookDeliveries,
    summary: 'Lists what became of the latest deliveries to the hooks, newest first',
    query: deliveryQuery,
    response: pageOf(receiptSchema),
  }),
]
