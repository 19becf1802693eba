import { z } from 'zod'
import { defineReplies, having, listOf, mapOf, noBody, unsigned } from '../provider/replies.ts'

const [text, number, flag] = [z.string(), z.number(), z.boolean()]
const indexed = { CreateIndex: number, ModifyIndex: number }

const namespace = having(['Name', 'Description'], { ...indexed, Meta: mapOf(text).optional() })
const pool = having(['Name', 'Description'], { ...indexed, Meta: mapOf(text) })
const variableStub = having(['Namespace', 'Path'], indexed)
const node = having(['ID', 'Datacenter', 'Status'])

const policyStub = having(['Name', 'Description'], indexed)
const role = having(['ID', 'Name', 'Description'], { Policies: listOf(having(['Name'])) })
const tokenStub = having(['AccessorID', 'Name', 'Type', 'CreateTime'], { Policies: listOf(text), Global: flag })
const token = tokenStub.extend({ SecretID: text })
const methodStub = having(['Name', 'Type'], indexed)
const ruleStub = having(['ID', 'AuthMethod', 'Description'])
const rule = ruleStub.extend({ BindType: text, BindName: text, Selector: text })

const jobStub = having(['ID', 'Type', 'Status'], { Stop: flag, JobModifyIndex: number })
const job = jobStub.extend({
  ...indexed,
  Namespace: text,
  Version: number,
  TaskGroups: listOf(having(['Name'], { Count: number, Tasks: listOf(having(['Name'])) })),
})
const allocation = having(['ID', 'JobID', 'TaskGroup', 'DesiredStatus', 'ClientStatus'], {
  ...indexed,
  JobVersion: number,
})
const evaluation = having(['ID', 'JobID', 'Status'], indexed)
const deployment = having(['ID', 'JobID', 'Status', 'StatusDescription'], {
  JobVersion: number,
  JobCreateIndex: number,
  TaskGroups: mapOf(
    z.object({ DesiredTotal: number, DesiredCanaries: number, PlacedAllocs: number, HealthyAllocs: number }),
  ),
})
const evaluated = having(['EvalID'])
const scalingPolicy = having(['ID', 'Type'], { Enabled: flag, Target: mapOf(text) })

const health = { ControllersHealthy: number, ControllersExpected: number, NodesHealthy: number, NodesExpected: number }
const plugin = having(['ID', 'Provider'], health)
const volume = having(['ID', 'Namespace', 'Name', 'ExternalID', 'PluginID'], { ...indexed, ...health })
const volumesWritten = z.object({ Volumes: listOf(having(['ID'])) })

const heartbeat = z.strictObject({})

export const nomadReplies = defineReplies({
  'GET /v1/status/leader': text,
  'GET /v1/regions': z.array(text).min(1),
  'GET /v1/nodes': listOf(node),
  'GET /v1/event/stream': unsigned(
    heartbeat.or(z.object({ Index: number, Events: z.array(having(['Topic', 'Key'])) })),
  ),
  'GET /v1/operator/scheduler/configuration': z.object({
    SchedulerConfig: z.object({ PreemptionConfig: z.object({}), ModifyIndex: number }),
  }),
  'PUT /v1/operator/scheduler/configuration': z.object({ Updated: flag }),

  'GET /v1/namespaces': listOf(namespace),
  'GET /v1/namespace/*': namespace,
  'PUT /v1/namespace/*': noBody,
  'DELETE /v1/namespace/*': noBody,

  'GET /v1/node/pools': listOf(pool),
  'GET /v1/node/pool/*': pool,
  'GET /v1/node/pool/*/jobs': listOf(jobStub),
  'PUT /v1/node/pool/*': noBody,
  'DELETE /v1/node/pool/*': noBody,
  'GET /v1/node/*': node,

  'GET /v1/vars': listOf(variableStub),
  // A variable that only holds a lock has no items.
  'GET /v1/var/**': variableStub.extend({ Items: mapOf(text).optional() }),
  'PUT /v1/var/**': variableStub,
  'DELETE /v1/var/**': noBody,

  'GET /v1/acl/policies': listOf(policyStub),
  'GET /v1/acl/policy/*': policyStub.extend({ Rules: text }),
  'PUT /v1/acl/policy/*': noBody,
  'GET /v1/acl/roles': listOf(role),
  'GET /v1/acl/role/**': role,
  'PUT /v1/acl/role**': role,
  'GET /v1/acl/tokens': listOf(tokenStub),
  'GET /v1/acl/token/self': unsigned(having(['AccessorID', 'Type']).nullable()),
  'GET /v1/acl/token/*': token,
  'PUT /v1/acl/token**': token,
  'GET /v1/acl/auth-methods': listOf(methodStub),
  'GET /v1/acl/auth-method/*': methodStub.extend({ TokenLocality: text, Config: z.object({}).nullable() }),
  'PUT /v1/acl/auth-method**': methodStub,
  'GET /v1/acl/binding-rules': listOf(ruleStub),
  'GET /v1/acl/binding-rule/*': rule,
  'PUT /v1/acl/binding-rule**': rule,
  'DELETE /v1/acl/*/*': noBody,

  'GET /v1/jobs': listOf(jobStub),
  'PUT /v1/jobs': evaluated.extend({ JobModifyIndex: number }),
  'PUT /v1/jobs/parse': having(['ID'], { TaskGroups: listOf(z.object({})) }),
  'GET /v1/job/*': job,
  'DELETE /v1/job/*': evaluated,
  'PUT /v1/job/*/plan': z.object({ JobModifyIndex: number, Diff: having(['Type']).nullable() }),
  'PUT /v1/job/*/evaluate': evaluated,
  'PUT /v1/job/*/dispatch': having(['DispatchedJobID']),
  'PUT /v1/client/allocation/*/restart': unsigned(z.object({})),
  'GET /v1/client/allocation/*/checks': unsigned(mapOf(having(['Mode', 'Status'], { Timestamp: number }))),
  'GET /v1/job/*/submission': having(['Source', 'Format']),
  'GET /v1/job/*/summary': having(['JobID'], { Children: z.object({ Pending: number, Running: number }).nullable() }),
  'GET /v1/job/*/allocations': listOf(allocation),
  'GET /v1/job/*/evaluations': listOf(evaluation),
  'GET /v1/job/*/deployments': listOf(deployment),
  'GET /v1/evaluation/*': evaluation,
  'GET /v1/deployments': listOf(deployment),
  'GET /v1/deployment/*': deployment,
  'GET /v1/deployment/allocations/*': listOf(allocation),
  'PUT /v1/deployment/promote/*': evaluated,
  'PUT /v1/deployment/fail/*': evaluated,
  'GET /v1/allocations': listOf(allocation),
  'GET /v1/scaling/policies': listOf(scalingPolicy),
  'GET /v1/scaling/policy/*': scalingPolicy.extend({ Min: number, Max: number }),

  'GET /v1/plugins': listOf(plugin),
  'GET /v1/plugin/csi/*': plugin,
  'GET /v1/volumes': listOf(volume),
  'GET /v1/volume/csi/*': volume,
  // Older versions answer a registration with no body.
  'PUT /v1/volume/csi/*': volumesWritten.optional(),
  'PUT /v1/volume/csi/*/create': volumesWritten,
  'DELETE /v1/volume/csi/**': noBody,

  // Which headers Nomad Enterprise sets on these is not published.
  'GET /v1/quota/*': having(['Name'], { CreateIndex: number, Limits: listOf(having(['Region'])) }),
  'PUT /v1/quota': unsigned(noBody),
  'DELETE /v1/quota/*': unsigned(noBody),
  'GET /v1/sentinel/policy/*': having(['Name', 'Scope', 'EnforcementLevel', 'Policy'], { CreateIndex: number }),
  'PUT /v1/sentinel/policy/*': unsigned(noBody),
  'DELETE /v1/sentinel/policy/*': unsigned(noBody),
})
