import { z } from 'zod'
import { route } from '../provider/api.ts'
import { claimsById } from '../provider/claim.ts'
import { text } from '../provider/fields.ts'
import { byName, defineResource } from '../provider/resource.ts'
import { nomadName } from './name.ts'
import { storedAt, wireFormat } from './stored.ts'

const inputs = z.strictObject({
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
})

const wire = wireFormat(inputs, { rulesHcl: 'Rules', jobAcl: 'JobACL', jobId: 'JobID' })
const claimFor = claimsById('acl-policy', (name) => `the Nomad ACL policy "${name}"`)

export const aclPolicy = defineResource({
  type: 'nomad:index/aclPolicy:AclPolicy',
  description: 'An ACL policy. Import ID: its name.',
  inputs,
  identity: byName,
  ...storedAt('/v1/acl/policy', claimFor, (live): z.output<typeof inputs> => {
    const { jobAcl, ...policy } = wire.decode(live)
    return { ...policy, jobAcl: jobAcl?.namespace ? jobAcl : undefined }
  }),

  async write({ desired }, { api }) {
    await api.upsert(route`/v1/acl/policy/${desired.id}`, wire.encode(desired.inputs))
  },
})
