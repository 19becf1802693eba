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
  scope: z.enum(['submit-job', 'submit-host-volume', 'submit-csi-volume']),
  enforcementLevel: z.enum(['advisory', 'soft-mandatory', 'hard-mandatory']),
  policy: z.string().min(1).meta({ compare: 'trimmed', code: true }),
})

const wire = wireFormat(inputs)
const claimFor = claimsById('sentinel-policy', (name) => `the Nomad Sentinel policy "${name}"`)

export const sentinelPolicy = defineResource({
  type: 'nomad:index/sentinelPolicy:SentinelPolicy',
  description: 'A Sentinel policy, on Nomad Enterprise. Import ID: its name.',
  inputs,
  identity: byName,
  ...storedAt('/v1/sentinel/policy', claimFor, wire.decode, /policy not found/i),

  async write({ desired }, { api }) {
    await api.upsert(route`/v1/sentinel/policy/${desired.id}`, wire.encode(desired.inputs))
  },
})
