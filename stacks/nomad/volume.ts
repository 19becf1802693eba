import { z } from 'zod'
import { listBy, objectName, textMap } from '../provider/fields.ts'
import { defineResource } from '../provider/resource.ts'
import {
  byVolumeId,
  onceUnclaimed,
  readVolume,
  reviewPlugin,
  sendVolume,
  volumeClaim,
  volumePath,
} from './volume/calls.ts'
import { type Capability, capability, requiredTopologies, sharedInputs, sharedOutputs } from './volume/model.ts'

const inputs = sharedInputs
  .extend({
    externalId: objectName.meta({ replaces: true }),
    capabilities: listBy(['accessMode', 'attachmentMode'], capability),
    accessMode: capability.shape.accessMode
      .optional()
      .describe('With `attachmentMode`, a short form of one capability'),
    attachmentMode: capability.shape.attachmentMode.optional(),
    context: textMap.meta({ replacesWhenEmptied: true }),
    topologyRequest: z.strictObject({ required: requiredTopologies }).default({}).meta({ replaces: true }),
    deregisterOnDestroy: z.boolean().default(true),
  })
  .refine(
    ({ capabilities, accessMode, attachmentMode }) =>
      capabilities.length > 0 ? !accessMode && !attachmentMode : accessMode && attachmentMode,
    { path: ['capabilities'], message: 'a volume needs either capabilities, or accessMode and attachmentMode' },
  )

type Inputs = z.output<typeof inputs>

export const volume = defineResource({
  type: 'nomad:index/volume:Volume',
  description: 'Registers CSI storage that exists, and never erases it. Import ID: `ID@NAMESPACE`.',
  inputs,
  outputs: sharedOutputs,
  identity: byVolumeId,
  claims: ({ inputs }) => [volumeClaim(inputs)],

  async read({ inputs }, { api }) {
    const live = await readVolume(api, inputs)
    if (!live) return undefined
    const own = { externalId: live.raw.ExternalID, context: live.raw.Context ?? {} }
    const shortForm = { accessMode: undefined, attachmentMode: undefined }
    const topologyRequest = { required: live.inputs.topologyRequest.required }
    return { ...live, inputs: { ...inputs, ...live.inputs, ...own, ...shortForm, topologyRequest } }
  },

  async write({ desired: { inputs } }, context) {
    const own = { ExternalID: inputs.externalId, Context: inputs.context }
    await sendVolume(volumePath(inputs), { ...inputs, capabilities: capabilitiesOf(inputs) }, own, context)
  },

  async remove({ instance: { inputs }, successor }, context) {
    const makesWay = successor && volumeClaim(successor.inputs).key === volumeClaim(inputs).key
    if (!(inputs.deregisterOnDestroy || makesWay)) return
    await onceUnclaimed(inputs, { method: 'DELETE', path: volumePath(inputs) }, context)
  },

  diff: {
    normalize({ accessMode }, { inputs: live }) {
      const [first, ...capabilities] = live.capabilities
      return accessMode ? { ...live, ...first, capabilities } : live
    },
  },
  lifecycle: { removalWaits: true, spares: ({ deregisterOnDestroy }) => !deregisterOnDestroy },
  policy: { review: reviewPlugin },
})

function capabilitiesOf({ capabilities, accessMode, attachmentMode }: Inputs): Capability[] {
  return accessMode && attachmentMode ? [{ accessMode, attachmentMode }] : capabilities
}
