import { z } from 'zod'
import { changeableName, text, textSet } from '../provider/fields.ts'
import { defineResource } from '../provider/resource.ts'
import { aclClaim, byUniqueName, deleteAcl, findAcl, writeAcl } from './acl/api.ts'
import { defaultTenancy, tenancyFields } from './place.ts'

export interface ConsulPolicy {
  ID: string
  Name: string
  Description: string
  Rules: string
  Datacenters?: string[] | null
}

/** Consul never deletes these, nor changes their rules, so they go back to how they began. */
const BUILT_IN: Record<string, Pick<ConsulPolicy, 'Name' | 'Description'>> = {
  '00000000-0000-0000-0000-000000000001': {
    Name: 'global-management',
    Description: 'Builtin Policy that grants unlimited access',
  },
  '00000000-0000-0000-0000-000000000002': {
    Name: 'builtin/global-read-only',
    Description: 'Builtin Policy that grants unlimited read-only access to all components',
  },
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
  identity: byUniqueName('policy'),
  fields: { defaults: defaultTenancy },
  claims: ({ id }) => [aclClaim('policy', id)],

  async read({ id, inputs }, { api }) {
    const live = await findAcl<ConsulPolicy>(api, 'policy', inputs, id)
    if (!live) return undefined
    const { Name: name, Description: description, Rules: rules } = live
    return { inputs: { ...inputs, name, description, rules, datacenters: live.Datacenters ?? [] }, raw: live }
  },

  async write({ desired: { inputs }, found }, { api }) {
    const { name: Name, description: Description, rules: Rules, datacenters } = inputs
    // To Consul, even an empty list is a change that a built-in policy does not allow.
    const Datacenters = datacenters.length > 0 ? datacenters : undefined
    const policy = { Name, Description, Rules, Datacenters }
    return { id: (await writeAcl<ConsulPolicy>(api, 'policy', inputs, found?.raw.ID, policy)).ID }
  },

  async remove({ instance: { id, inputs }, live: { raw } }, { api, note }) {
    const initial = BUILT_IN[id]
    if (!initial) return deleteAcl(api, 'policy', inputs, id)
    if (raw.Name === initial.Name && raw.Description === initial.Description) return
    await writeAcl(api, 'policy', inputs, id, { ...initial, Rules: raw.Rules })
    note(`the policy "${initial.Name}" is built in, so it went back to its initial settings`)
  },
})
