import { z } from 'zod'
import { changeableName, text } from '../provider/fields.ts'
import { defineResource, linksTo } from '../provider/resource.ts'
import { aclClaim, byUniqueName, deleteAcl, findAcl, fromLinks, writeAcl } from './acl/api.ts'
import { type ConsulGrants, fromGrants, grants, toGrants } from './acl/grants.ts'
import { aclPolicy } from './acl-policy.ts'
import { defaultTenancy, tenancyFields } from './place.ts'

export interface ConsulRole extends ConsulGrants {
  ID: string
  Name: string
  Description: string
}

export const aclRole = defineResource({
  type: 'consul:index/aclRole:AclRole',
  description: 'An ACL role. Import ID: its ID.',
  inputs: z.strictObject({ name: changeableName, description: text, ...grants.shape, ...tenancyFields }),
  identity: byUniqueName('role'),
  fields: { defaults: defaultTenancy },
  claims: ({ id }) => [aclClaim('role', id)],

  async read({ id, inputs }, { api }) {
    const live = await findAcl<ConsulRole>(api, 'role', inputs, id)
    if (!live) return undefined
    return { inputs: { ...inputs, name: live.Name, description: live.Description, ...fromGrants(live) }, raw: live }
  },

  async write({ desired: { inputs }, found }, { api }) {
    const role = { Name: inputs.name, Description: inputs.description, ...(await toGrants(api, inputs)) }
    return { id: (await writeAcl<ConsulRole>(api, 'role', inputs, found?.raw.ID, role)).ID }
  },

  async remove({ instance: { id, inputs } }, { api }) {
    await deleteAcl(api, 'role', inputs, id)
  },

  diff: { normalize: ({ policies }, { inputs, raw }) => ({ ...inputs, policies: fromLinks(raw.Policies, policies) }) },
  lifecycle: { links: ({ policies }) => linksTo([aclPolicy.type], policies) },
})
