import { z } from 'zod'
import { route } from '../provider/api.ts'
import { type Claim, claimsById } from '../provider/claim.ts'
import { changeableName, someBy, text } from '../provider/fields.ts'
import { defineResource, type ReadContext } from '../provider/resource.ts'
import { storedAt } from './stored.ts'

export interface NomadRole {
  ID: string
  Name: string
  Description: string
  Policies: { Name: string }[] | null
}

const claimFor = claimsById('acl-role', (id) => `the Nomad ACL role ${id}`)

export const aclRole = defineResource({
  type: 'nomad:index/aclRole:AclRole',
  description: 'An ACL role. Import ID: its ID.',
  inputs: z.strictObject({
    name: changeableName,
    description: text,
    policies: someBy('name', z.strictObject({ name: z.string().min(1, 'cannot be empty') })),
  }),
  identity: { kind: 'assigned', autoname: 'name', nameField: 'name', findByName },
  ...storedAt('/v1/acl/role', claimFor, roleFields),

  async write({ desired: { inputs }, found }, { api }) {
    const ID = found?.raw.ID
    const Policies = inputs.policies.map(({ name }) => ({ Name: name }))
    const role = { ID, Name: inputs.name, Description: inputs.description, Policies }
    const written = await (ID
      ? api.upsert<NomadRole>(route`/v1/acl/role/${ID}`, role)
      : api.put<NomadRole>('/v1/acl/role', role))
    return { id: written.ID }
  },
})

export function roleFields(role: NomadRole): { name: string; description: string; policies: { name: string }[] } {
  const policies = (role.Policies ?? []).map(({ Name }) => ({ name: Name }))
  return { name: role.Name, description: role.Description, policies }
}

async function findByName(
  { name = '' }: { name?: string },
  { api }: ReadContext,
): Promise<{ id: string; claim: Claim } | undefined> {
  const role = await api.find<NomadRole>(route`/v1/acl/role/name/${name}`)
  return role && { id: role.ID, claim: claimFor(role.ID) }
}
