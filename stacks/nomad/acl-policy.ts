import { z } from 'zod'
import { route } from '../provider/api.ts'
import { claimsById } from '../provider/claim.ts'
import { text } from '../provider/fields.ts'
import { byName, defineResource } from '../provider/resource.ts'
import { nomadName } from './name.ts'
import { storedAt } from './stored.ts'

interface NomadPolicy {
  Name: string
  Description: string
  Rules: string
  JobACL?: { Namespace: string; JobID: string; Group: string; Task: string } | null
  CreateIndex?: number
}

const claimFor = claimsById('acl-policy', (name) => `the Nomad ACL policy "${name}"`)

export const aclPolicy = defineResource({
  type: 'nomad:index/aclPolicy:AclPolicy',
  description: 'An ACL policy. Import ID: its name.',
  inputs: z.strictObject({
    name: nomadName,
    description: text,
    rulesHcl: z.string().meta({ hcl: true, compare: 'hcl' }),
    jobAcl: z
      .strictObject({
        namespace: z.string().min(1, 'cannot be empty').default('default'),
        jobId: text,
        group: text,
        task: text,
      })
      .optional()
      .meta({ countsWhenEmpty: true })
      .describe('Grants the policy to these workloads'),
  }),
  identity: byName,
  ...storedAt('/v1/acl/policy', claimFor, (live: NomadPolicy) => {
    const { Namespace: namespace, JobID: jobId = '', Group: group = '', Task: task = '' } = live.JobACL ?? {}
    const jobAcl = namespace ? { namespace, jobId, group, task } : undefined
    return { name: live.Name, description: live.Description, rulesHcl: live.Rules, jobAcl }
  }),

  async write({ desired: { id, inputs } }, { api }) {
    const { description, rulesHcl, jobAcl: to } = inputs
    await api.upsert(route`/v1/acl/policy/${id}`, {
      Name: id,
      Description: description,
      Rules: rulesHcl,
      JobACL: to && { Namespace: to.namespace, JobID: to.jobId, Group: to.group, Task: to.task },
    } satisfies NomadPolicy)
  },
})
