import { z } from 'zod'
import { auditSchema } from '../../core/record.ts'
import { defineRoute, pageOf, pageQuery } from '../route.ts'

export const auditRoute = defineRoute({
  method: 'get',
  path: '/v1/audit',
  operation: 'listAudit',
  summary: 'Lists who did what, newest first',
  permission: 'audit',
  query: z.strictObject(pageQuery),
  response: pageOf(auditSchema),
  handle: ({ store, query }) => store.audit.list(query.limit, query.after),
})
