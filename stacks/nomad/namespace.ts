import { z } from 'zod'
import { shapeOf } from '../../core/input/shape.ts'
import { route } from '../provider/api.ts'
import { claimsById } from '../provider/claim.ts'
import { compare } from '../provider/compare.ts'
import { text, textMap, textSet } from '../provider/fields.ts'
import { byName, defineResource } from '../provider/resource.ts'
import { fromWire, toWire, type WireNames } from '../provider/wire.ts'
import { deleteOnceJobsStop } from './emptying.ts'
import { nomadName } from './name.ts'
import { storedAt } from './stored.ts'

interface Access {
  Default?: string
  Allowed?: string[] | null
  Denied?: string[] | null
}

export interface NomadNamespace {
  Name: string
  Description: string
  Quota?: string
  Meta?: Record<string, string> | null
  Capabilities?: Partial<Record<`${'En' | 'Dis'}abled${'TaskDrivers' | 'NetworkModes'}`, string[] | null>> | null
  NodePoolConfiguration?: Access | null
  VaultConfiguration?: Access | null
  ConsulConfiguration?: Access | null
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

type AccessInputs = z.output<typeof access>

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

const NAMESPACE: WireNames = {
  name: 'Name',
  description: 'Description',
  quota: 'Quota',
  meta: 'Meta',
  capabilities: [
    'Capabilities',
    {
      enabledTaskDrivers: 'EnabledTaskDrivers',
      disabledTaskDrivers: 'DisabledTaskDrivers',
      enabledNetworkModes: 'EnabledNetworkModes',
      disabledNetworkModes: 'DisabledNetworkModes',
    },
  ],
}

const claimFor = claimsById('namespace', (name) => `the Nomad namespace "${name}"`)

export const namespace = defineResource({
  type: 'nomad:index/namespace:Namespace',
  description: 'A namespace. Import ID: its name.',
  inputs,
  identity: byName,
  ...storedAt('/v1/namespace', claimFor, (live: NomadNamespace, declared: Inputs) => ({
    ...fromWire<Inputs>(NAMESPACE, shapeOf(inputs), live),
    nodePoolConfig: fromAccess(live.NodePoolConfiguration, declared.nodePoolConfig),
    vaultConfig: fromAccess(live.VaultConfiguration, declared.vaultConfig),
    consulConfig: fromAccess(live.ConsulConfiguration, declared.consulConfig),
  })),

  async write({ desired: { id, inputs: wanted } }, { api }) {
    await api.upsert(route`/v1/namespace/${id}`, {
      ...(toWire(NAMESPACE, shapeOf(inputs), wanted) as object),
      NodePoolConfiguration: toAccess(wanted.nodePoolConfig),
      VaultConfiguration: toAccess(wanted.vaultConfig),
      ConsulConfiguration: toAccess(wanted.consulConfig),
    })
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
    const dropQuota = async (): Promise<unknown> => raw.Quota && api.upsert(path, { ...raw, Quota: '' })
    await deleteOnceJobsStop(claimFor(id), path, () => api.list('/v1/jobs', { namespace: id }), context, dropQuota)
  },
})

/** Nomad Enterprise fills these in by itself, which is no drift. */
function fromAccess(live: Access | null | undefined, declared: AccessInputs): AccessInputs {
  if (!live || (!declared && live.Default === 'default' && !live.Allowed && !live.Denied)) return undefined
  return { default: live.Default ?? 'default', alloweds: live.Allowed ?? undefined, denieds: live.Denied ?? undefined }
}

function toAccess(declared: AccessInputs): Access | undefined {
  return declared && { Default: declared.default, Allowed: declared.alloweds, Denied: declared.denieds }
}
