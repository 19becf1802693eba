import { z } from 'zod'
import { duration, parseDuration } from '../../core/util/duration.ts'
import { route } from '../provider/api.ts'
import { claimsById } from '../provider/claim.ts'
import { text, textMap } from '../provider/fields.ts'
import { byName, defineResource } from '../provider/resource.ts'
import { goDuration } from '../provider/wire.ts'
import { deleteOnceJobsStop } from './emptying.ts'
import { storedAt } from './stored.ts'

interface NomadPool {
  Name: string
  Description: string
  Meta: Record<string, string> | null
  /** In nanoseconds, from Nomad 1.11 on. */
  NodeIdentityTTL?: number
  SchedulerConfiguration: {
    SchedulerAlgorithm?: '' | 'binpack' | 'spread'
    MemoryOversubscriptionEnabled?: boolean | null
  } | null
  CreateIndex: number
}

const USUAL_TTL = '24h'
/** Nomad lets nobody change or delete these. */
const BUILT_IN = ['all', 'default']

const claimFor = claimsById('node-pool', (name) => `the Nomad node pool "${name}"`)

export const nodePool = defineResource({
  type: 'nomad:index/nodePool:NodePool',
  description: 'A node pool. Import ID: its name.',
  inputs: z.strictObject({
    name: z
      .string()
      .regex(/^[\w-]{1,128}$/, "must be up to 128 letters, digits, '_' or '-'")
      .refine((name) => !BUILT_IN.includes(name), 'is a built-in pool, which Nomad lets nobody change')
      .optional()
      .meta({ naming: true, replaces: true, sticky: true }),
    description: text,
    meta: textMap,
    nodeIdentityTtl: duration
      .refine((ttl) => parseDuration(ttl) !== 0, `cannot be zero, which Nomad would turn into ${USUAL_TTL}`)
      .default(USUAL_TTL),
    schedulerConfig: z
      .strictObject({
        schedulerAlgorithm: z.enum(['binpack', 'spread']).optional(),
        memoryOversubscription: z.enum(['enabled', 'disabled']).optional(),
      })
      .default({})
      .describe("Nomad Enterprise only. What is left out follows the cluster's setting"),
  }),
  identity: byName,
  ...storedAt('/v1/node/pool', claimFor, (live: NomadPool) => {
    const { SchedulerAlgorithm, MemoryOversubscriptionEnabled: over } = live.SchedulerConfiguration ?? {}
    return {
      name: live.Name,
      description: live.Description,
      meta: live.Meta ?? {},
      nodeIdentityTtl: live.NodeIdentityTTL ? `${live.NodeIdentityTTL / 1e9}s` : USUAL_TTL,
      schedulerConfig: {
        schedulerAlgorithm: SchedulerAlgorithm || undefined,
        memoryOversubscription:
          typeof over === 'boolean' ? (over ? ('enabled' as const) : ('disabled' as const)) : undefined,
      },
    }
  }),

  async write({ desired: { id, inputs } }, { api }) {
    const { schedulerAlgorithm, memoryOversubscription: over } = inputs.schedulerConfig
    await api.upsert(route`/v1/node/pool/${id}`, {
      Name: id,
      Description: inputs.description,
      Meta: inputs.meta,
      NodeIdentityTTL: goDuration(inputs.nodeIdentityTtl),
      // The community edition refuses even an empty one.
      SchedulerConfiguration: (schedulerAlgorithm ?? over) && {
        SchedulerAlgorithm: schedulerAlgorithm,
        MemoryOversubscriptionEnabled: over && over === 'enabled',
      },
    })
  },

  async remove({ instance: { id } }, context) {
    if (BUILT_IN.includes(id)) return
    const path = route`/v1/node/pool/${id}`
    await deleteOnceJobsStop(claimFor(id), path, () => context.api.list(`${path}/jobs`, { namespace: '*' }), context)
  },

  lifecycle: { removalWaits: true },
})
