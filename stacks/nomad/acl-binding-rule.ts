import { z } from 'zod'
import { route } from '../provider/api.ts'
import { claimsById } from '../provider/claim.ts'
import { text } from '../provider/fields.ts'
import { defineResource, linksTo } from '../provider/resource.ts'
import { aclAuthMethod } from './acl-auth-method.ts'
import { storedAt, wireFormat } from './stored.ts'

interface NomadRule {
  ID: string
  AuthMethod: string
  BindType: 'role' | 'policy' | 'management'
  BindName: string
  Description: string
  Selector: string
}

// In an update, Nomad takes an empty field to mean "as before".
const kept = text.meta({ replacesWhenEmptied: true })

const inputs = z
  .strictObject({
    authMethod: z.string().min(1).meta({ replaces: true }),
    bindType: z.enum(['role', 'policy', 'management']),
    bindName: kept.meta({ code: true }).describe("Write Nomad's own `${value.x}` as `$${value.x}`"),
    description: kept,
    selector: kept.meta({ code: true }),
  })
  .refine(({ bindType, bindName }) => (bindType === 'management') === (bindName === ''), {
    path: ['bindName'],
    message: 'a rule that binds a role or policy needs one, and a management rule takes none',
  })

const wire = wireFormat(inputs)
const claimFor = claimsById('acl-binding-rule', (id) => `the Nomad ACL binding rule ${id}`)

export const aclBindingRule = defineResource({
  type: 'nomad:index/aclBindingRule:AclBindingRule',
  description: 'Says what a login through an auth method grants. Import ID: its ID.',
  inputs,
  identity: {
    kind: 'assigned',
    nameField: 'description',
    async listCandidates({ authMethod, description, bindType, bindName, selector }, { api }) {
      const near = (await api.list<NomadRule>('/v1/acl/binding-rules')).filter(
        (rule) => rule.AuthMethod === authMethod && rule.Description === description,
      )
      const whole = await Promise.all(near.map(({ ID }) => api.find<NomadRule>(route`/v1/acl/binding-rule/${ID}`)))
      return whole.flatMap((rule) =>
        rule?.BindType === bindType && rule.BindName === bindName && rule.Selector === selector ? rule.ID : [],
      )
    },
  },
  ...storedAt('/v1/acl/binding-rule', claimFor, (live: NomadRule) => wire.decode(live)),

  async write({ desired: { inputs }, found }, { api }) {
    const ID = found?.raw.ID
    const rule = { ID, ...wire.encode(inputs) }
    const written = await (ID
      ? api.upsert<NomadRule>(route`/v1/acl/binding-rule/${ID}`, rule)
      : api.put<NomadRule>('/v1/acl/binding-rule', rule))
    return { id: written.ID }
  },

  lifecycle: { links: ({ authMethod }) => linksTo([aclAuthMethod.type], authMethod, true) },
})
