import { StackhandError } from './errors.ts'
import { own } from './json.ts'

const OPERATING = ['read', 'plan', 'check', 'apply', 'destroy', 'release', 'import', 'cancel', 'redeliver'] as const

export type Permission = (typeof OPERATING)[number] | 'approve' | 'reveal' | 'audit'

export const ROLES: Record<string, readonly Permission[]> = {
  admin: [...OPERATING, 'approve', 'reveal', 'audit'],
  operator: OPERATING,
  approver: ['read', 'approve'],
  viewer: ['read'],
}

export const PRINCIPAL_NAME = /^[\p{L}\p{N}][\p{L}\p{N}_.@-]{0,99}$/u

/** Who is asking, whatever channel they came through. */
export interface Principal {
  name: string
  roles: string[]
  /** Its roles are those that the config's `people` gives its name. */
  listed?: true
}

/** Functions and workers each ask their own copy of the config, since the one in a deployed function may be stale. */
export function withListedRoles(principal: Principal, people: Record<string, { roles: string[] }>): Principal {
  if (!principal.listed && principal.roles.length > 0) return principal
  return { name: principal.name, roles: own(people, principal.name)?.roles ?? [], listed: true }
}

export function can(principal: Principal, permission: Permission): boolean {
  return principal.roles.some((role) => own(ROLES, role)?.includes(permission))
}

export function demand(principal: Principal, permission: Permission): void {
  if (can(principal, permission)) return
  const roles = Object.keys(ROLES).filter((role) => ROLES[role]?.includes(permission))
  throw new StackhandError(
    'forbidden',
    `"${principal.name}" lacks the permission "${permission}", which comes with the role ${roles.join(' or ')}`,
  )
}
