import { z } from 'zod'
import { shapeOf } from '../../core/input/shape.ts'
import { route } from '../provider/api.ts'
import { claimsById } from '../provider/claim.ts'
import { compare } from '../provider/compare.ts'
import { text, textMap, textSet } from '../provider/fields.ts'
import { byName, defineResource } from '../provider/resource.ts'
import { deleteOnceJobsStop } from './emptying.ts'
import type { Allocation } from './job/allocations.ts'
import type { NomadJob } from './job/model.ts'
import { nomadName } from './name.ts'
import { storedAt, wireFormat } from './stored.ts'

export interface NomadNamespace {
  Name: string
  Description: string
  Quota?: string
  Meta?: Record<string, string> | null
  Capabilities?: Partial<Record<`${'En' | 'Dis'}abled${'TaskDrivers' | 'NetworkModes'}`, string[] | null>> | null
  CreateIndex?: number
}

const access = z
  .strictObject({
    default: z.string().default('default'),
    alloweds: z
      .array(z.string())
      .optional()
      .meta({ compare: 'set', countsWhenEmpty: true })
      .describe('Left out, all are allowed; empty, only the default is'),
    denieds: z.array(z.string()).optional().meta({ compare: 'set' }),
  })
  .optional()
  .describe('Nomad Enterprise only')

const inputs = z.strictObject({
  name: nomadName,
  description: text,
  quota: text.describe('Nomad Enterprise only'),
  meta: textMap,
  capabilities: z
    .strictObject({
      enabledTaskDrivers: textSet,
      disabledTaskDrivers: textSet,
      enabledNetworkModes: textSet,
      disabledNetworkModes: textSet,
    })
    .prefault({}),
  nodePoolConfig: access,
  vaultConfig: access,
  consulConfig: access,
})

type Inputs = z.output<typeof inputs>

const wire = wireFormat(inputs, {
  nodePoolConfig: 'NodePoolConfiguration',
  vaultConfig: 'VaultConfiguration',
  consulConfig: 'ConsulConfiguration',
  alloweds: 'Allowed',
  denieds: 'Denied',
})

const claimFor = claimsById('namespace', (name) => `the Nomad namespace "${name}"`)

export const namespace = defineResource({
  type: 'nomad:index/namespace:Namespace',
  description: 'A namespace. Import ID: its name.',
  inputs,
  identity: byName,
  ...storedAt('/v1/namespace', claimFor, (live: NomadNamespace, declared: Inputs) => {
    const found = wire.decode(live)
    for (const block of ['nodePoolConfig', 'vaultConfig', 'consulConfig'] as const) {
      if (!declared[block] && isFilledIn(found[block])) found[block] = undefined
    }
    return found
  }),

  async write({ desired }, { api }) {
    await api.upsert(route`/v1/namespace/${desired.id}`, wire.encode(desired.inputs))
  },

  async remove({ instance: { id }, live: { raw, inputs: now } }, context) {
    const { api } = context
    if (id === 'default') {
      // Nomad never deletes this one, so it goes back to how it began.
      const description = 'Default shared namespace'
      if (compare(shapeOf(inputs), now, { name: id, description }).length > 0)
        await api.upsert('/v1/namespace/default', { Name: id, Description: description })
      return
    }
    const path = route`/v1/namespace/${id}`
    // Nomad does not delete a namespace that has a quota.
    const prepare = async (): Promise<unknown> => raw.Quota && api.upsert(path, { ...raw, Quota: '' })
    const isDraining = async (): Promise<boolean> => {
      const allocations = await api.list<Allocation>('/v1/allocations', { namespace: id, task_states: false })
      return allocations.some(({ ClientStatus }) => ['pending', 'running'].includes(ClientStatus))
    }
    const listJobs = () => api.list<NomadJob>('/v1/jobs', { namespace: id })
    await deleteOnceJobsStop(claimFor(id), path, listJobs, context, { isDraining, prepare })
  },

  lifecycle: { removalWaits: true },
})

/** Nomad Enterprise fills these in by itself, which is no drift. */
function isFilledIn(live: z.output<typeof access>): boolean {
  return live?.default === 'default' && !live.alloweds && !live.denieds
}
