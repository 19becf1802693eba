import { z } from 'zod'
import { changedMeanwhile, existing, type ReadApi } from '../provider/api.ts'
import { claimOn } from '../provider/claim.ts'
import { flag } from '../provider/fields.ts'
import { defineResource } from '../provider/resource.ts'
import { wireFormat } from './stored.ts'

export const schedulerFields = z.strictObject({
  schedulerAlgorithm: z.enum(['binpack', 'spread']).default('binpack'),
  memoryOversubscriptionEnabled: flag,
  preemptionConfig: z
    .strictObject({
      system_scheduler_enabled: z.boolean().default(true),
      sysbatch_scheduler_enabled: flag,
      batch_scheduler_enabled: flag,
      service_scheduler_enabled: flag,
    })
    .prefault({}),
})

type Inputs = z.output<typeof schedulerFields>
type NomadConfig = { ModifyIndex: number }

const wire = wireFormat(schedulerFields, {
  system_scheduler_enabled: 'SystemSchedulerEnabled',
  sysbatch_scheduler_enabled: 'SysBatchSchedulerEnabled',
  batch_scheduler_enabled: 'BatchSchedulerEnabled',
  service_scheduler_enabled: 'ServiceSchedulerEnabled',
})

const ID = 'scheduler'
const PATH = '/v1/operator/scheduler/configuration'

export const schedulerConfig = defineResource({
  type: 'nomad:index/schedulerConfig:SchedulerConfig',
  description: `The scheduler's settings in the target's region, which a destroy leaves as they are. It takes the permission to import. Import ID: \`${ID}\`.`,
  inputs: schedulerFields,
  identity: { kind: 'named', locate: async () => ({ id: ID }) },
  claims: () => [CLAIM],

  async read({ id }, { api }) {
    const { inputs, raw } = await readScheduler(api)
    return id === ID
      ? { inputs, outputs: {}, objects: [{ claim: CLAIM, mark: ID, importIds: [ID], isShared: true }], raw }
      : undefined
  },

  async write({ desired, found }, { api }) {
    const { raw } = existing(found, 'scheduler configuration')
    // Nomad takes the configuration whole, so what we do not manage is sent back as it is.
    const config = { ...raw, ...wire.encode(desired.inputs) }
    const { Updated } = await api.put<{ Updated: boolean }>(PATH, config, { cas: raw.ModifyIndex })
    if (!Updated) throw changedMeanwhile(CLAIM.title)
  },

  async remove(_removal, { note }) {
    note("the scheduler's settings stay as they are")
  },

  lifecycle: { spares: () => true },
  policy: { editsExisting: true },
})

const CLAIM = claimOn("the Nomad scheduler's configuration", ID)

export async function readScheduler(api: ReadApi): Promise<{ inputs: Inputs; raw: NomadConfig }> {
  const { SchedulerConfig: raw } = await api.get<{ SchedulerConfig: NomadConfig }>(PATH)
  const inputs = wire.decode(raw)
  return { inputs: { ...inputs, schedulerAlgorithm: inputs.schedulerAlgorithm || 'binpack' }, raw }
}
