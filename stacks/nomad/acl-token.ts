import { z } from 'zod'
import { duration, parseDuration } from '../../core/util/duration.ts'
import { child } from '../../core/util/paths.ts'
import { route } from '../provider/api.ts'
import { claimsById } from '../provider/claim.ts'
import { flag, listBy, text, textSet, uuid } from '../provider/fields.ts'
import { defineResource, deleteById, linksTo } from '../provider/resource.ts'
import { aclRole } from './acl-role.ts'

export interface NomadToken {
  AccessorID: string
  SecretID: string
  Name: string
  Type: 'client' | 'management'
  Policies: string[] | null
  Roles: { ID: string; Name: string }[] | null
  Global: boolean
  CreateTime: string
  ExpirationTime?: string | null
  ExpirationTTL?: string
}

const outputs = z.object({
  accessorId: z.string(),
  secretId: z.string().meta({ secret: true }),
  createTime: z.string(),
  expirationTime: z.string(),
})

const claimFor = claimsById('acl-token', (accessor) => `the Nomad ACL token ${accessor}`)

export const aclToken = defineResource({
  type: 'nomad:index/aclToken:AclToken',
  description: 'An ACL token. One that has expired is made again. Import ID: its accessor ID.',
  inputs: z
    .strictObject({
      name: text,
      type: z.enum(['client', 'management']),
      policies: textSet,
      roles: listBy('id', z.strictObject({ id: z.string().min(1, 'cannot be empty'), name: z.string().optional() })),
      global: flag.meta({ replaces: true }),
      expirationTtl: duration.default('0s').meta({ replaces: true, compare: 'duration' }),
    })
    .refine(({ type, policies, roles }) => (type === 'client') === policies.length + roles.length > 0, {
      path: ['policies'],
      message: 'a client token needs a policy or a role, and a management token takes neither',
    }),
  outputs,
  identity: {
    kind: 'assigned',
    nameField: 'name',
    async listCandidates({ name, type, policies }, { api }) {
      const sorted = (names: string[] | null): string => [...new Set(names)].sort().join()
      return (await api.list<NomadToken>('/v1/acl/tokens'))
        .filter(({ Name, Type, Policies }) => Name === name && Type === type && sorted(Policies) === sorted(policies))
        .map(({ AccessorID }) => AccessorID)
    },
  },
  fields: { stable: Object.keys(outputs.shape) },
  claims: ({ id }) => [claimFor(id)],

  async read({ id, inputs }, { api, isCredential }) {
    // Anything else, such as `self`, is another route.
    const live = uuid.safeParse(id).success ? await api.find<NomadToken>(route`/v1/acl/token/${id}`) : undefined
    if (!live || (live.ExpirationTime && Date.parse(live.ExpirationTime) < Date.now())) return undefined
    const declaredName = (role: string): string | undefined => inputs.roles.find((one) => one.id === role)?.name
    return {
      inputs: {
        name: live.Name,
        type: live.Type,
        policies: live.Policies ?? [],
        roles: (live.Roles ?? []).map(({ ID }) => ({ id: ID, name: declaredName(ID) })),
        global: live.Global,
        expirationTtl: live.ExpirationTTL || '0s',
      },
      outputs: outputsOf(live),
      isCredential: isCredential?.(live.SecretID),
      raw: live,
    }
  },

  async write({ desired: { inputs }, found }, { api }) {
    const token = {
      ExpirationTTL: `${parseDuration(inputs.expirationTtl)}ms`,
      ...found?.raw,
      Name: inputs.name,
      Type: inputs.type,
      Policies: inputs.policies,
      Roles: inputs.roles.map(({ id }) => ({ ID: id })),
      Global: inputs.global,
    }
    const path = found ? route`/v1/acl/token/${found.raw.AccessorID}` : '/v1/acl/token'
    const written = await api.send<NomadToken>({ method: 'PUT', path, body: token, repeatable: found !== undefined })
    return { id: written.AccessorID, outputs: outputsOf(written) }
  },

  remove: deleteById('/v1/acl/token'),

  lifecycle: {
    links: ({ roles }) => [roles ?? []].flat().flatMap((role) => linksTo([aclRole.type], child(role, 'id'))),
  },
})

function outputsOf({ AccessorID, SecretID, CreateTime, ExpirationTime }: NomadToken): z.output<typeof outputs> {
  return { accessorId: AccessorID, secretId: SecretID, createTime: CreateTime, expirationTime: ExpirationTime ?? '' }
}
