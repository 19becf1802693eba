import { z } from 'zod'
import { existing, route } from '../../provider/api.ts'
import { objectName, text, uuid } from '../../provider/fields.ts'
import { defineListing } from '../../provider/listing.ts'
import { defineDataSource } from '../../provider/resource.ts'
import { type NomadRole, roleFields } from '../acl-role.ts'
import type { NomadToken } from '../acl-token.ts'
import { confirmByLookingUp } from './vanished.ts'

type Policy = { Name: string; Description: string; Rules: string }

const role = z.object({
  id: z.string(),
  name: z.string(),
  description: z.string(),
  policies: z.array(z.object({ name: z.string() })),
})

const token = z.object({
  accessorId: z.string(),
  name: z.string(),
  type: z.string(),
  policies: z.array(z.string()),
  roles: z.array(z.object({ id: z.string(), name: z.string() })),
  global: z.boolean(),
  createTime: z.string(),
  expirationTime: z.string(),
})

export const getAclPolicy = defineDataSource({
  type: 'nomad:index/getAclPolicy:getAclPolicy',
  description: 'Reads an ACL policy.',
  inputs: z.strictObject({ name: objectName }),
  outputs: z.object({ id: z.string(), description: z.string(), rules: z.string() }),
  async read({ name }, { api }) {
    const live = existing(await api.find<Policy>(route`/v1/acl/policy/${name}`), `Nomad ACL policy "${name}"`)
    return { id: name, description: live.Description, rules: live.Rules }
  },
})

export const getAclPolicies = defineListing({
  type: 'nomad:index/getAclPolicies:getAclPolicies',
  description: 'Lists ACL policies.',
  inputs: z.strictObject({ prefix: text.describe('Of the name') }),
  outputs: z.object({ policies: z.array(z.object({ name: z.string(), description: z.string() })) }),
  async read({ prefix }, { api }) {
    const all = await api.list<Policy>('/v1/acl/policies', { prefix })
    return { policies: all.map(({ Name, Description }) => ({ name: Name, description: Description })) }
  },
  namesIn: ({ policies }) => policies.map(({ name }) => name),
  confirmGone: confirmByLookingUp('/v1/acl/policy'),
})

export const getAclRole = defineDataSource({
  type: 'nomad:index/getAclRole:getAclRole',
  description: 'Reads an ACL role.',
  inputs: z.strictObject({ id: objectName }),
  outputs: role,
  async read({ id }, { api }) {
    return { id, ...roleFields(existing(await api.find<NomadRole>(route`/v1/acl/role/${id}`), `Nomad ACL role ${id}`)) }
  },
})

export const getAclRoles = defineListing({
  type: 'nomad:index/getAclRoles:getAclRoles',
  description: 'Lists ACL roles.',
  inputs: z.strictObject({ prefix: text.describe('Of the ID') }),
  outputs: z.object({ aclRoles: z.array(role) }),
  async read({ prefix }, { api }) {
    const all = await api.list<NomadRole>('/v1/acl/roles', { prefix })
    return { aclRoles: all.map((one) => ({ id: one.ID, ...roleFields(one) })) }
  },
  namesIn: ({ aclRoles }) => aclRoles.map(({ id }) => id),
  confirmGone: confirmByLookingUp('/v1/acl/role'),
})

export const getAclToken = defineDataSource({
  type: 'nomad:index/getAclToken:getAclToken',
  description: "Reads an ACL token with its secret, unless it is the target's own.",
  inputs: z.strictObject({ accessorId: uuid }),
  outputs: token.extend({ id: z.string(), expirationTtl: z.string(), secretId: z.string().meta({ secret: true }) }),
  async read({ accessorId: id }, { api }) {
    const live = existing(await api.find<NomadToken>(route`/v1/acl/token/${id}`), `Nomad ACL token ${id}`)
    return { ...tokenFields(live), id, expirationTtl: live.ExpirationTTL || '0s', secretId: live.SecretID }
  },
})

export const getAclTokens = defineDataSource({
  type: 'nomad:index/getAclTokens:getAclTokens',
  description: 'Lists ACL tokens, without their secrets.',
  inputs: z.strictObject({ prefix: text.describe('Of the accessor ID') }),
  outputs: z.object({ aclTokens: z.array(token) }),
  async read({ prefix }, { api }) {
    // Nomad takes only whole bytes of a UUID.
    const wholeBytes = /^(?:[0-9a-f]{2}){0,4}/.exec(prefix)?.[0]
    const all = await api.list<NomadToken>('/v1/acl/tokens', { prefix: wholeBytes })
    const tokens = all.filter(({ AccessorID }) => AccessorID.startsWith(prefix)).map(tokenFields)
    // The list has only the roles' IDs.
    const known = tokens.some(({ roles }) => roles.length > 0) ? await api.list<NomadRole>('/v1/acl/roles') : []
    const named = ({ id }: { id: string }): { id: string; name: string } => ({
      id,
      name: known.find(({ ID }) => ID === id)?.Name ?? '',
    })
    return { aclTokens: tokens.map((one) => ({ ...one, roles: one.roles.map(named) })) }
  },
})

function tokenFields(live: NomadToken): z.output<typeof token> {
  return {
    accessorId: live.AccessorID,
    name: live.Name,
    type: live.Type,
    policies: live.Policies ?? [],
    roles: (live.Roles ?? []).map(({ ID, Name }) => ({ id: ID, name: Name })),
    global: live.Global,
    createTime: live.CreateTime,
    expirationTime: live.ExpirationTime ?? '',
  }
}
