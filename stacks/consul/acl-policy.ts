import { z } from 'zod'
import { changeableName, text, textSet } from '../fields.ts'
import { defineResource } from '../resource.ts'
import { aclClaim, aclNamesake, deleteAcl, findAcl, writeAcl } from './acl/api.ts'
import { defaultTenancy, tenancyFields } from './place.ts'

export interface ConsulPolicy {
  ID: string
  Name: string
  Description: string
  Rules: string
  Datacenters?: string[] | null
}

export const aclPolicy = defineResource({
  type: 'consul:index/aclPolicy:AclPolicy',
  description: 'An ACL policy. Import ID: its ID.',
  inputs: z.strictObject({
    name: changeableName,
    description: text,
    rules: z.string().meta({ hcl: true, compare: 'hcl' }),
    datacenters: textSet.describe('Where it holds; everywhere by default'),
    ...tenancyFields,
  }),
  outputs: z.object({}),
  autoname: 'name',
  nickname: 'name',
  defaults: defaultTenancy,
  namesake: (inputs, { api }) => aclNamesake(api, 'policy', inputs),
  claims: ({ id }) => [aclClaim('policy', id)],

  async read({ id, inputs }, { api }) {
    const live = await findAcl<ConsulPolicy>(api, 'policy', inputs, id)
    if (!live) return undefined
    const { Name: name, Description: description, Rules: rules } = live
    return {
      inputs: { ...inputs, name, description, rules, datacenters: live.Datacenters ?? [] },
      outputs: {},
      objects: [{ claim: aclClaim('policy', id), mark: id, importIds: [id] }],
      raw: live,
    }
  },

  async write({ desired: { inputs }, found }, { api }) {
    const { name: Name, description: Description, rules: Rules, datacenters: Datacenters } = inputs
    const { ID } = await writeAcl<ConsulPolicy>(api, 'policy', inputs, found?.raw.ID, {
      Name,
      Description,
      Rules,
      Datacenters,
    })
    return { id: ID }
  },

  async remove({ instance: { id, inputs } }, { api, keeps }) {
    if (!keeps(aclClaim('policy', id))) await deleteAcl(api, 'policy', inputs, id)
  },
})
