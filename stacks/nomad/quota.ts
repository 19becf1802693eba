import { z } from 'zod'
import { StackhandError } from '../../core/util/errors.ts'
import { isRefusal, route } from '../provider/api.ts'
import { claimsById } from '../provider/claim.ts'
import { listBy, someBy, text } from '../provider/fields.ts'
import { byName, defineResource } from '../provider/resource.ts'
import { nomadName } from './name.ts'
import { storedAt, wireFormat } from './stored.ts'

const limit = z.int().default(0)

const amounts = {
  cpu: limit,
  cores: limit,
  memoryMb: limit,
  memoryMaxMb: limit,
  devices: listBy('name', z.strictObject({ name: z.string().min(1), count: limit })),
  storage: z.strictObject({ variablesMb: limit, hostVolumesMb: limit }).prefault({}),
}

const inputs = z.strictObject({
  name: nomadName,
  description: text,
  limits: someBy(
    'region',
    z.strictObject({
      region: z.string().min(1),
      regionLimit: z
        .strictObject({
          ...amounts,
          nodePools: listBy('nodePool', z.strictObject({ nodePool: z.string().min(1), ...amounts })),
        })
        .describe('0 is no limit, and a negative number forbids all use'),
    }),
  ),
})

const wire = wireFormat(inputs, {
  cpu: 'CPU',
  memoryMb: 'MemoryMB',
  memoryMaxMb: 'MemoryMaxMB',
  variablesMb: 'VariablesMB',
  hostVolumesMb: 'HostVolumesMB',
})

const claimFor = claimsById('quota', (name) => `the Nomad quota "${name}"`)

export const quota = defineResource({
  type: 'nomad:index/quoteSpecification:QuoteSpecification',
  aliases: ['nomad:index/quotaSpecification:QuotaSpecification'],
  description: 'A quota, on Nomad Enterprise; also spelled `nomad:QuotaSpecification`. Import ID: its name.',
  inputs,
  identity: byName,
  ...storedAt('/v1/quota', claimFor, wire.decode, /^quota.* not found/i),

  async write({ desired }, { api }) {
    await api.upsert('/v1/quota', wire.encode(desired.inputs))
  },

  async remove({ instance: { id } }, { api }) {
    await api.delete(route`/v1/quota/${id}`).catch((error) => {
      if (!isRefusal(error, /referenced by/)) throw error
      throw new StackhandError('in_use', `${error.body.trim()}; take it off them first, or release the quota`)
    })
  },
})
