import { z } from 'zod'
import { defineReplies, having, listOf, mapOf, noBody, unsigned } from '../provider/replies.ts'

const [text, number, flag] = [z.string(), z.number(), z.boolean()]
const indexed = { CreateIndex: number, ModifyIndex: number }
const done = z.literal(true)

const key = having(['Key'], { ...indexed, Value: text.nullable(), Flags: number.or(text).or(text) })

const node = having(['ID', 'Node', 'Address'], { ...indexed, Meta: mapOf(text) })
const service = having(['ID', 'Service', 'Address'], { ...indexed, Tags: listOf(text), Meta: mapOf(text) })
const check = having(['CheckID', 'ServiceID', 'Name', 'Status'])

const links = listOf(having(['ID', 'Name'])).optional()
const policyStub = having(['ID', 'Name', 'Description'])
const policy = policyStub.extend({ Rules: text })
const role = having(['ID', 'Name', 'Description'], { Policies: links })
const tokenStub = having(['AccessorID', 'Description'], { Local: flag, Policies: links, Roles: links })
const token = tokenStub.extend({ SecretID: text })

const query = having(['ID', 'Name'], { Service: having(['Service']) })

export const consulReplies = defineReplies({
  'GET /v1/status/leader': text,
  'GET /v1/namespaces': unsigned(listOf(having(['Name']))),
  'GET /v1/partitions': unsigned(listOf(having(['Name']))),
  'GET /v1/operator/autopilot/health': z.object({ Healthy: flag, Servers: listOf(having(['ID', 'Name'])) }),
  // The servers that are asked are members themselves.
  'GET /v1/operator/area/*/members': z.array(having(['ID', 'Name'])).min(1),
  'POST /v1/internal/acl/authorize': z.array(having(['Resource'], { Allow: flag })).min(1),

  // Where there is no key, Consul answers 404.
  'GET /v1/kv/**?keys': listOf(text),
  'GET /v1/kv/**': z.array(key).min(1),
  'PUT /v1/kv/**': flag,
  'PUT /v1/txn': z.object({ Results: listOf(z.object({ KV: key })), Errors: z.array(z.never()).nullish() }),

  'GET /v1/catalog/datacenters': z.array(text).min(1),
  'GET /v1/catalog/nodes': listOf(node),
  'GET /v1/catalog/node-services/*': z.object({ Node: node.nullable(), Services: listOf(service) }).nullable(),
  'GET /v1/catalog/services': z.record(text, listOf(text)),
  'GET /v1/catalog/service/*': listOf(having(['Node', 'Address', 'ServiceID', 'ServiceName'], { ServicePort: number })),
  'PUT /v1/catalog/register': done,
  'PUT /v1/catalog/deregister': done,
  'GET /v1/health/node/*': z.array(check),
  'GET /v1/health/service/*': listOf(z.object({ Node: node, Service: service, Checks: z.array(check) })),

  'GET /v1/acl/policies': listOf(policyStub),
  'GET /v1/acl/policy/*': policy,
  'PUT /v1/acl/policy**': policy,
  'GET /v1/acl/roles': listOf(role),
  'GET /v1/acl/role/*': role,
  'PUT /v1/acl/role**': role,
  'GET /v1/acl/tokens': listOf(tokenStub),
  'GET /v1/acl/token/self': unsigned(having(['AccessorID']).nullable()),
  'GET /v1/acl/token/*': token,
  'PUT /v1/acl/token**': token,
  'DELETE /v1/acl/*/*': done,

  'GET /v1/query': listOf(query),
  'GET /v1/query/*': z.array(query).length(1),
  'POST /v1/query': having(['ID']),
  'PUT /v1/query/*': unsigned(noBody),
  'DELETE /v1/query/*': unsigned(noBody),
})
