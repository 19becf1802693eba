import type { z } from 'zod'
import { StackhandError } from '../../../core/util/errors.ts'
import { type Properties, unique } from '../../../core/util/json.ts'
import { type Call, existing, isRefusal, type ReadApi, route } from '../../provider/api.ts'
import { type Claim, claimOn } from '../../provider/claim.ts'
import type { Live, ReadContext, WriteContext } from '../../provider/resource.ts'
import { splitNamespace } from '../name.ts'
import { healthOf, type NomadVolume, type SharedInputs, type sharedOutputs, type Topologies } from './model.ts'

type VolumeName = Pick<SharedInputs, 'volumeId' | 'namespace'>

export function volumeClaim({ volumeId, namespace }: VolumeName): Claim {
  return claimOn(`the Nomad volume "${volumeId}" in namespace "${namespace}"`, 'volume', namespace, volumeId)
}

export const byVolumeId = {
  kind: 'named',
  autoname: 'name',
  importId: ({ inputs }: { inputs: VolumeName }) => `${inputs.volumeId}@${inputs.namespace}`,
  async parseImportId(importId: string) {
    const [volumeId, namespace] = splitNamespace(importId)
    return { id: volumeId, inputs: { volumeId, namespace } }
  },
  locate: async ({ volumeId }: VolumeName) => ({ id: volumeId }),
} as const

export function volumePath({ volumeId }: VolumeName): string {
  return route`/v1/volume/csi/${volumeId}`
}

export async function listVolumes(
  api: ReadApi,
  namespace: string,
  pluginId?: string,
  nodeId?: string,
): Promise<NomadVolume[]> {
  // Nomad's own filter by plugin finds nothing in the namespace `*`.
  const all = await api.list<NomadVolume>('/v1/volumes', { type: 'csi', namespace, node_id: nodeId })
  return all.filter(({ PluginID }) => PluginID === (pluginId ?? PluginID))
}

/** Nomad never shows secrets, and shows only whether there are mount flags, so those are passed through. */
export async function readVolume(
  api: ReadApi,
  inputs: SharedInputs,
): Promise<Live<SharedInputs, z.output<typeof sharedOutputs>, NomadVolume> | undefined> {
  const { volumeId, namespace, mountOptions } = inputs
  const live = await api.find<NomadVolume>(volumePath(inputs), { namespace })
  if (!live) return undefined
  const masked = live.MountOptions?.MountFlags ?? []
  const listed = (found: NomadVolume['Topologies'] | undefined): Topologies['topologies'] =>
    (found ?? []).flatMap((one) => (one ? { segments: one.Segments } : []))
  const asked = (found: NomadVolume['Topologies'] | undefined): Topologies | undefined =>
    found?.length ? { topologies: listed(found) } : undefined
  return {
    inputs: {
      ...inputs,
      name: live.Name,
      pluginId: live.PluginID,
      parameters: live.Parameters ?? {},
      capabilities: (live.RequestedCapabilities ?? []).map(({ AccessMode, AttachmentMode }) => {
        return { accessMode: AccessMode, attachmentMode: AttachmentMode }
      }),
      mountOptions: {
        fsType: live.MountOptions?.FSType ?? '',
        mountFlags: masked.length > 0 && mountOptions.mountFlags.length > 0 ? mountOptions.mountFlags : masked,
      },
      topologyRequest: {
        required: asked(live.RequestedTopologies?.Required),
        preferred: asked(live.RequestedTopologies?.Preferred),
      },
    },
    outputs: {
      ...healthOf(live),
      pluginProvider: live.Provider,
      pluginProviderVersion: live.ProviderVersion,
      schedulable: live.Schedulable,
      topologies: listed(live.Topologies),
    },
    objects: [
      { claim: volumeClaim(inputs), mark: String(live.CreateIndex), importIds: [`${volumeId}@${namespace}`, volumeId] },
    ],
    raw: live,
  }
}

/** The old volume goes before the new one is made, so a mistyped plugin has to be found out first. */
export async function reviewPlugin(
  { pluginId }: Properties,
  live: { raw: NomadVolume } | undefined,
  { api }: ReadContext,
): Promise<[]> {
  if (live && typeof pluginId === 'string' && pluginId !== live.raw.PluginID) {
    existing(await api.find(route`/v1/plugin/csi/${pluginId}`), `CSI plugin "${pluginId}"`)
  }
  return []
}

/** Registers or creates a volume, with `own` for the fields that only one of the two kinds has. */
export async function sendVolume(
  path: string,
  inputs: SharedInputs,
  own: object,
  { api }: WriteContext,
): Promise<void> {
  const { required, preferred } = inputs.topologyRequest
  const { fsType, mountFlags } = inputs.mountOptions
  if (mountFlags.includes('[REDACTED]')) {
    const message = 'Nomad does not give mount flags back, so ignoreChanges cannot keep them; declare them'
    throw new StackhandError('invalid_document', message)
  }
  const segments = (asked: Topologies | undefined): object[] | undefined =>
    asked?.topologies.map((one) => ({ Segments: one.segments }))
  const volume = {
    ID: inputs.volumeId,
    Namespace: inputs.namespace,
    Name: inputs.name,
    PluginID: inputs.pluginId,
    Parameters: inputs.parameters,
    Secrets: inputs.secrets,
    MountOptions: fsType || mountFlags.length > 0 ? { FSType: fsType, MountFlags: mountFlags } : undefined,
    RequestedCapabilities: inputs.capabilities.map(({ accessMode, attachmentMode }) => {
      return { AccessMode: accessMode, AttachmentMode: attachmentMode }
    }),
    RequestedTopologies: (required ?? preferred) && { Required: segments(required), Preferred: segments(preferred) },
    ...own,
  }
  await api.upsert(path, { Volumes: [volume] }, { namespace: inputs.namespace })
}

/** Makes a call that Nomad refuses while the volume is claimed. Stopping work is waited for; any other is a reason not to. */
export async function onceUnclaimed(inputs: VolumeName, call: Call, { api, waitFor }: WriteContext): Promise<void> {
  const [{ title }, query] = [volumeClaim(inputs), { namespace: inputs.namespace }]
  await waitFor(`${title} to be released`, async () => {
    const live = await api.find<NomadVolume>(volumePath(inputs), query)
    if (!live) return true
    const users = (live.Allocations ?? [])
      .filter(
        ({ DesiredStatus, ClientStatus }) => DesiredStatus === 'run' && ['pending', 'running'].includes(ClientStatus),
      )
      .map(({ JobID }) => JobID)
    if (users.length > 0) {
      const message = `${title} is in use by the jobs ${unique(users).join(', ')}`
      throw new StackhandError('in_use', `${message}; stop them first, or release the volume`)
    }
    if (live.Allocations?.length) return undefined
    return api.send({ ...call, query }).then(
      () => true,
      (error) => (isRefusal(error, /volume in use/) ? undefined : Promise.reject(error)),
    )
  })
}
