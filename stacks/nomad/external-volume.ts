import { z } from 'zod'
import { byteSize, formatBytes, parseBytes } from '../../core/util/byte-size.ts'
import { hasCode, StackhandError } from '../../core/util/errors.ts'
import type { ReadApi } from '../provider/api.ts'
import { type Claim, claimOn } from '../provider/claim.ts'
import { someBy, text } from '../provider/fields.ts'
import { defineResource } from '../provider/resource.ts'
import {
  byVolumeId,
  listVolumes,
  onceUnclaimed,
  readVolume,
  reviewPlugin,
  sendVolume,
  volumeClaim,
  volumePath,
} from './volume/calls.ts'
import {
  capability,
  type NomadVolume,
  preferredTopologies,
  requiredTopologies,
  sharedInputs,
  sharedOutputs,
} from './volume/model.ts'

const inputs = sharedInputs
  .extend({
    capabilities: someBy(['accessMode', 'attachmentMode'], capability).meta({ replaces: true }),
    capacityMin: byteSize.optional().describe('Raising it grows the volume in place'),
    capacityMax: byteSize.optional(),
    cloneId: text.meta({ replaces: true }),
    snapshotId: text.meta({ replaces: true }),
    topologyRequest: z
      .strictObject({ required: requiredTopologies, preferred: preferredTopologies })
      .default({})
      .meta({ replaces: true }),
  })
  .refine(({ cloneId, snapshotId }) => !(cloneId && snapshotId), {
    path: ['snapshotId'],
    message: 'a volume starts from a snapshot or from another volume, not both',
  })
  .refine(({ capacityMin = '', capacityMax = '' }) => !(parseBytes(capacityMin) > parseBytes(capacityMax)), {
    path: ['capacityMax'],
    message: 'is less than capacityMin',
  })

type Inputs = z.output<typeof inputs>

const ANOTHER_NAME = 'give this one another name'

export const externalVolume = defineResource({
  type: 'nomad:index/externalVolume:ExternalVolume',
  description:
    'Has a CSI plugin make storage. Deleting or replacing it erases that, so it is protected unless `protect: false`. Import ID: `ID@NAMESPACE`.',
  inputs,
  outputs: sharedOutputs.extend({ externalId: z.string(), capacity: z.int().describe('In bytes') }),
  identity: byVolumeId,
  fields: { stable: ['externalId'] },
  claims: ({ inputs }) => [volumeClaim(inputs), storageClaim(inputs)],

  async read({ inputs, outputs, unfinished }, { api }) {
    const live = await readVolume(api, inputs)
    // A volume of our ID on other storage is someone else's.
    if (!live || !(unfinished || [undefined, live.raw.ExternalID].includes(outputs.externalId))) return undefined
    const { raw } = live
    const size = (bytes: number): string | undefined => (bytes > 0 ? formatBytes(bytes) : undefined)
    const own = {
      capacityMin: size(raw.RequestedCapacityMin),
      capacityMax: size(raw.RequestedCapacityMax),
      cloneId: raw.CloneID,
      snapshotId: raw.SnapshotID,
    }
    return {
      ...live,
      inputs: { ...live.inputs, ...own },
      objects: live.objects.flatMap((found) => [found, { ...found, claim: storageClaim(live.inputs) }]),
      outputs: { ...live.outputs, externalId: raw.ExternalID, capacity: raw.Capacity },
    }
  },

  async write({ desired: { inputs }, found }, context) {
    if (!found) await refuseIfShared(context.api, inputs, ({ Name }) => Name === inputs.name, ANOTHER_NAME)
    const own = {
      RequestedCapacityMin: parseBytes(inputs.capacityMin ?? '0'),
      RequestedCapacityMax: parseBytes(inputs.capacityMax ?? '0'),
      CloneID: inputs.cloneId,
      SnapshotID: inputs.snapshotId,
    }
    await sendVolume(`${volumePath(inputs)}/create`, inputs, own, context)
    if (found) return {}
    // Only now do we learn which storage the plugin has given, and it may be some that was there before.
    const made = (await readVolume(context.api, inputs))?.raw.ExternalID
    await refuseIfShared(context.api, inputs, ({ ExternalID }) => ExternalID === made, ANOTHER_NAME).catch(
      async (error) => {
        if (hasCode(error, 'in_use')) await context.api.delete(volumePath(inputs), { namespace: inputs.namespace })
        throw error
      },
    )
    return {}
  },

  async remove({ instance: { inputs }, live }, context) {
    const sharesStorage = ({ ExternalID }: NomadVolume): boolean => ExternalID === live.raw.ExternalID
    await refuseIfShared(context.api, inputs, sharesStorage, 'deregister that first, or release this volume')
    const secrets = Object.entries(inputs.secrets).map(([name, value]) => `${name}=${value}`)
    // A header cannot carry the others; Nomad then gives the plugin the ones that it has stored.
    const headers = secrets.every((pair) => /^[\x20-\x2b\x2d-\x7e]*$/.test(pair))
      ? { 'x-nomad-csi-secrets': secrets.join(',') }
      : undefined
    await onceUnclaimed(inputs, { method: 'DELETE', path: `${volumePath(inputs)}/delete`, headers }, context)
  },

  diff: {
    // Nomad cannot be made to forget a size that it was once asked for.
    normalize: ({ capacityMin, capacityMax }, { inputs: live }) => ({
      ...live,
      capacityMin: capacityMin && live.capacityMin,
      capacityMax: capacityMax && live.capacityMax,
    }),
  },
  lifecycle: { protect: true, removalWaits: true },
  policy: { review: reviewPlugin },
})

/** A plugin that is asked twice for one name gives the same storage twice. */
function storageClaim({ pluginId, name = '' }: Pick<Inputs, 'pluginId' | 'name'>): Claim {
  return claimOn(`the storage "${name}" of the CSI plugin "${pluginId}"`, 'storage', pluginId, name)
}

async function refuseIfShared(
  api: ReadApi,
  inputs: Inputs,
  isSame: (other: NomadVolume) => boolean,
  advice: string,
): Promise<void> {
  const all = await listVolumes(api, '*', inputs.pluginId)
  const other = all.find((one) => isSame(one) && (one.ID !== inputs.volumeId || one.Namespace !== inputs.namespace))
  if (!other) return
  const { title } = volumeClaim({ volumeId: other.ID, namespace: other.Namespace })
  throw new StackhandError('in_use', `${storageClaim(inputs).title} also belongs to ${title}; ${advice}`)
}
