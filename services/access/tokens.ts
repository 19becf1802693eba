import { z } from 'zod'
import type { TokenView } from '../../core/model/record.ts'
import { grantSchema, roleNames } from '../../core/model/roles.ts'
import { duration } from '../../core/util/duration.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { hashOf, publicId } from '../../store/admin/tokens.ts'
import type { Caller } from './caller.ts'

const names = z.array(z.string()).default([])
export const newToken = z.strictObject({
  name: z.string(),
  roles: names.describe('Those of the person of this name by default'),
  groups: names,
  expires: duration.optional().describe('Never by default'),
})

export const meSchema = z.object({
  name: z.string(),
  roles: names,
  groups: names,
  grants: z.array(grantSchema),
  token: z.string().optional().describe('The ID of the API token with which the caller came, or signed in'),
})

export type Me = z.output<typeof meSchema>

export function whoAmI({ access }: Caller): Me {
  const { name, roles, groups, principal } = access
  return { name, roles, groups, grants: access.grants(), token: principal.token && publicId('tok', principal.token) }
}

export function listRoles({ config }: Caller): string[] {
  return roleNames(config.roles)
}

export function listTokens({ store }: Caller): Promise<TokenView[]> {
  return store.tokens.list()
}

export async function createToken(
  { config, store, access, channel }: Caller,
  { name, roles, groups, expires }: z.output<typeof newToken>,
): Promise<{ id: string; token: string }> {
  if (roles.length === 0 && !Object.hasOwn(config.people, name)) {
    throw new StackhandError('bad_request', `give roles, or list "${name}" under people in the config`)
  }
  const options = { groups, expires, known: roleNames(config.roles), maker: access.principal, channel }
  const token = await store.tokens.create(name, roles, options)
  return { id: publicId('tok', hashOf(token)), token }
}

export async function revokeTokens({ store, access, channel }: Caller, name: string): Promise<{ revoked: number }> {
  const revoked = await store.tokens.revoke(name, { by: access.name, channel })
  if (revoked === 0) throw new StackhandError('not_found', `there is no token named "${name}", nor one with that ID`)
  return { revoked }
}
