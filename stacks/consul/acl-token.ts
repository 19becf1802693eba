import { z } from 'zod'
import { sameJson } from '../../core/util/json.ts'
import { flag, text, textSet, uuid } from '../provider/fields.ts'
import { defineResource, linksTo } from '../provider/resource.ts'
import { aclClaim, deleteAcl, findAcl, fromLinks, type Link, listAcl, toLinks, writeAcl } from './acl/api.ts'
import { type ConsulGrants, fromGrants, grants, toGrants } from './acl/grants.ts'
import { aclPolicy } from './acl-policy.ts'
import { aclRole } from './acl-role.ts'
import { defaultTenancy, tenancyFields } from './place.ts'

export interface ConsulToken extends ConsulGrants {
  AccessorID: string
  SecretID: string
  Description: string
  Local: boolean
  Roles?: Link[] | null
  ExpirationTime?: string
}

/** Consul never deletes the token of callers who have none, so it goes back to how it began. */
const ANONYMOUS = { AccessorID: '00000000-0000-0000-0000-000000000002', Description: 'Anonymous Token' }

export const aclToken = defineResource({
  type: 'consul:index/aclToken:AclToken',
  description: 'An ACL token; `consul:getAclTokenSecretId` gives its secret. Import ID: its accessor ID.',
  inputs: z.strictObject({
    accessorId: uuid.optional().meta({ replaces: true, naming: true }).describe('Consul picks one by default'),
    description: text,
    ...grants.shape,
    roles: textSet.describe('IDs or names'),
    local: flag.meta({ replaces: true }),
    expirationTime: z.iso
      .datetime({ offset: true, error: 'must be a time such as 2030-01-31T12:00:00Z' })
      .optional()
      .meta({ replaces: true }),
    ...tenancyFields,
  }),
  outputs: z.object({ accessorId: z.string() }),
  identity: {
    kind: 'assigned',
    nameField: 'description',
    async findByName(inputs, { api }) {
      const id = (await findAcl<ConsulToken>(api, 'token', inputs, inputs.accessorId ?? ''))?.AccessorID
      return id === undefined ? undefined : { id, claim: aclClaim('token', id) }
    },
    async listCandidates(inputs, { api }) {
      const { accessorId, description, local, policies, roles } = inputs
      const links = (live: Link[] | null | undefined, wanted: string[]): boolean =>
        sameJson(fromLinks(live, wanted).sort(), wanted.toSorted())
      return (await listAcl<ConsulToken>(api, 'token', inputs))
        .filter(
          ({ AccessorID, Description, Local }) =>
            (accessorId ?? AccessorID) === AccessorID && Description === description && Local === local,
        )
        .filter(({ Policies, Roles }) => links(Policies, policies) && links(Roles, roles))
        .map(({ AccessorID }) => AccessorID)
    },
  },
  fields: { stable: ['accessorId'], defaults: defaultTenancy },
  claims: ({ id }) => [aclClaim('token', id)],

  async read({ id, inputs }, { api, isCredential }) {
    const live = await findAcl<ConsulToken>(api, 'token', inputs, id)
    if (!live) return undefined
    const { Description: description, Local: local, ExpirationTime: expirationTime } = live
    return {
      inputs: {
        ...inputs,
        ...fromGrants(live),
        accessorId: id,
        description,
        roles: fromLinks(live.Roles),
        local,
        expirationTime,
      },
      outputs: { accessorId: id },
      isCredential: isCredential?.(live.SecretID),
      raw: live,
    }
  },

  async write({ desired: { inputs }, found }, { api }) {
    const token = {
      AccessorID: found?.raw.AccessorID ?? inputs.accessorId,
      Description: inputs.description,
      Local: inputs.local,
      ExpirationTime: found?.raw.ExpirationTime ?? inputs.expirationTime,
      Roles: await toLinks(api, 'role', inputs, inputs.roles),
      ...(await toGrants(api, inputs)),
    }
    const { AccessorID } = await writeAcl<ConsulToken>(api, 'token', inputs, found?.raw.AccessorID, token)
    return { id: AccessorID, outputs: { accessorId: AccessorID } }
  },

  async remove({ instance: { id, inputs }, live }, { api, note }) {
    if (id !== ANONYMOUS.AccessorID) return deleteAcl(api, 'token', inputs, id)
    const grantsSomething = Object.values(live.inputs).some((value) => Array.isArray(value) && value.length > 0)
    if (!grantsSomething && live.raw.Description === ANONYMOUS.Description) return
    await writeAcl(api, 'token', inputs, id, ANONYMOUS)
    note('the anonymous token is built in, so it went back to its initial settings')
  },

  diff: {
    normalize(wanted, { inputs: live, raw }) {
      const sameTime = Date.parse(wanted.expirationTime ?? '') === Date.parse(live.expirationTime ?? '')
      return {
        ...live,
        accessorId: wanted.accessorId && live.accessorId,
        policies: fromLinks(raw.Policies, wanted.policies),
        roles: fromLinks(raw.Roles, wanted.roles),
        expirationTime: (sameTime ? wanted : live).expirationTime,
      }
    },
  },
  lifecycle: {
    links: ({ policies, roles }) => [...linksTo([aclPolicy.type], policies), ...linksTo([aclRole.type], roles)],
  },
})
